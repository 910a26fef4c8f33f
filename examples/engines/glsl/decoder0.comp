// The last decoder, with a skip from encoder0.
#version 460
#extension GL_GOOGLE_include_directive : require

#define SOURCE PARENT_AND_SKIP
#define INPUT_CHANNELS 64
#define CHANNELS 32
#include "swin.glsl"
