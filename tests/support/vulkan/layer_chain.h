// What the tests' Vulkan layers need to take their place in the loader's chain.
#pragma once

#include <map>
#include <string_view>

#include "formats/vulkan/nvx.h"

// The loader's header needs the rest first.
#include <vulkan/vk_layer.h>

// An entry of a list of hooks. The cast checks the function's type.
#define D4R_HOOK(name, function) \
    { #name, reinterpret_cast < PFN_vkVoidFunction>(static_cast <PFN_##name>(function)) }

namespace d4r::test {

using Hooks = std::map<std::string_view, PFN_vkVoidFunction>;

inline PFN_vkVoidFunction hook_in(const Hooks& hooks, const char* name) {
    const auto found = hooks.find(name);
    return found == hooks.end() ? nullptr : found->second;
}

// Returns the link to the layer below, and leaves the chain as that one expects it.
template <typename Info>
auto take_link(const void* chain, VkStructureType type) {
    const Info* info = d4r::vulkan::find_in_chain<Info>(chain, type);
    while (info->function != VK_LAYER_LINK_INFO) {
        info = d4r::vulkan::find_in_chain<Info>(info->pNext, type);
    }
    const auto link = *info->u.pLayerInfo;
    const_cast<Info*>(info)->u.pLayerInfo = link.pNext;
    return link;
}

}  // namespace d4r::test
