// Writes RGBA16F frames to files. Failures throw std::runtime_error.
#pragma once

#include <string>
#include <vector>

#include "examples/kernels/arguments.h"

namespace example {

void save_raw(const std::string& path, const std::vector<Half>& image);
// Tone-mapped, as sRGB.
void save_png(const std::string& path, const std::vector<Half>& image, Size size);

}  // namespace example
