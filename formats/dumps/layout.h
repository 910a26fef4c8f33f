// Where a recorded launch goes in d4r's folders. Export writes by it, and import finds the files again by it.
#pragma once

#include "formats/archive/reader.h"
#include "formats/dumps/launch_dumps.h"

namespace d4r::dumps {

enum class Dialect { bridge, windows };

// Beside replay/, dump/ and run/: an archive of all that those cannot hold, and without the states that they do.
constexpr const char* supplement_name = "supplement.d4r";
// Its first gap, which is followed by the dialect's name.
constexpr std::string_view supplement_gap = "this only supplements the exported folder around it, in the dialect ";

std::string_view name_of(Dialect dialect);

struct PlacedFile {
    std::filesystem::path path;  // within the export
    std::size_t use = 0;         // among the launch's resources
    bool is_after = false;
};

struct LaunchLayout {
    std::uint64_t sequence = 0;
    std::string kernel;            // as the manifest and the log name it
    std::filesystem::path folder;  // the replay directory; empty for a launch that never had one
    std::string manifest;
    std::vector<PlacedFile> files;
    std::vector<const ImageObject*> textures;  // those in its arguments
    std::vector<std::string> left_out;         // kinds of thing that the layout has no place for
};

// Numbers launches as the dialect does, so it must see the same ones in the same order each time.
class LayoutPlanner {
public:
    explicit LayoutPlanner(Dialect dialect) : dialect_(dialect) {}

    // `resources` are those of the launch, in its order. No name in the launch can make a path leave the export.
    LaunchLayout place(const Launch& launch, std::span<const Resource> resources);

private:
    Dialect dialect_;
    std::map<std::string, std::uint64_t> counts_;
};

// With no check of the launch, which may be flawed.
std::vector<Resource> resources_of(const ArchiveReader& archive, const Launch& launch);

}  // namespace d4r::dumps
