// The values that an image's bytes stand for.
#pragma once

#include <span>

#include "formats/bytes.h"
#include "formats/image.h"

namespace d4r {

// Decodes a run of whole texels into `format.channels` values each, in the order they are stored. Normalised channels
// give 0 to 1 (signed: -1 to 1), integer channels the nearest float to their number, and floating channels themselves,
// NaNs and infinities included. Throws Error for an unknown format, or if `values` is not of exactly the right size.
void decode_texels(const TexelFormat& format, ByteView bytes, std::span<float> values);

}  // namespace d4r
