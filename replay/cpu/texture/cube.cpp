// The layout of a cube map's faces, and the projection onto them.
#include "replay/cpu/texture/cube.h"

#include "replay/cpu/special/unit.h"
#include "replay/cpu/texture/footprint.h"

namespace d4r::cpu::texture {
namespace {

// A direction in space that a face's x or y runs along.
struct FaceAxis {
    unsigned component;
    int sign;
};

constexpr FaceAxis face_axes[6][2] = {
    {{2, -1}, {1, -1}}, {{2, 1}, {1, -1}}, {{0, 1}, {2, 1}}, {{0, 1}, {2, -1}}, {{0, 1}, {1, -1}}, {{0, -1}, {1, -1}},
};

}  // namespace

std::array<float, 3> scaled_direction(std::array<float, 3> direction, bool exact) {
    float longest = 0;
    for (const float component : direction) {
        longest = std::abs(component) > longest ? std::abs(component) : longest;
    }
    const auto reciprocal = std::bit_cast<float>(special::unit::rcp(std::bit_cast<std::uint32_t>(longest)));
    for (float& component : direction) {
        component = exact ? component / longest : component * reciprocal;
    }
    return direction;
}

// The longest component wins, and of equals the last. A NaN loses to all numbers, and -0 counts as positive.
std::int32_t face_of(const std::array<float, 3>& direction) {
    unsigned major = 0;
    float longest = -1;
    for (unsigned component = 0; component < 3; ++component) {
        const float length = std::isnan(direction[component]) ? -1 : std::abs(direction[component]);
        if (length >= longest) {
            major = component;
            longest = length;
        }
    }
    return 2 * major + (direction[major] < 0 ? 1 : 0);
}

FacePoint point_on_cube(const std::array<float, 3>& direction) {
    FacePoint point{face_of(direction), {}};
    for (unsigned index = 0; index < 2; ++index) {
        const FaceAxis& axis = face_axes[point.face][index];
        const float across = unit_input(std::bit_cast<std::uint32_t>(direction[axis.component])) * axis.sign;
        // (across + 1) / 2, with as many bits as any size needs.
        const float coordinate = static_cast<float>(to_fixed(across, 1.0F, 22) + (1 << 22)) * 0x1p-23F;
        point.coordinates[index] = std::bit_cast<std::uint32_t>(coordinate);
    }
    return point;
}

FaceTexel across_edge(const FaceTexel& outside, std::int32_t size) {
    // In units of half a texel from the cube's centre, faces lie at `size` and their outer texels at `size - 1`.
    std::array<std::int32_t, 3> place{};
    place[outside.face / 2] = outside.face % 2 == 0 ? size - 1 : 1 - size;
    FaceTexel found{};
    for (unsigned index = 0; index < 2; ++index) {
        const FaceAxis& axis = face_axes[outside.face][index];
        place[axis.component] = (2 * (index == 0 ? outside.x : outside.y) + 1 - size) * axis.sign;
        if (std::abs(place[axis.component]) > size) {
            found.face = 2 * axis.component + (place[axis.component] < 0 ? 1 : 0);
        }
    }
    const auto& [x, y] = face_axes[found.face];
    found.x = (place[x.component] * x.sign + size - 1) / 2;
    found.y = (place[y.component] * y.sign + size - 1) / 2;
    return found;
}

}  // namespace d4r::cpu::texture
