// The texture unit's estimate of a level of detail, and what the sampler then does to it.
#include "replay/cpu/texture/level_of_detail.h"

#include "replay/cpu/texture/footprint.h"

namespace d4r::cpu::texture {
namespace {

// Measured: 256 * log2(1 + index / 256), to within 1.
constexpr std::array<std::uint8_t, 256> logarithms = {
    0,   2,   4,   5,   6,   8,   9,   11,  12,  13,  15,  16,  18,  19,  20,  22,  23,  24,  26,  27,  28,  30,
    31,  32,  34,  35,  36,  38,  39,  40,  42,  43,  44,  45,  47,  48,  49,  50,  52,  53,  54,  55,  57,  58,
    59,  60,  62,  63,  64,  65,  66,  68,  69,  70,  71,  72,  74,  75,  76,  77,  78,  79,  81,  82,  83,  84,
    85,  86,  88,  89,  90,  91,  92,  93,  94,  95,  97,  98,  99,  100, 101, 102, 103, 104, 105, 106, 107, 109,
    110, 111, 112, 113, 114, 115, 116, 117, 118, 119, 120, 121, 122, 123, 124, 125, 126, 127, 128, 129, 130, 131,
    132, 133, 135, 136, 137, 137, 138, 139, 140, 141, 142, 143, 144, 145, 146, 147, 148, 149, 150, 151, 152, 153,
    154, 155, 156, 157, 158, 159, 160, 161, 162, 162, 163, 164, 165, 166, 167, 168, 169, 170, 171, 172, 173, 173,
    174, 175, 176, 177, 178, 179, 180, 181, 181, 182, 183, 184, 185, 186, 187, 188, 188, 189, 190, 191, 192, 193,
    194, 195, 195, 196, 197, 198, 199, 200, 200, 201, 202, 203, 204, 205, 205, 206, 207, 208, 209, 210, 210, 211,
    212, 213, 214, 214, 215, 216, 217, 218, 218, 219, 220, 221, 222, 222, 223, 224, 225, 226, 226, 227, 228, 229,
    229, 230, 231, 232, 233, 233, 234, 235, 236, 236, 237, 238, 239, 239, 240, 241, 242, 242, 243, 244, 245, 245,
    246, 247, 248, 248, 249, 250, 251, 251, 252, 253, 253, 254, 255, 255,
};

constexpr float largest_bias = 15;
constexpr float largest_detail = 64;

std::int32_t to_detail(float levels, float limit) {
    return static_cast<std::int32_t>(std::clamp(unit_input(std::bit_cast<std::uint32_t>(levels)), -limit, limit) * 256);
}

// The longer side and 11/32 of the shorter.
float estimated_length(float first, float second) {
    return std::max(std::abs(first), std::abs(second)) + std::min(std::abs(first), std::abs(second)) * (11.0F / 32);
}

// Unless the sampler forbids it, anisotropy makes the driver narrow the band in which two levels are blended. This is
// how much faster the weight then rises, in quarters.
std::int32_t blend_slope(const Sampler& sampler) {
    if ((sampler.flags & Sampler::disable_trilinear_optimization) != 0 || sampler.max_anisotropy < 2) {
        return 4;
    }
    return sampler.max_anisotropy < 4 ? 6 : sampler.max_anisotropy < 8 ? 7 : 8;
}

}  // namespace

std::int32_t given_detail(std::uint32_t float_bits) {
    return to_detail(std::bit_cast<float>(float_bits), largest_detail);
}

std::int32_t gradient_detail(const ImageView& view, const Gradients& gradients, bool exact) {
    (void)exact;
    const auto& size = view.levels[0].size;
    const float ax = gradients[0][0] * size[0];
    const float ay = gradients[0][1] * size[1];
    const float bx = gradients[1][0] * size[0];
    const float by = gradients[1][1] * size[1];
    const float diagonal = std::max(estimated_length(ax + bx, ay + by), estimated_length(ax - bx, ay - by));
    const float length = std::max({estimated_length(ax, ay), estimated_length(bx, by), diagonal * (11.0F / 16)});
    const auto bits = std::bit_cast<std::uint32_t>(length);
    return (static_cast<std::int32_t>(bits >> 23 & 255) - 127) * 256 + logarithms[bits >> 15 & 255];
}

std::int32_t sampled_detail(const ImageView& view, std::int32_t detail) {
    const Sampler& sampler = view.description->sampler;
    const bool blends = sampler.mip_filter == FilterMode::linear;
    const std::int32_t slope = blends ? blend_slope(sampler) : 4;
    // The driver centres the narrower band through the bias.
    detail += to_detail(sampler.mip_bias - (0.5F - 2.0F / static_cast<float>(slope)), largest_bias);
    detail = (detail & ~255) + std::min((detail & 255) * slope >> 2, 256);
    detail = std::min(detail, to_detail(sampler.max_mip_level, largest_detail));
    detail = std::max(detail, to_detail(sampler.min_mip_level, largest_detail));
    detail = std::clamp<std::int32_t>(detail, 0, (view.level_count - 1) * 256);
    return blends ? detail : (detail + 128) & ~255;
}

}  // namespace d4r::cpu::texture
