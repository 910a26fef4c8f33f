// Which launch of one recording stands for which of another, and which resource for which.
#pragma once

#include "compare/report.h"
#include "compare/sources/source.h"

namespace d4r::compare {

struct LaunchPair {
    std::size_t reference = 0;  // positions in the sources' lists
    std::size_t other = 0;
};

struct Pairing {
    std::vector<LaunchPair> pairs;  // in the reference's order
    std::vector<Unpaired> unpaired;
    std::uint64_t shifted_out = 0;  // launches in the frames at either end that the offset leaves without partners
};

// By frame, kernel and occurrence within the frame. Frame N of the reference goes with frame N + offset, and the
// selection is in the reference's numbers. Two series of pictures that are alone pair whatever their names.
Pairing pair_launches(const Source& reference, const Source& other, const Selection& selection = {},
                      std::int64_t frame_offset = 0);

// One of the two is null where the other has no partner.
struct ResourcePair {
    const LoadedResource* reference = nullptr;
    const LoadedResource* other = nullptr;
};

// By how the launch reaches them, since ids and addresses change from one recording to the next.
std::vector<ResourcePair> pair_resources(const LoadedLaunch& reference, const LoadedLaunch& other);

// Whether their bytes can be set side by side, and mean the same.
bool are_alike(const LoadedResource& reference, const LoadedResource& other);

// A small offset, other than the report's own, at which the launches that differ are clearly closer.
std::optional<std::int64_t> find_better_offset(const Source& reference, const Source& other, const Pairing& pairing,
                                               const Report& report, WorkerPool& workers);

}  // namespace d4r::compare
