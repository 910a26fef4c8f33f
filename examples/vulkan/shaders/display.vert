// A rectangle that covers the window.
#version 450

layout(location = 0) out vec2 place;

void main() {
    place = vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1);
    gl_Position = vec4(2 * place - 1, 0, 1);
}
