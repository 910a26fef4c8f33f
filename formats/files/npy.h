// NumPy's .npy files of plain numbers.
#pragma once

#include "formats/files/picture.h"

namespace d4r {

struct NpyType {
    char kind = 'u';  // NumPy's letter: 'u', 'i', 'f' or 'b' (bool)
    std::uint32_t bytes = 1;

    friend bool operator==(const NpyType&, const NpyType&) = default;
};

// Little-endian, with the last axis running fastest.
struct NpyArray {
    NpyType type;
    std::vector<std::uint64_t> shape;
    Bytes data;
};

// What goes before the data, for a writer that streams them.
Bytes npy_header(NpyType type, std::span<const std::uint64_t> shape);
Bytes encode_npy(const NpyArray& array);
// Takes versions 1 to 3, either byte order and either order of axes. Throws Error for objects, records and strings.
NpyArray decode_npy(ByteView file);

// Height by width by channels, with slices in front if there are several, in the stored type: normalised channels are
// their integers, and rgb10_a2 is unpacked into four u16. Of a mipmapped shape, `texels` is the first level.
NpyArray array_of(const ImageShape& shape, ByteView texels);
// Takes height by width, with or without 1 to 4 channels. u8 and u16 count as normalised, as in a PNG.
Picture picture_of(NpyArray array);

}  // namespace d4r
