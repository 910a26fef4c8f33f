// The reversible filters that make arrays of numbers compressible: byte planes, and differences between neighbours.
#pragma once

#include "formats/bytes.h"

namespace d4r::archive {

struct Filter {
    std::uint8_t planes = 1;  // the element size: 1, 2, 4, 8 or 16. Plane p holds byte p of every element.
    bool delta = false;       // afterwards, each byte less the one before it

    bool is_identity() const { return planes == 1 && !delta; }
};

constexpr bool is_plane_count(std::uint32_t planes) {
    return planes <= 16 && std::has_single_bit(planes);
}

// Judges by a sample. An `element_bytes` that is no plane count leaves the planes to be judged too.
Filter choose_filter(ByteView bytes, std::uint32_t element_bytes);

// Input and output have one size, and do not overlap.
void apply_filter(Filter filter, ByteView plain, MutableByteView filtered);
// Spoils `filtered`.
void undo_filter(Filter filter, MutableByteView filtered, MutableByteView plain);

}  // namespace d4r::archive
