// The values that refer to something of the program's, and the search for them in bytes that the host has.
#pragma once

#include "capture/recorder/resources.h"
#include "capture/recorder/scan_kernel.h"

namespace d4r::capture {

// An address or a handle, found in a buffer.
struct Reference {
    std::uint64_t value = 0;
    std::uint64_t offset = 0;
};

// An index in the form that the scan kernel searches.
struct Targets {
    explicit Targets(std::shared_ptr<const ResourceIndex> source);

    // Appends the first reference to each target, as the kernel finds them: handles at multiples of 8 and addresses at
    // multiples of 4, and in a buffer of one chunk, addresses anywhere. `bytes` lie at `offset` in `holder`.
    void find_in(const Resource& holder, std::uint64_t offset, ByteView bytes, std::vector<Reference>& found) const;

    std::shared_ptr<const ResourceIndex> index;
    ScanWorkspace header;
    std::vector<ScanTarget> ranges;
};

}  // namespace d4r::capture
