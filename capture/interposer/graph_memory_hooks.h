// What the hooks of allocations ask first: whether the call is about a graph's memory.
#pragma once

#include "capture/interposer/hooks.h"

namespace d4r::capture {

// Each gives the call's result if it has dealt with the call, which must then not reach the driver.
std::optional<CUresult> allocate_for_graph(const DriverCall& call, CUdeviceptr* address, std::size_t size,
                                           CUstream stream);
// Without a stream, it is cuMemFree.
std::optional<CUresult> free_for_graph(const DriverCall& call, CUdeviceptr address, std::optional<CUstream> stream);

}  // namespace d4r::capture
