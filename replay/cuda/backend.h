// The back end that replays launches through a CUDA driver: NVIDIA's, ZLUDA, or the software driver.
#pragma once

#include "replay/backend.h"

namespace d4r::replay {

// Throws Error where there is no driver or no device, and RestartWanted.
std::unique_ptr<Backend> make_cuda_backend(const BackendOptions& options);

}  // namespace d4r::replay
