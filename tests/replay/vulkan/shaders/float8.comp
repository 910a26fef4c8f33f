// Widens one e4m3 number.
#version 460
#extension GL_EXT_float_e4m3 : require

layout(local_size_x = 1) in;
layout(binding = 0) buffer Data {
    floate4m3_t narrow;
    float wide;
};

void main() {
    wide = float(narrow);
}
