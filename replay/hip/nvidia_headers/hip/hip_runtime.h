// HIP's device-side names, for kernels that NVRTC compiles. HIP's own NVIDIA headers need nvcc and the host's library.
#pragma once

using hipTextureObject_t = cudaTextureObject_t;
using hipSurfaceObject_t = cudaSurfaceObject_t;

#define hipBoundaryModeZero cudaBoundaryModeZero
#define hipBoundaryModeClamp cudaBoundaryModeClamp
#define hipBoundaryModeTrap cudaBoundaryModeTrap

#define HIP_DYNAMIC_SHARED(type, name) extern __shared__ type name[];

// HIP's forms take the whole warp, and have no mask.
#define __shfl(...) __shfl_sync(0xffffffffU, __VA_ARGS__)
#define __shfl_up(...) __shfl_up_sync(0xffffffffU, __VA_ARGS__)
#define __shfl_down(...) __shfl_down_sync(0xffffffffU, __VA_ARGS__)
#define __shfl_xor(...) __shfl_xor_sync(0xffffffffU, __VA_ARGS__)
#define __ballot(predicate) __ballot_sync(__activemask(), predicate)
#define __any(predicate) __any_sync(__activemask(), predicate)
#define __all(predicate) __all_sync(__activemask(), predicate)
