// Where a debug build of a kernel stores a stage's registers, in one of the kernel's own buffers.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace d4r {

// A thread's registers lie at: pointer + base + block number * size + (thread * registers + register) * 4. The defaults
// are those of d4r's debug builds.
struct SlotLayout {
    std::uint64_t argument = 48;  // the offset of the pointer in the argument block
    std::uint64_t resource = 0;   // if not 0, the pointer is the start of this resource instead
    std::uint64_t base = 46'000'000;
    std::uint64_t size = 0;     // 0: at least 8192, and a power of two
    std::uint64_t row = 161;    // a block's number is x + y * row + z * plane; 0: the grid's width
    std::uint64_t plane = 0;    // 0: only blocks with a z of 0 have slots
    std::uint64_t blocks = 64;  // those with lower numbers have slots
    std::uint64_t threads = 32;
    std::string from;  // "replay", "recording", an archive or a raw buffer; empty: the replay, if that is an engine's

    std::uint64_t slot_bytes(std::uint64_t words_per_thread) const;
};

// The members' names.
const std::vector<std::string_view>& slot_keys();
// These two throw Error.
void set_slot_key(SlotLayout& slots, std::string_view key, std::string_view value);
// "default", or settings such as "base=1024,row=81".
SlotLayout parse_slots(std::string_view settings);

}  // namespace d4r
