// The driver calls that copy each kind of resource without making the host wait.
#include "capture/recorder/snapshot.h"

#include <algorithm>
#include <thread>

namespace d4r::capture {
namespace {

void copy_device_memory(CUdeviceptr source, MutableByteView staging, const Stream& stream) {
    D4R_CHECK(stream.context->driver(), cuMemcpyDtoHAsync_v2, staging.data(), source, staging.size(), stream.handle);
}

// The driver makes a copy from host memory to host memory on the calling thread, after waiting for the stream.
void copy_host_memory(CUdeviceptr source, MutableByteView staging, const Stream& stream) {
    const CUdeviceptr bounce = stream.context->bounce_buffer(stream.number);
    for (std::uint64_t offset = 0; offset < staging.size(); offset += RecordingContext::bounce_bytes) {
        const std::uint64_t size = std::min(staging.size() - offset, RecordingContext::bounce_bytes);
        D4R_CHECK(stream.context->driver(), cuMemcpyDtoDAsync_v2, bounce, source + offset, size, stream.handle);
        copy_device_memory(bounce, staging.subspan(offset, size), stream);
    }
}

// Fills the fields that CUDA_MEMCPY2D and CUDA_MEMCPY3D share.
template <typename Copy>
Copy level_copy(const LiveResource& array, std::uint32_t level, MutableByteView staging) {
    const ImageShape& shape = array.record.shape;
    const LevelExtent extent = shape.extent(level);
    Copy copy{};
    copy.srcMemoryType = CU_MEMORYTYPE_ARRAY;
    copy.srcArray = array.levels[level];
    copy.dstMemoryType = CU_MEMORYTYPE_HOST;
    copy.dstHost = staging.data() + shape.level_offset(level);
    copy.dstPitch = copy.WidthInBytes = std::size_t{extent.width} * shape.texel.texel_bytes();
    copy.Height = extent.height;
    return copy;
}

// A synchronous copy runs in the legacy stream, which waits for every blocking stream, held or not. It is only asked:
// an event recorded in it would make those streams wait for each other.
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

void copy_array(const LiveResource& array, MutableByteView staging, const Stream& stream,
                const std::function<bool()>& stream_has_caught_up) {
    const Driver& driver = stream.context->driver();
    const ImageShape& shape = array.record.shape;
    for (std::uint32_t level = 0; level < shape.level_count(); ++level) {
        if (shape.depth != 0) {
            auto copy = level_copy<CUDA_MEMCPY3D>(array, level, staging);
            copy.dstHeight = copy.Height;
            copy.Depth = shape.extent(level).slices;
            D4R_CHECK(driver, cuMemcpy3DAsync_v2, &copy, stream.handle);
            continue;
        }
        const auto copy = level_copy<CUDA_MEMCPY2D>(array, level, staging);
        const CUresult result = D4R_CALL(driver, cuMemcpy2DAsync_v2, &copy, stream.handle);
        if (result != CUDA_ERROR_NOT_SUPPORTED) {
            driver.check(EntryPoint::cuMemcpy2DAsync_v2, result);
        } else if (stream_has_caught_up() && (stream.handle == nullptr || legacy_stream_falls_idle(driver))) {
            D4R_CHECK(driver, cuMemcpy2D_v2, &copy);
        } else {
            fail("a stream was held by a wait, and this driver copies arrays only synchronously");
        }
    }
}

}  // namespace

Snapshot::Snapshot(const LiveResource& resource, const Stream& stream,
                   const std::function<bool()>& stream_has_caught_up)
    : context_(stream.context) {
    try {
        staging_ = context_->take_staging(resource.record.size);
        switch (resource.record.kind) {
            case ResourceKind::array: copy_array(resource, staging_, stream, stream_has_caught_up); break;
            case ResourceKind::host_memory: copy_host_memory(raw(resource.record.address), staging_, stream); break;
            default: copy_device_memory(raw(resource.record.address), staging_, stream); break;
        }
    } catch (const Error& error) {
        failure_ = error.what();
    }
}

Snapshot::~Snapshot() {
    if (!staging_.empty()) {
        context_->give_back(staging_);
    }
}

}  // namespace d4r::capture
