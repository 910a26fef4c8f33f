// The stage at the bottom of the U.
#define SOURCE ITSELF
#define INPUT_CHANNELS 128
#define CHANNELS 128
#include "platform.h"

#include "../stages/swin.h"

extern "C" __global__ void __launch_bounds__(channels) bottleneck(SwinArguments arguments) {
    swin_window(arguments, this_block(), this_thread());
}
