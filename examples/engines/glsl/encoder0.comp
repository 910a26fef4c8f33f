// The first encoder: a token for 2x2 pixels.
#version 460
#extension GL_GOOGLE_include_directive : require

#define SOURCE CHILDREN
#define INPUT_CHANNELS 8
#define CHANNELS 32
#include "swin.glsl"
