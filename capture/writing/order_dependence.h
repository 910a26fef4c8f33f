// Finds the kernels whose results can depend on the order in which their threads run.
#pragma once

#include <map>
#include <string>
#include <string_view>

namespace d4r::capture {

// For each kernel, an instruction or register that makes it so, such as "atom.global.add.f32"; empty if it has none.
using OrderDependence = std::map<std::string, std::string, std::less<>>;

// Looks for floating-point atomic sums, exchanges, atomics whose result is read, clocks, the ids of hardware units and
// malloc, in each kernel and in all that it may call. Races between plain accesses are not found. Throws Error.
OrderDependence find_order_dependence(std::string_view ptx);

}  // namespace d4r::capture
