// The second encoder: a token for 4x4 pixels.
#version 460
#extension GL_GOOGLE_include_directive : require

#define SOURCE CHILDREN
#define INPUT_CHANNELS 32
#define CHANNELS 64
#include "swin.glsl"
