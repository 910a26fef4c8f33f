// Sums log luminance over a tile of 64x64 pixels.
#include "platform.h"

#include "../stages/exposure.h"

extern "C" __global__ void exposure(ExposureArguments arguments) {
    sum_tile(arguments, arguments.colour, this_block(), this_thread());
}
