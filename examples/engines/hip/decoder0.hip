// The last decoder, with a skip from encoder0.
#define SOURCE PARENT_AND_SKIP
#define INPUT_CHANNELS 64
#define CHANNELS 32
#include "platform.h"

#include "../stages/swin.h"

extern "C" __global__ void __launch_bounds__(channels) decoder0(SwinArguments arguments) {
    swin_window(arguments, this_block(), this_thread());
}
