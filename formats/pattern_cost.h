// What regcomp would spend on a pattern, found before it is asked.
#pragma once

#include <cstdint>
#include <string_view>

namespace d4r {

struct PatternCost {
    std::string_view excess;   // why it is refused; empty for a pattern that compiles in a moment
    std::uint64_t growth = 0;  // roughly the bytes, or nanoseconds, that it takes beyond a plain name of its length
};

PatternCost cost_of_pattern(std::string_view expression);

}  // namespace d4r
