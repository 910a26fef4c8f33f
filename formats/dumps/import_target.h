// The archive that an import writes, and its tally of what the source lacks.
#pragma once

#include "formats/archive/copier.h"
#include "formats/dumps/import.h"
#include "formats/dumps/launch_dumps.h"
#include "formats/missing_states.h"
#include "formats/parallel.h"

namespace d4r::dumps {

// The kernel of a launch that stands for a frame's image is this and the series.
constexpr std::string_view frame_kernel_prefix = "frame:";
// The series of frame-NNNNNN-params.txt.
constexpr std::string_view parameters_series = "params";

// Marks a launch of which only the results are known. Its argument block holds just the addresses and handles.
Flaw no_replay_directory();

class ImportTarget {
public:
    ImportTarget(const ImportRequest& request, std::uint64_t total);

    // A lack of the whole source.
    void note(const std::string& lack);
    // A lack of the launch that is being put together, counted once for it.
    void note_for_launch(const std::string& lack) { launch_lacks_.insert(lack); }
    void add_flaw(Launch& launch, Flaw flaw, const std::string& lack);
    void add_unusable(const std::string& problem);

    // Nothing, and a flaw that says why, if the file is absent (an empty path) or unfit.
    std::optional<Content> store_state(Launch& launch, const Resource& resource, StateMoment moment,
                                       const std::filesystem::path& file);
    // Gives it the next id, and writes it.
    Resource declare(Resource resource);
    // After the launch has been written.
    void count(const Launch& launch);
    std::uint64_t last_index() const { return last_index_; }

    Imported finish(Provenance provenance);

private:
    const ImportRequest& request_;
    std::uint64_t total_;
    PendingFile file_;

public:
    ArchiveWriter writer;
    WorkerPool workers;

private:
    Imported result_;
    std::set<std::string> launch_lacks_;
    std::uint64_t last_resource_ = 0;
    std::uint64_t last_index_ = 0;
};

// The parts of import_dumps().
Provenance import_launches(const DumpedCapture& capture, const ImportRequest& request, ImportTarget& target);
// Nothing, with nothing written, unless the supplement that `export` left describes every one of the launches.
std::optional<Provenance> import_with_supplement(const DumpedCapture& capture, const std::filesystem::path& folder,
                                                 ImportTarget& target);

}  // namespace d4r::dumps
