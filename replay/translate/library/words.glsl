// Accesses to a space that is an array of words. It is read once for each, with the name in place of SPACE.

uint load_SPACE_8(const uint place) {
    return SPACE_word(place) >> (place << 3 & 24u) & 0xffu;
}

uint load_SPACE_16(const uint place) {
    return SPACE_word(place) >> (place << 3 & 24u) & 0xffffu;
}

uint load_SPACE_32(const uint place) {
    return SPACE_word(place);
}

uvec2 load_SPACE_64(const uint place) {
    return uvec2(SPACE_word(place), SPACE_word(place + 4u));
}

uvec4 load_SPACE_128(const uint place) {
    return uvec4(SPACE_word(place), SPACE_word(place + 4u), SPACE_word(place + 8u), SPACE_word(place + 12u));
}

void store_SPACE_8(const uint place, const uint value) {
    merge_into_SPACE(place, value, 8);
}

void store_SPACE_16(const uint place, const uint value) {
    merge_into_SPACE(place, value, 16);
}

void store_SPACE_32(const uint place, const uint value) {
    SPACE_word(place) = value;
}

void store_SPACE_64(const uint place, const uvec2 value) {
    SPACE_word(place) = value.x;
    SPACE_word(place + 4u) = value.y;
}

void store_SPACE_128(const uint place, const uvec4 value) {
    store_SPACE_64(place, value.xy);
    store_SPACE_64(place + 8u, value.zw);
}
