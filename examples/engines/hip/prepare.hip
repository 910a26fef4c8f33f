// Compresses colour, and dilates motion by depth.
#include "platform.h"

#include "../stages/input.h"

extern "C" __global__ void prepare(PrepareArguments arguments) {
    const ivec2 pixel = this_pixel();
    if (inside(pixel, arguments.size)) {
        const float exposure = fetch(arguments.exposure, ivec2(0, 0)).x;
        store(arguments.compressed, pixel, to_halves(compress(fetch(arguments.colour, pixel), exposure)));
        store(arguments.dilated_motion, pixel, dilate(arguments.depth, arguments.motion, pixel, arguments.size));
    }
}
