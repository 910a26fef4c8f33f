// A pattern as regcomp must get it, and what it would spend on that, found before it is asked.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace d4r {

struct PatternCost {
    std::string_view excess;   // why it is refused; empty for a pattern that compiles in a moment
    std::uint64_t growth = 0;  // roughly the bytes, or nanoseconds, that it takes beyond a plain name of its length
    std::string posix{};       // what the cost is of; empty if it is refused
};

PatternCost cost_of_pattern(std::string_view written);

}  // namespace d4r
