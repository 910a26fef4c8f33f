// Shared memory where the device lets blocks of different types lie over one another: each access is one instruction.

shared Shared8 {
    uint8_t values[SHARED_ROOM];
} shared_8;

shared Shared16 {
    uint16_t values[SHARED_ROOM / 2u];
} shared_16;

shared Shared32 {
    uint values[SHARED_ROOM / 4u];
} shared_32;

shared Shared64 {
    uvec2 values[SHARED_ROOM / 8u];
} shared_64;

shared Shared128 {
    uvec4 values[SHARED_ROOM / 16u];
} shared_128;

#define shared_word(place) shared_32.values[(place) >> 2]

uint load_shared_16(const uint place) {
    return uint(shared_16.values[place >> 1]);
}

uvec2 load_shared_64(const uint place) {
    return shared_64.values[place >> 3];
}

uvec4 load_shared_128(const uint place) {
    return shared_128.values[place >> 4];
}

void store_shared_8(const uint place, const uint value) {
    shared_8.values[place] = uint8_t(value);
}

void store_shared_16(const uint place, const uint value) {
    shared_16.values[place >> 1] = uint16_t(value);
}

void store_shared_64(const uint place, const uvec2 value) {
    shared_64.values[place >> 3] = value;
}

void store_shared_128(const uint place, const uvec4 value) {
    shared_128.values[place >> 4] = value;
}
