// Cube maps: the face that a direction points at, and the texels beyond a face's edges.
#pragma once

#include <array>
#include <cstdint>

namespace d4r::cpu::texture {

struct FacePoint {
    std::int32_t face;                         // +x, -x, +y, -y, +z, -z
    std::array<std::uint32_t, 2> coordinates;  // f32 bits, from 0 to 1 across the face
};

// The unit does not divide: ptxas first scales a direction by the approximate reciprocal of its longest component.
// `exact` divides instead.
std::array<float, 3> scaled_direction(std::array<float, 3> direction, bool exact);

// These take a scaled direction.
std::int32_t face_of(const std::array<float, 3>& direction);
FacePoint point_on_cube(const std::array<float, 3>& direction);

struct FaceTexel {
    std::int32_t face;
    std::int32_t x;
    std::int32_t y;
};

// For a texel just past one edge of its face, the texel of the next face that touches that edge there.
FaceTexel across_edge(const FaceTexel& outside, std::int32_t size);

}  // namespace d4r::cpu::texture
