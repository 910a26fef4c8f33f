// Which presents are kept, and how one gets into the archive.
#pragma once

#include "capture/frames/presented_copy.h"
#include "capture/recorder/launch_counter.h"
#include "formats/archive/writer.h"

namespace d4r::capture {

// A recorded frame is shown by the first present after its first launch.
class PresentChooser {
public:
    // The frame that a present made now would show, if it is to be kept. Needs whatever lock guards the counter.
    std::optional<std::uint64_t> claim(const LaunchCounter& counter);

private:
    std::uint64_t last_frame_ = 0;
};

// Waits for the copy, with a bound, and stores it on `workers` threads. Throws Error if the archive cannot be written.
void write_presented(ArchiveWriter& writer, const PendingPresent& pending, unsigned workers);

}  // namespace d4r::capture
