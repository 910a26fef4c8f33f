// Reads the description of a kernel launch that a Vulkan program records.
#include "formats/vulkan/nvx.h"

#include <algorithm>

namespace d4r::vulkan {
namespace {

// CU_LAUNCH_PARAM_*.
constexpr std::uintptr_t end_of_extras = 0;
constexpr std::uintptr_t block_pointer = 1;
constexpr std::uintptr_t block_size = 2;

constexpr std::size_t largest_argument_block = 32764;

// DXVK and vkd3d-proton give an extraCount of 1 for a list of five, so only its terminator tells where it ends.
Bytes block_in(const void* const* extras) {
    const std::byte* block = nullptr;
    const std::uint32_t* size = nullptr;  // DXVK gives 64 bits, and vkd3d-proton 32
    for (; reinterpret_cast<std::uintptr_t>(extras[0]) != end_of_extras; extras += 2) {
        const auto key = reinterpret_cast<std::uintptr_t>(extras[0]);
        if (key == block_pointer) {
            block = static_cast<const std::byte*>(extras[1]);
        } else if (key == block_size) {
            size = static_cast<const std::uint32_t*>(extras[1]);
        } else {
            fail("pExtras has the unknown key {:#x}", key);
        }
    }
    if (size == nullptr && block == nullptr) {
        return {};
    }
    if (size == nullptr || (block == nullptr && *size != 0)) {
        fail("pExtras needs both an argument block and its size");
    }
    if (*size > largest_argument_block) {
        fail("pExtras gives an argument block of {} bytes, and no kernel takes so many", *size);
    }
    return {block, block + *size};
}

}  // namespace

LaunchShape shape_of(const VkCuLaunchInfoNVX& launch) {
    return {{launch.gridDimX, launch.gridDimY, launch.gridDimZ},
            {launch.blockDimX, launch.blockDimY, launch.blockDimZ},
            launch.sharedMemBytes};
}

Bytes argument_block(const VkCuLaunchInfoNVX& launch, std::span<const Parameter> parameters) {
    if (launch.extraCount != 0 && launch.pExtras != nullptr) {
        if (Bytes block = block_in(launch.pExtras); !block.empty()) {
            return block;
        }
    }
    const std::size_t given = launch.pParams == nullptr ? 0 : launch.paramCount;
    if (given != parameters.size()) {
        fail("pParams has {} for {}", counted(given, "value"), counted(parameters.size(), "known parameter"));
    }
    Bytes block;
    for (std::size_t index = 0; index < given; ++index) {
        const Parameter& parameter = parameters[index];
        if (launch.pParams[index] == nullptr) {
            fail("pParams[{}] is null", index);
        }
        block.resize(std::max<std::size_t>(block.size(), std::size_t{parameter.offset} + parameter.size));
        std::memcpy(block.data() + parameter.offset, launch.pParams[index], parameter.size);
    }
    return block;
}

}  // namespace d4r::vulkan
