// Adapts the exposure. The manifest appends the address of the module global that it lasts in.
#include "platform.h"

#include "../stages/exposure.h"

extern "C" __global__ void adapt(AdaptArguments arguments, float* adapted_log_luminance) {
    const float sum = sum_of_tiles(arguments, this_thread());
    if (this_thread() == 0) {
        *adapted_log_luminance = adapted(arguments, sum, *adapted_log_luminance);
        store(arguments.exposure, ivec2(0, 0), vec4(exposure_for(arguments, *adapted_log_luminance)));
    }
}
