// The first decoder, with a skip from encoder1.
#version 460
#extension GL_GOOGLE_include_directive : require

#define SOURCE PARENT_AND_SKIP
#define INPUT_CHANNELS 128
#define CHANNELS 64
#include "swin.glsl"
