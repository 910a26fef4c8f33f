// What --device means on every GPU back end.
#pragma once

#include <string_view>

namespace d4r::replay::gpu {

// `wish` is an index, or a part of a name in any letter case. An empty one fits every device.
bool fits_device_wish(std::string_view wish, std::size_t index, std::string_view name);

}  // namespace d4r::replay::gpu
