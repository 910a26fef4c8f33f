// Writes RGBA16F frames to files. Failures throw std::runtime_error.
#pragma once

#include <span>
#include <string>

#include "examples/kernels/arguments.h"

namespace example {

void save_raw(const std::string& path, std::span<const Half> image);
// Tone-mapped, as sRGB.
void save_png(const std::string& path, std::span<const Half> image, Size size);

}  // namespace example
