// The bindings and entry point of all six Swin stages.
#include "platform.glsl"
#include "../stages/swin.h"

layout(local_size_x = channels) in;
layout(binding = 0) readonly buffer Arguments { SwinArguments arguments; };

void main() {
    swin_window(arguments, ivec2(gl_WorkGroupID), int(gl_LocalInvocationIndex));
}
