// The entry points that copy and clear, each brought to one form. The asynchronous ones take a stream last.
#include "capture/interposer/hooks.h"
#include "capture/interposer/stream_context.h"
#include "capture/recorder/copy_descriptions.h"

namespace d4r::capture {
namespace {

CUresult transfer(const DriverCall& call, const TransferCall& details) {
    const HookScope scope;
    Session* session = scope.recording_session();
    if (session == nullptr) {
        return call.forward();
    }
    const StreamContextScope context(session->driver, details.stream);
    return record_transfer(*session, details, info_of(call.entry_point).is_per_thread(), call.forward);
}

Place place(CUdeviceptr address) {
    return {.address = address};
}

Place place(const void* host) {
    return {.address = reinterpret_cast<CUdeviceptr>(host)};
}

Place place(CUarray array, std::size_t offset) {
    return {.array = array, .x_bytes = offset};
}

TransferCall copy(auto destination, auto source, std::size_t size, CUstream stream = nullptr) {
    return {.stream = stream, .destination = place(destination), .source = place(source), .row_bytes = size};
}

TransferCall copy_peer(CUdeviceptr destination, CUcontext /*to*/, CUdeviceptr source, CUcontext /*from*/,
                       std::size_t size, CUstream stream = nullptr) {
    return copy(destination, source, size, stream);
}

TransferCall copy_to_array(CUarray array, std::size_t offset, auto source, std::size_t size,
                           CUstream stream = nullptr) {
    return {.stream = stream, .destination = place(array, offset), .source = place(source), .row_bytes = size};
}

TransferCall copy_from_array(auto destination, CUarray array, std::size_t offset, std::size_t size,
                             CUstream stream = nullptr) {
    return {.stream = stream, .destination = place(destination), .source = place(array, offset), .row_bytes = size};
}

TransferCall copy_between_arrays(CUarray destination, std::size_t destination_offset, CUarray source,
                                 std::size_t source_offset, std::size_t size) {
    return {.destination = place(destination, destination_offset),
            .source = place(source, source_offset),
            .row_bytes = size};
}

TransferCall clear_2d(CUdeviceptr destination, std::size_t pitch, auto pattern, std::size_t width, std::size_t height,
                      CUstream stream = nullptr) {
    return {.stream = stream,
            .destination = {.address = destination, .row_pitch = pitch},
            .row_bytes = width * sizeof pattern,
            .rows = height,
            .pattern = pattern,
            .pattern_bytes = sizeof pattern};
}

TransferCall clear(CUdeviceptr destination, auto pattern, std::size_t count, CUstream stream = nullptr) {
    return clear_2d(destination, 0, pattern, count, 1, stream);
}

}  // namespace

#define D4R_TRANSFER(symbol, describe) D4R_HOOK(symbol, transfer(call, describe(arguments...)))
// Each comes with its per-thread-stream twin.
#define D4R_BLOCKING(symbol, describe) D4R_TRANSFER(symbol, describe), D4R_TRANSFER(symbol##_ptds, describe)
#define D4R_QUEUED(symbol, describe) D4R_TRANSFER(symbol, describe), D4R_TRANSFER(symbol##_ptsz, describe)

std::vector<Hook> transfer_hooks() {
    return {
        D4R_BLOCKING(cuMemcpy, copy),
        D4R_BLOCKING(cuMemcpyHtoD_v2, copy),
        D4R_BLOCKING(cuMemcpyDtoH_v2, copy),
        D4R_BLOCKING(cuMemcpyDtoD_v2, copy),
        D4R_BLOCKING(cuMemcpyPeer, copy_peer),
        D4R_BLOCKING(cuMemcpyHtoA_v2, copy_to_array),
        D4R_BLOCKING(cuMemcpyDtoA_v2, copy_to_array),
        D4R_BLOCKING(cuMemcpyAtoH_v2, copy_from_array),
        D4R_BLOCKING(cuMemcpyAtoD_v2, copy_from_array),
        D4R_BLOCKING(cuMemcpyAtoA_v2, copy_between_arrays),
        D4R_BLOCKING(cuMemcpy2D_v2, copy_2d),
        D4R_BLOCKING(cuMemcpy2DUnaligned_v2, copy_2d),
        D4R_BLOCKING(cuMemcpy3D_v2, copy_3d),
        D4R_BLOCKING(cuMemcpy3DPeer, copy_3d),
        D4R_BLOCKING(cuMemsetD8_v2, clear),
        D4R_BLOCKING(cuMemsetD16_v2, clear),
        D4R_BLOCKING(cuMemsetD32_v2, clear),
        D4R_BLOCKING(cuMemsetD2D8_v2, clear_2d),
        D4R_BLOCKING(cuMemsetD2D16_v2, clear_2d),
        D4R_BLOCKING(cuMemsetD2D32_v2, clear_2d),
        D4R_QUEUED(cuMemcpyAsync, copy),
        D4R_QUEUED(cuMemcpyHtoDAsync_v2, copy),
        D4R_QUEUED(cuMemcpyDtoHAsync_v2, copy),
        D4R_QUEUED(cuMemcpyDtoDAsync_v2, copy),
        D4R_QUEUED(cuMemcpyPeerAsync, copy_peer),
        D4R_QUEUED(cuMemcpyHtoAAsync_v2, copy_to_array),
        D4R_QUEUED(cuMemcpyAtoHAsync_v2, copy_from_array),
        D4R_QUEUED(cuMemcpy2DAsync_v2, copy_2d),
        D4R_QUEUED(cuMemcpy3DAsync_v2, copy_3d),
        D4R_QUEUED(cuMemcpy3DPeerAsync, copy_3d),
        D4R_QUEUED(cuMemsetD8Async, clear),
        D4R_QUEUED(cuMemsetD16Async, clear),
        D4R_QUEUED(cuMemsetD32Async, clear),
        D4R_QUEUED(cuMemsetD2D8Async, clear_2d),
        D4R_QUEUED(cuMemsetD2D16Async, clear_2d),
        D4R_QUEUED(cuMemsetD2D32Async, clear_2d),
    };
}

}  // namespace d4r::capture
