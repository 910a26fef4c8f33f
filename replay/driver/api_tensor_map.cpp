// Entry points that fill in tensor maps. The executor does not run the instructions that use one, so only the first
// word matters: as on an H100, it is the tensor's address.
#include "replay/driver/call.h"

#if CUDA_VERSION >= 12000
namespace d4r::software {

extern "C" {

CUresult cuTensorMapReplaceAddress(CUtensorMap* map, void* tensor) {
    return serve([&](Call&) {
        require(tensor != nullptr && reinterpret_cast<std::uint64_t>(tensor) % 16 == 0);
        required(map).opaque[0] = reinterpret_cast<std::uint64_t>(tensor);
    });
}

CUresult cuTensorMapEncodeTiled(CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank, void* tensor,
                                const cuuint64_t* sizes, const cuuint64_t* /*strides*/, const cuuint32_t* box,
                                const cuuint32_t* /*steps*/, CUtensorMapInterleave /*interleave*/,
                                CUtensorMapSwizzle /*swizzle*/, CUtensorMapL2promotion /*promotion*/,
                                CUtensorMapFloatOOBfill /*fill*/) {
    if (map == nullptr || rank == 0 || rank > 5 || sizes == nullptr || box == nullptr) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    *map = {};
    map->opaque[1] = std::uint64_t{rank} << 32 | type;
    for (cuuint32_t axis = 0; axis < rank; ++axis) {
        map->opaque[2 + axis] = std::uint64_t{box[axis]} << 40 | sizes[axis];
    }
    return cuTensorMapReplaceAddress(map, tensor);
}

}  // extern "C"

}  // namespace d4r::software
#endif
