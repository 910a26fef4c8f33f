// Describes each pixel in eight e4m3 values.
#include "platform.h"

#include "../stages/input.h"

extern "C" __global__ void features(FeatureArguments arguments) {
    const ivec2 pixel = this_pixel();
    if (inside(pixel, arguments.features.size)) {
        write_features(arguments, arguments.compressed, arguments.dilated_motion, arguments.previous_motion,
                       arguments.history, pixel);
    }
}
