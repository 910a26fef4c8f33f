// Finds where a kernel's addresses and handles come from.
//
// Vulkan's addresses and handles are small numbers, and a game has thousands of buffers, so a search by value alone
// would take ordinary data for references and follow them through all the game's memory.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace d4r::capture::vulkan {

// What is true of a kernel of which nothing is known, unless it is narrowed down.
struct ValueFlow {
    bool loads_addresses = true;
    bool loads_handles = true;
    // If so, all its addresses and handles come from these offsets in its arguments.
    bool is_exact = false;
    std::set<std::uint64_t> address_offsets;
    std::set<std::uint64_t> handle_offsets;
};

struct Variable {
    std::string name;
    std::uint64_t size = 0;
};

struct ModuleFlow {
    std::map<std::string, ValueFlow, std::less<>> kernels;
    // All its .global variables if any of them may be written, and otherwise none.
    std::vector<Variable> variables;
};

// Reads instructions as tokens, so that none, however new, can upset it. Throws Error.
ModuleFlow find_value_flow(std::string_view ptx);

}  // namespace d4r::capture::vulkan
