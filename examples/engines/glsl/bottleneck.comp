// The stage at the bottom of the U.
#version 460
#extension GL_GOOGLE_include_directive : require

#define SOURCE ITSELF
#define INPUT_CHANNELS 128
#define CHANNELS 128
#include "swin.glsl"
