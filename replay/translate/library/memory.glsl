// Loads and stores. Registers and memory hold the addresses that CUDA gave; only an access turns one into a place.

// Recorded addresses from `start` on lie `shift` further on the device.
struct Range {
    uint64_t start;
    uint64_t size;
    uint64_t shift;
};

// An access that faults goes to a spare place.
uint64_t place_in(const Range range, uint64_t address, const uint size, const uint line) {
    const uint64_t offset = address - range.start;
    const bool is_outside = max(offset, offset + size) > range.size;
    const bool is_misaligned = (low_word(address) & (size - 1u)) != 0u;
    note_fault(is_outside, OUTSIDE_GLOBAL, line);
    note_fault(is_misaligned, MISALIGNED, line);
    return choose(any(bvec2(is_outside, is_misaligned)), arguments.spare, address + range.shift);
}

// For a pointer that is known to come from one argument or variable.
uint64_t in_window(const uint window, uint64_t address, const uint size, const uint line) {
    return place_in(arguments.windows[window], address, size, line);
}

// For any other, such as one that was loaded from memory.
uint64_t in_global(uint64_t address, const uint size, const uint line) {
    uint found = 0u;
    [[unroll]] for (int bit = RANGE_BITS - 1; bit >= 0; --bit) {
        const uint tried = found | 1u << bit;
        found = choose(arguments.ranges[tried].start <= address, tried, found);
    }
    return place_in(arguments.ranges[found], address, size, line);
}

uint offset_in(uint offset, const uint size, const uint room, const uint fault, const uint line) {
    const bool is_outside = max(offset, offset + size) > room;
    note_fault(is_outside, fault, line);
    note_fault((offset & (size - 1u)) != 0u, MISALIGNED, line);
    return choose(is_outside, 0u, offset & ~(size - 1u));
}

// The driver keeps the first kilobyte of shared memory.
uint in_shared(uint address, const uint size, const uint line) {
    return offset_in(address - 1024u, size, SHARED_BYTES, OUTSIDE_SHARED, line);
}

uint in_local(uint address, const uint size, const uint line) {
    return offset_in(address, size, LOCAL_BYTES, OUTSIDE_LOCAL, line);
}

uint in_arguments(uint address, const uint size, const uint line) {
    return offset_in(address - ARGUMENTS_START, size, ARGUMENT_BYTES, OUTSIDE_ARGUMENTS, line);
}

// lavapipe pays for each component of an access, so they are wide. glslang heeds a qualifier only on the member.
layout(buffer_reference, buffer_reference_align = 1) buffer Global8 {
    COHERENCE uint8_t value;
};

layout(buffer_reference, buffer_reference_align = 2) buffer Global16 {
    COHERENCE uint16_t value;
};

layout(buffer_reference, buffer_reference_align = 4) buffer Global32 {
    COHERENCE uint value;
};

layout(buffer_reference, buffer_reference_align = 8) buffer Global64 {
    COHERENCE uint64_t value;
};

layout(buffer_reference, buffer_reference_align = 16) buffer Global128 {
    COHERENCE u64vec2 value;
};

uint load_global_8(const uint64_t place) {
    return uint(Global8(place).value);
}

uint load_global_16(const uint64_t place) {
    return uint(Global16(place).value);
}

uint load_global_32(const uint64_t place) {
    return Global32(place).value;
}

uvec2 load_global_64(const uint64_t place) {
    return unpackUint2x32(Global64(place).value);
}

uvec4 load_global_128(const uint64_t place) {
    const u64vec2 pairs = Global128(place).value;
    return uvec4(unpackUint2x32(pairs.x), unpackUint2x32(pairs.y));
}

void store_global_8(const uint64_t place, const uint value) {
    Global8(place).value = uint8_t(value);
}

void store_global_16(const uint64_t place, const uint value) {
    Global16(place).value = uint16_t(value);
}

void store_global_32(const uint64_t place, const uint value) {
    Global32(place).value = value;
}

void store_global_64(const uint64_t place, const uvec2 value) {
    Global64(place).value = packUint2x32(value);
}

void store_global_128(const uint64_t place, const uvec4 value) {
    Global128(place).value = u64vec2(packUint2x32(value.xy), packUint2x32(value.zw));
}

#define global_word(place) Global32(place).value

#define global_pair(place) Global64(place).value

#define argument_word(place) arguments.words[(place) >> 4][(place) >> 2 & 3u]

#define local_word(place) local_words[(place) >> 2]

#define shared_word(place) shared_words[(place) >> 2]

uint local_words[(LOCAL_BYTES + 15u) / 16u * 4u + 4u];

shared uint shared_words[SHARED_ROOM / 4u];

void merge_into_local(const uint place, const uint value, const int bits) {
    local_word(place) = bitfieldInsert(local_word(place), value, int(place & 3u) * 8, bits);
}

// Other threads may be writing the word's other bytes.
void merge_into_shared(const uint place, const uint value, const int bits) {
    const uint mask = ((1u << bits) - 1u) << (place << 3 & 24u);
    atomicAnd(shared_word(place), ~mask);
    atomicOr(shared_word(place), value << (place << 3 & 24u) & mask);
}

uvec4 load_first_bytes(uint64_t place, uint count) {
    uvec4 words = uvec4(0);
    for (uint index = 0u; index < count; ++index) {
        words |= uvec4(equal(uvec4(index >> 2), uvec4(0, 1, 2, 3))) * (load_global_8(place + index) << (index << 3 & 24u));
    }
    return words;
}
