// Copies buffers and arrays in stream order, around the calls that some drivers lack.
#include "capture/recorder/resource_copies.h"

#include <algorithm>
#include <thread>

#include "capture/writing/timings.h"

namespace d4r::capture {
namespace {

// Fills the fields that CUDA_MEMCPY2D and CUDA_MEMCPY3D share.
template <typename Copy>
Copy level_copy(const LiveResource& array, std::uint32_t level, CUmemorytype memory, std::uint64_t destination) {
    const ImageShape& shape = array.record.shape;
    const LevelExtent extent = shape.extent(level);
    Copy copy{};
    copy.srcMemoryType = CU_MEMORYTYPE_ARRAY;
    copy.srcArray = array.levels[level];
    copy.dstMemoryType = memory;
    if (memory == CU_MEMORYTYPE_HOST) {
        copy.dstHost = reinterpret_cast<void*>(destination + shape.level_offset(level));
    } else {
        copy.dstDevice = destination + shape.level_offset(level);
    }
    copy.dstPitch = copy.WidthInBytes = std::size_t{extent.width} * shape.texel.texel_bytes();
    copy.Height = extent.height;
    return copy;
}

// A synchronous copy runs in the legacy stream, and one within the device may return before it is done.
void copy_synchronously(const CUDA_MEMCPY2D& copy, const Stream& stream,
                        const std::function<bool()>& stream_has_caught_up) {
    const Driver& driver = stream.context->driver();
    const bool is_legacy = stream.handle == nullptr;
    if (stream_has_caught_up() && (is_legacy || legacy_stream_falls_idle(driver))) {
        D4R_CHECK(driver, cuMemcpy2D_v2, &copy);
        if (is_legacy || copy.dstMemoryType == CU_MEMORYTYPE_HOST || legacy_stream_falls_idle(driver)) {
            return;
        }
    }
    fail("a stream was held by a wait, and this driver copies arrays only synchronously");
}

}  // namespace

void copy_buffer_to_host(CUdeviceptr source, const PoolBlock* bounce, MutableByteView staging, const Stream& stream) {
    const Driver& driver = stream.context->driver();
    const Stopwatch stopwatch(Cost::queueing_copies);
    if (bounce == nullptr) {
        D4R_CHECK(driver, cuMemcpyDtoHAsync_v2, staging.data(), source, staging.size(), stream.handle);
        return;
    }
    for (std::uint64_t offset = 0; offset < staging.size(); offset += bounce->size()) {
        const std::uint64_t size = std::min(staging.size() - offset, bounce->size());
        D4R_CHECK(driver, cuMemcpyDtoDAsync_v2, bounce->address(), source + offset, size, stream.handle);
        D4R_CHECK(driver, cuMemcpyDtoHAsync_v2, staging.data() + offset, bounce->address(), size, stream.handle);
    }
}

void copy_array(const LiveResource& array, CUmemorytype memory, std::uint64_t destination, const Stream& stream,
                const std::function<bool()>& stream_has_caught_up) {
    const Driver& driver = stream.context->driver();
    const Stopwatch stopwatch(Cost::queueing_copies);
    const ImageShape& shape = array.record.shape;
    for (std::uint32_t level = 0; level < shape.level_count(); ++level) {
        if (shape.depth != 0) {
            auto copy = level_copy<CUDA_MEMCPY3D>(array, level, memory, destination);
            copy.dstHeight = copy.Height;
            copy.Depth = shape.extent(level).slices;
            D4R_CHECK(driver, cuMemcpy3DAsync_v2, &copy, stream.handle);
            continue;
        }
        const auto copy = level_copy<CUDA_MEMCPY2D>(array, level, memory, destination);
        const CUresult result = D4R_CALL(driver, cuMemcpy2DAsync_v2, &copy, stream.handle);
        if (result == CUDA_ERROR_NOT_SUPPORTED) {
            copy_synchronously(copy, stream, stream_has_caught_up);
        } else {
            driver.check(EntryPoint::cuMemcpy2DAsync_v2, result);
        }
    }
}

bool legacy_stream_falls_idle(const Driver& driver) {
    const auto deadline = std::chrono::steady_clock::now() + idle_patience;
    while (D4R_CALL(driver, cuStreamQuery, nullptr) == CUDA_ERROR_NOT_READY) {
        if (std::chrono::steady_clock::now() > deadline) {
            return false;
        }
        std::this_thread::sleep_for(std::chrono::microseconds(100));
    }
    return true;
}

}  // namespace d4r::capture
