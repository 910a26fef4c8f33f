// The driver's descriptions of 2D and 3D copies, as transfers. Streams and graphs take the same ones.
#pragma once

#include "capture/recorder/transfer_recording.h"

namespace d4r::capture {

inline Place box_corner(CUmemorytype type, const void* host, CUdeviceptr device, CUarray array, std::size_t x_bytes,
                        std::size_t y, std::size_t pitch) {
    Place corner{.x_bytes = x_bytes, .y = y, .row_pitch = pitch};
    if (type == CU_MEMORYTYPE_ARRAY) {
        corner.array = array;
    } else {
        corner.address = type == CU_MEMORYTYPE_HOST ? reinterpret_cast<CUdeviceptr>(host) : device;
    }
    return corner;
}

TransferCall copy_2d(const auto* box, CUstream stream = nullptr) {
    if (box == nullptr) {
        return {};
    }
    return {.stream = stream,
            .destination = box_corner(box->dstMemoryType, box->dstHost, box->dstDevice, box->dstArray, box->dstXInBytes,
                                      box->dstY, box->dstPitch),
            .source = box_corner(box->srcMemoryType, box->srcHost, box->srcDevice, box->srcArray, box->srcXInBytes,
                                 box->srcY, box->srcPitch),
            .row_bytes = box->WidthInBytes,
            .rows = box->Height};
}

TransferCall copy_3d(const auto* box, CUstream stream = nullptr) {
    TransferCall result = copy_2d(box, stream);
    if (box != nullptr) {
        result.slices = box->Depth;
        result.destination.z = box->dstZ;
        result.destination.slice_rows = box->dstHeight;
        result.source.z = box->srcZ;
        result.source.slice_rows = box->srcHeight;
    }
    return result;
}

}  // namespace d4r::capture
