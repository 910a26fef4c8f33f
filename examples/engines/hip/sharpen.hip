// Sharpens the history, and returns it to linear HDR.
#include "platform.h"

#include "../stages/output.h"

extern "C" __global__ void sharpen(SharpenArguments arguments) {
    const ivec2 pixel = this_pixel();
    if (inside(pixel, arguments.size)) {
        const float exposure = fetch(arguments.exposure, ivec2(0, 0)).x;
        const vec4 colour = sharpened(arguments.accumulated, exposure, pixel, arguments.size);
        store(arguments.result, pixel, cut_to_halves(colour));
    }
}
