// One side of a comparison in which nothing is replayed: an archive, a folder of dumps or frames, or one file.
#pragma once

#include <memory>

#include "compare/states.h"
#include "formats/archive/reader.h"
#include "formats/files/picture.h"

namespace d4r::compare {

struct ListedLaunch {
    std::uint64_t index = 0;
    std::uint64_t frame = 0;
    std::string kernel;
};

struct LoadedResource {
    Resource resource;
    ResourceUse use;
    std::shared_ptr<const State> before;  // null if it is not known
    std::shared_ptr<const State> after;   // likewise
    // Of a file alone.
    std::optional<ElementType> type;
    std::string array_type;     // "f32", if it is a .npy array
    std::string array_extents;  // "2, 3, 5"
    bool alpha_is_padding = false;
};

struct LoadedLaunch {
    std::vector<Flaw> flaws;  // only those that put its results in doubt
    std::vector<LoadedResource> resources;
};

// A picture or an array counts as a launch that has left nothing but that.
class Source {
public:
    virtual ~Source() = default;

    // By its position in `launches`. Throws Error for damage.
    virtual LoadedLaunch load(std::size_t position) const = 0;
    // Null for files.
    virtual const ArchiveReader* archive() const { return nullptr; }

    std::string name;
    Provenance provenance;
    std::vector<std::string> gaps;
    std::vector<std::string> warnings;
    std::vector<ListedLaunch> launches;
    std::vector<std::string> files;  // where it is a folder of frames
};

using ProgressCallback = std::function<void(std::uint64_t done, std::uint64_t total)>;

// What files do not say about themselves.
struct FileHints {
    RawLayout layout;
    bool has_types = false;  // the user has named element types, which only buffers take, so no array is an image
};

// Tells by itself what the path is. Dumps are imported into a scratch archive. Throws Error with the path.
std::unique_ptr<Source> open_source(const std::filesystem::path& path, const FileHints& hints = {},
                                    const ProgressCallback& progress = {});

std::unique_ptr<Source> archive_source(std::shared_ptr<const ArchiveReader> archive, const std::string& name);

}  // namespace d4r::compare
