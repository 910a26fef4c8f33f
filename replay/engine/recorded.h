// A recorded launch as a replacement sees it: what its argument words point to, and which of them are proven to.
#pragma once

#include "formats/archive/reader.h"
#include "ptx/analysis/provenance.h"
#include "replay/engine/manifest.h"

namespace d4r::replay::engine {

// The archive's PTX and its data flow, each worked out once.
class RecordedCode {
public:
    explicit RecordedCode(const ArchiveReader& archive);

    struct Flow {
        std::optional<ptx::ArgumentProvenance> provenance;
        std::string obstacle;  // why there is none: "its module has no PTX"
    };

    const ArchiveReader& archive() const { return archive_; }
    std::uint32_t compute_capability() const { return compute_capability_; }
    const Bytes& image(ModuleId module);
    // The module's, or that of each input of its link.
    const std::vector<std::string>& ptx(ModuleId module);
    const Flow& flow(const Launch& launch);
    // 1 for the kernel's first launch in its frame.
    std::uint64_t occurrence(const Launch& launch);

private:
    Flow trace(const Launch& launch);

    const ArchiveReader& archive_;
    std::uint32_t compute_capability_;
    std::map<ModuleId, Bytes> images_;
    std::map<ModuleId, std::vector<std::string>> texts_;
    std::map<ModuleId, std::vector<ptx::Module>> parsed_;
    std::map<std::pair<ModuleId, std::string>, Flow> flows_;
    std::map<std::uint64_t, std::uint64_t> occurrences_;  // of one frame's launches, by index
};

// Each list is ascending.
struct ArgumentSites {
    Offsets addresses;
    Offsets textures;
    Offsets surfaces;
    Offsets narrow_handles;  // those of both kinds that have only 4 bytes
    // Words whose value looks like one, where neither the PTX nor the manifest says whether it is.
    Offsets doubtful_addresses;
    Offsets doubtful_handles;
    std::string doubt;  // why the PTX does not
    // The line at which the kernel follows a pointer that lies in a buffer, where the recording has such pointers.
    std::uint32_t stored_pointer_line = 0;

    std::uint32_t handle_size(std::uint32_t offset) const;
};

struct RecordedLaunch {
    RecordedLaunch(const ArchiveReader& archive, Launch recorded)
        : launch(std::move(recorded)), resources(archive.checked_resources(launch)) {}

    // These throw Error for an offset outside of the arguments.
    ByteView argument_bytes(std::int64_t offset, std::uint64_t size) const;
    std::uint64_t word(std::int64_t offset) const { return read_at<std::uint64_t>(argument_bytes(offset, 8), 0); }
    // What the word there points into or just past; null if nothing.
    const Resource* target(std::int64_t offset) const;
    // The 8 bytes there, or the first 4 if only those are the handle of one of its objects, or no more are left.
    ObjectHandle handle(std::int64_t offset) const;
    const ImageObject* object(std::int64_t offset, std::optional<ObjectKind> kind = {}) const;

    // The RR convention goes by the values of pointers, so it leaves no address in doubt.
    ArgumentSites sites(RecordedCode& code, const SiteLists& given, Convention convention) const;

    Launch launch;
    std::vector<Resource> resources;  // in the order of launch.resources
};

inline bool has_offset(const Offsets& offsets, std::uint32_t offset) {
    return std::find(offsets.begin(), offsets.end(), offset) != offsets.end();
}

// "0, 8, 16"
std::string offsets_text(const Offsets& offsets, std::string_view separator = ", ");

}  // namespace d4r::replay::engine
