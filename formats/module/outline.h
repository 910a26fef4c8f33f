// What a module declares, without its code: all that capture and relocation need to know of it.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "formats/launch.h"

namespace d4r {

struct GlobalOutline {
    std::string name;
    std::uint64_t size = 0;
    // The 8-byte words that the loader fills with an address, which differs from load to load.
    std::vector<std::uint64_t> address_offsets;
};

struct ModuleOutline {
    std::map<std::string, std::vector<Parameter>, std::less<>> kernels;
    std::vector<GlobalOutline> globals;  // .global and .const variables that the module defines
};

// These throw Error for input that they cannot read. Function bodies are skipped, so no instruction can upset them.
ModuleOutline outline_ptx(std::string_view ptx);
ModuleOutline outline_cubin(ByteView cubin);

// A variable's bytes as the cubin stores them, before the loader's patches. Empty if it stores none. Throws Error.
ByteView initial_value_in(ByteView cubin, std::string_view variable);

// Outlines the code that a device of this compute capability would run. Empty if the image has none.
ModuleOutline outline_module(ByteView image, std::uint32_t compute_capability);

}  // namespace d4r
