// Finds and reads the folders that d4r dumps launches into (docs/archive-tools.md).
#pragma once

#include <filesystem>
#include <map>

#include "formats/launch.h"

namespace d4r::dumps {

struct DumpedAllocation {
    DeviceAddress address{};
    std::uint64_t size = 0;
    // The lowest argument offset that points into it, and how far into it that points.
    std::optional<std::uint32_t> argument;
    std::uint64_t delta = 0;
    // Each is empty if the dump has no such file. A file's size is not checked.
    std::filesystem::path before;
    std::filesystem::path after;
};

struct DumpedImage {
    std::uint32_t argument = 0;  // where its handle lies
    ObjectKind kind = ObjectKind::texture;
    // Both are empty if only the manifest names the image. The shape's format may be one that is not known.
    ImageShape shape;
    std::filesystem::path after;
};

struct DumpedLaunch {
    std::uint64_t sequence = 0;
    std::string kernel;
    // The replay directory. Without one, only what the launch left behind is known.
    std::filesystem::path folder;
    LaunchShape shape;
    Bytes arguments;
    std::vector<DumpedAllocation> allocations;
    std::vector<DumpedImage> images;  // by argument
};

struct DumpedCapture {
    std::vector<DumpedLaunch> launches;  // by sequence, then kernel
    // The Windows dialect, where each kernel counts its own launches, so that the order of kernels is lost.
    bool counts_per_kernel = false;
    std::filesystem::path log;  // run.log, if there is one
    // What was found and could not be used, each with its path and the reason. A verdict must not ignore them.
    std::vector<std::string> problems;
};

// Takes a capture (with replay/, dump/ and run/), a folder of replay directories or launch dumps, or one replay
// directory; several folders are joined. Reads names, manifests and argument blocks only. No launches: no such dump.
DumpedCapture find_launch_dumps(const std::vector<std::filesystem::path>& folders);

// The names that d4r gives, for a kernel name that is fit for a file.
std::string replay_folder_name(std::uint64_t sequence, std::string_view kernel);
std::string dump_file_name(std::uint64_t sequence, std::string_view kernel, const DumpedAllocation& allocation);
std::string dump_file_name(std::uint64_t sequence, std::string_view kernel, const DumpedImage& image);

}  // namespace d4r::dumps
