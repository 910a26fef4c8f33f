// Comes before HIP's headers on the NVIDIA platform. Those of ROCm 5 still name the texture references that CUDA 12
// removed, in inline functions that nothing here calls.
#pragma once

#include <cuda_runtime.h>

#if CUDART_VERSION >= 12000
template <typename... Arguments>
cudaError_t cudaBindTexture(Arguments...);
template <typename... Arguments>
cudaError_t cudaBindTexture2D(Arguments...);
template <typename... Arguments>
cudaError_t cudaGetTextureAlignmentOffset(Arguments...);
#endif
