// The first encoder: a token for 2x2 pixels.
#define SOURCE CHILDREN
#define INPUT_CHANNELS 8
#define CHANNELS 32
#include "platform.h"

#include "../stages/swin.h"

extern "C" __global__ void __launch_bounds__(channels) encoder0(SwinArguments arguments) {
    swin_window(arguments, this_block(), this_thread());
}
