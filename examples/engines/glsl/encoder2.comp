// The third encoder: a token for 8x8 pixels.
#version 460
#extension GL_GOOGLE_include_directive : require

#define SOURCE CHILDREN
#define INPUT_CHANNELS 64
#define CHANNELS 128
#include "swin.glsl"
