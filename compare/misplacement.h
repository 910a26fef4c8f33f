// Tells whether values that differ are the right ones in the wrong places, and how they were moved.
#pragma once

#include "formats/stage_dump.h"

namespace d4r::compare {

// A sample as a table with a row for each thread of the block, and a column for each element of each register.
// Addresses are left out. StageMatrix::type means nothing here.
StageMatrix lane_table_of(const StageDump& dump, const StageSample& sample);

// For two samples that differ: a phrase such as "the matrix is transposed", or nothing if the values themselves are
// wrong.
std::string misplacement_of(const StageDump& expected, const StageSample& expected_sample, const StageDump& actual,
                            const StageSample& actual_sample);

}  // namespace d4r::compare
