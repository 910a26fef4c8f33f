// One block of a stage dump as tables for the page's heat maps: registers by threads, and the matrix if it has one.
#pragma once

#include "formats/stage_dump.h"

namespace d4r::viewer {

// Registers can hold weights. Without `with_values` the tables have distances, and the first few differing values.
// `actual` may be null. `sample` counts the samples of `expected`; by default it is the first that differs.
std::string stage_document(const StageDump& expected, const StageDump* actual, std::optional<std::size_t> sample,
                           bool with_values);

}  // namespace d4r::viewer
