// Where two states of a buffer differ. Chunks with equal ids are never read.
#pragma once

#include "compare/states.h"
#include "formats/output/json.h"

namespace d4r::viewer {

// The first differing byte at or after `offset`, and the last one before it.
std::optional<std::uint64_t> next_difference(const compare::State& left, const compare::State& right,
                                             std::uint64_t offset);
std::optional<std::uint64_t> previous_difference(const compare::State& left, const compare::State& right,
                                                 std::uint64_t offset);

// The number of differing bytes in each of up to 512 equal parts.
Json difference_map(const compare::State& left, const compare::State& right);

// The map, with both sides of the first `most` aligned windows that hold a difference from `offset` on. A buffer that
// is no larger than those together is given whole if `may_be_whole`.
struct Windows {
    std::uint64_t bytes = 0;
    std::uint64_t most = 0;
    bool may_be_whole = false;
};
std::string windows_document(const compare::State& left, const compare::State& right, Json map, std::uint64_t offset,
                             Windows windows);

}  // namespace d4r::viewer
