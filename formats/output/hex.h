// Bytes as reports show them.
#pragma once

#include <string>

#include "formats/bytes.h"
#include "formats/ids.h"

namespace d4r {

// "00ff10", in the order of memory.
inline std::string hex_text(ByteView bytes) {
    constexpr std::string_view digits = "0123456789abcdef";
    std::string output;
    for (const std::byte byte : bytes) {
        output.append({digits[raw(byte) >> 4], digits[raw(byte) & 15]});
    }
    return output;
}

}  // namespace d4r
