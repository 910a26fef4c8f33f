// Writes stage dumps as NumPy arrays.
#pragma once

#include <filesystem>

#include "formats/files/content_file.h"
#include "formats/stage_dump.h"

namespace d4r {

// "launch-000012-colour", with "-reference" after it for that side. Safe as a file's name.
std::string export_stem(const StageDump& dump);

// For each dump, into a folder that exists:
//   STEM.json         its registers, and the block and execution of each sample
//   STEM.npy          u32 [sample, thread, word]: the bits, and zeros where a thread did not come
//   STEM.values.npy   [sample, thread, element]: the numbers, and NaN there
//   STEM.matrix.npy   [sample, row, column]: likewise, if it is a matrix. One that was emitted by element has only this
// Numbers are f32 where that holds them all, and else f64.
void export_stage_dumps(std::span<const StageDump> dumps, const std::filesystem::path& folder, FileWriter& files);

}  // namespace d4r
