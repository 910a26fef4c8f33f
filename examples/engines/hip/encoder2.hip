// The third encoder: a token for 8x8 pixels.
#define SOURCE CHILDREN
#define INPUT_CHANNELS 64
#define CHANNELS 128
#include "platform.h"

#include "../stages/swin.h"

extern "C" __global__ void __launch_bounds__(channels) encoder2(SwinArguments arguments) {
    swin_window(arguments, this_block(), this_thread());
}
