// Random images, and the kernel that the texture and surface families put one instruction into.
#pragma once

#include "tests/hardware/frame/case.h"

namespace d4r::hardware {

// A geometry as PTX spells it, and what its operands are like.
struct ImageGeometry {
    const char* name;
    unsigned dimensions;  // of the image; a cube's faces have 2
    std::uint32_t flags;  // ImageShape's

    bool is_layered() const { return (flags & ImageShape::layered) != 0; }
    bool is_cube() const { return (flags & ImageShape::cubemap) != 0; }
    unsigned coordinates() const { return is_cube() ? 3 : dimensions; }
};

// The first five are those of surfaces too.
inline constexpr ImageGeometry image_geometries[] = {
    {"1d", 1, 0},
    {"2d", 2, 0},
    {"3d", 3, 0},
    {"a1d", 1, ImageShape::layered},
    {"a2d", 2, ImageShape::layered},
    {"cube", 2, ImageShape::cubemap},
    {"acube", 2, ImageShape::cubemap | ImageShape::layered},
};

// Every format with every number of channels that it can have.
std::vector<TexelFormat> all_texel_formats();

// A small image, whose sizes are often no power of two.
ImageShape random_shape(Random& random, const ImageGeometry& geometry, TexelFormat format);

// Floating texels are mostly finite and within a few binades of each other; a few are anything.
Bytes random_texels(Random& random, const ImageDescription& description);

// One item's operands, which the kernel loads into %i0 to %i15.
struct ImageOperands {
    std::uint32_t layer = 0;                     // %i0
    std::array<std::uint32_t, 3> coordinates{};  // %i1
    std::array<std::uint32_t, 3> offsets{};      // %i4
    std::uint32_t level = 0;                     // %i7
    std::array<std::uint32_t, 8> values{};       // %i8: gradients, or what a surface instruction writes
};

// "{%i4, %i5}": `count` registers from `first` on, and for 3 a fourth that is ignored.
std::string operand_vector(unsigned first, unsigned count);
// "[%t, {%i0, %i1}]"
std::string image_operand(const ImageGeometry& geometry);

// `statements` leave their results in %o0 to %o3, and may use %h0 to %h3, %w0, %w1 and %p.
Case& add_image_case(Cases& cases, const std::string& name, const ImageDescription& description, const Data& texels,
                     const std::vector<ImageOperands>& items, const std::string& statements);

}  // namespace d4r::hardware
