// The shape and the bindings that the relaxed bottleneck's two shaders share.
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#include "../glsl/platform.glsl"

#define SOURCE ITSELF
#define INPUT_CHANNELS 128
#define CHANNELS 128
#include "../arithmetic/rounding.h"
#include "../stages/swin_layout.h"

layout(local_size_x = 128) in;
layout(binding = 0) readonly buffer Arguments { SwinArguments arguments; };
// Every array of weights as f16. Each starts at the index that was its byte offset.
layout(binding = 1) buffer Widened { float16_t weights[]; };
