// The first decoder, with a skip from encoder1.
#define SOURCE PARENT_AND_SKIP
#define INPUT_CHANNELS 128
#define CHANNELS 64
#include "platform.h"

#include "../stages/swin.h"

extern "C" __global__ void __launch_bounds__(channels) decoder1(SwinArguments arguments) {
    swin_window(arguments, this_block(), this_thread());
}
