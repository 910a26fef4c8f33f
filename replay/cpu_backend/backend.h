// The cpu back end: the executor, over host memory that stands at the recorded addresses and handles.
#pragma once

#include "replay/backend.h"

namespace d4r::replay {

std::unique_ptr<Backend> make_cpu_backend(const BackendOptions& options);

}  // namespace d4r::replay
