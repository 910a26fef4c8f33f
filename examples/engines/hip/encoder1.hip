// The second encoder: a token for 4x4 pixels.
#define SOURCE CHILDREN
#define INPUT_CHANNELS 32
#define CHANNELS 64
#include "platform.h"

#include "../stages/swin.h"

extern "C" __global__ void __launch_bounds__(channels) encoder1(SwinArguments arguments) {
    swin_window(arguments, this_block(), this_thread());
}
