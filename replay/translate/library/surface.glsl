// Accesses to one surface, which is declared as words. It is read once for each, with the name in place of IMAGE.

// `edge` is 0 for .trap, 1 for .clamp and 2 for .zero. x counts accesses of `size` bytes.
bool IMAGE_locate(inout ivec3 place, const uint size, const uint edge, const uint line) {
    if (!CHECKS_EDGES && edge != 1u) {
        return true;
    }
    const ivec3 extent = IMAGE_size();
    const ivec3 last = ivec3(uint(extent.x) * IMAGE_TEXEL_BYTES / size, extent.yz) - 1;
    const ivec3 near = max(min(place, last), 0);
    const bool is_inside = all(bvec2(last.x >= 0, any(bvec2(edge == 1u, near == place))));
    note_fault(all(bvec2(edge == 0u, !is_inside)), OUTSIDE_SURFACE, line);
    place = near;
    return is_inside;
}

bool IMAGE_locate_bytes(inout ivec3 place, const uint size, const uint edge, const uint line) {
    note_fault((uint(place.x) & (size - 1u)) != 0u, MISALIGNED, line);
    place.x >>= findLSB(size);
    const bool is_inside = IMAGE_locate(place, size, edge, line);
    place.x *= int(size);
    return is_inside;
}

// Channels that the instruction has no values for are given as zeros.
void IMAGE_store_texel(ivec3 place, uvec4 values, const uint edge, const uint line) {
    uvec4 words = uvec4(0);
    [[unroll]] for (int channel = 0; channel < IMAGE_CHANNELS; ++channel) {
        const uint code = IMAGE_encode(values[channel], channel) & (~0u >> (32 - IMAGE_BITS));
        words[channel * IMAGE_BITS / 32] |= code << (channel * IMAGE_BITS % 32);
    }
    if (IMAGE_locate(place, IMAGE_TEXEL_BYTES, edge, line)) {
        imageStore(IMAGE, IMAGE_at(place), words);
    }
}

// The 16 bytes from a byte's place on, with zeros after the last.
uvec4 IMAGE_bytes_from(uvec4 words, uint first) {
    const u64vec2 pairs = u64vec2(packUint2x32(words.xy), packUint2x32(words.zw));
    return uvec4(unpackUint2x32(choose(first < 8u, pairs.x, pairs.y) >> (first * 8u & 63u)), words.zw);
}

// An access of several texels takes them one by one.
void IMAGE_store_bytes(ivec3 place, uvec4 words, const uint size, const uint edge, const uint line) {
    if (IMAGE_locate_bytes(place, size, edge, line)) {
        [[unroll]] for (uint first = 0u; first < size; first += IMAGE_TEXEL_BYTES) {
            const uvec4 texel = IMAGE_bytes_from(words, first) & (~0u >> (32u - 8u * min(IMAGE_TEXEL_BYTES, 4u)));
            imageStore(IMAGE, IMAGE_at(ivec3((uint(place.x) + first) / IMAGE_TEXEL_BYTES, place.yz)), texel);
        }
    }
}

// For a part of a texel of four bytes, whose other parts may be another thread's.
void IMAGE_merge_bytes(ivec3 place, uvec4 words, const uint size, const uint edge, const uint line) {
    if (IMAGE_locate_bytes(place, size, edge, line)) {
        const uint mask = (~0u >> (32u - 8u * size)) << (place.x << 3 & 24);
        imageAtomicAnd(IMAGE, IMAGE_at(ivec3(place.x >> 2, place.yz)), ~mask);
        imageAtomicOr(IMAGE, IMAGE_at(ivec3(place.x >> 2, place.yz)), words.x << (place.x << 3 & 24) & mask);
    }
}

uvec4 IMAGE_load_bytes(ivec3 place, const uint size, const uint edge, const uint line) {
    const bool is_inside = IMAGE_locate_bytes(place, size, edge, line);
    uvec4 words = uvec4(0);
    [[unroll]] for (uint first = 0u; first < size; first += IMAGE_TEXEL_BYTES) {
        const uvec4 texel = imageLoad(IMAGE, IMAGE_at(ivec3((uint(place.x) + first) / IMAGE_TEXEL_BYTES, place.yz)));
        if (size <= IMAGE_TEXEL_BYTES) {
            words = IMAGE_bytes_from(texel, uint(place.x) % IMAGE_TEXEL_BYTES);
        } else {
            words[first / 4u] |= texel.x << (first * 8u & 31u);
            words[min(first / 4u + 1u, 3u)] |= choose(IMAGE_TEXEL_BYTES == 8u, texel.y, 0u);
        }
    }
    return choose(bvec4(is_inside), words, uvec4(0));
}
