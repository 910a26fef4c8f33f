// Lays the scans of a batch end to end in one grid.
#include "capture/recorder/scan_batch.h"

#include "capture/writing/timings.h"

namespace d4r::capture {

void ScanBatch::launch(const Stream& stream) const {
    const Stopwatch stopwatch(Cost::queueing_scans);
    ScanLaunch arguments;
    arguments.first_blocks.fill(UINT32_MAX);
    std::uint32_t blocks = 0;
    for (std::size_t index = 0; index < members_.size(); ++index) {
        arguments.first_blocks[index] = blocks;
        arguments.scans[index] = members_[index].piece->arguments;
        blocks += static_cast<std::uint32_t>(chunk_count(arguments.scans[index].size));
    }
    std::size_t argument_bytes = sizeof arguments;
    void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &arguments, CU_LAUNCH_PARAM_BUFFER_SIZE, &argument_bytes,
                     CU_LAUNCH_PARAM_END};
    D4R_CHECK(stream.context->driver(), cuLaunchKernel, stream.context->scan_kernel(), blocks, 1, 1, scan_threads, 1, 1,
              0, stream.handle, nullptr, extra);
}

}  // namespace d4r::capture
