// What the stages share: places in images, and tensors in the arena.
#ifndef PORT_COMMON_H
#define PORT_COMMON_H

const float colour_limit = 8.0f;
const int window_side = 4;
const int window_tokens = 16;

struct Tensor {
    Address values;
    ivec2 size;
};

DEVICE bool inside(ivec2 place, ivec2 size) {
    return uint(place.x) < uint(size.x) && uint(place.y) < uint(size.y);
}

DEVICE vec2 centre_of(ivec2 pixel) {
    return vec2(float(pixel.x) + 0.5f, float(pixel.y) + 0.5f);
}

// The 3x3 pixels around one, row by row.
DEVICE ivec2 neighbour(ivec2 pixel, int tap) {
    return ivec2(pixel.x + tap % 3 - 1, pixel.y + tap / 3 - 1);
}

// Where the nearest token starts, if each has `depth` channels.
DEVICE int token_offset(Tensor tensor, int depth, ivec2 place) {
    return (clamp(place.y, 0, tensor.size.y - 1) * tensor.size.x + clamp(place.x, 0, tensor.size.x - 1)) * depth;
}

#endif
