// What a sampler does to a level of detail.
#include "replay/cpu/texture/level_of_detail.h"

#include "replay/cpu/texture/footprint.h"

namespace d4r::cpu::texture {
namespace {

constexpr float largest_bias = 15;
constexpr float largest_detail = 64;

std::int32_t to_detail(float levels, float limit) {
    return static_cast<std::int32_t>(std::clamp(unit_input(std::bit_cast<std::uint32_t>(levels)), -limit, limit) * 256);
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

DetailRule detail_rule(const Sampler& sampler) {
    const std::int32_t slope = blend_slope(sampler);
    // The driver centres the narrower band through the bias.
    return {to_detail(sampler.mip_bias - (0.5F - 2.0F / static_cast<float>(slope)), largest_bias), slope,
            to_detail(sampler.min_mip_level, largest_detail), to_detail(sampler.max_mip_level, largest_detail)};
}

std::int32_t sampled_detail(const ImageView& view, std::int32_t detail) {
    const Sampler& sampler = view.description->sampler;
    const bool blends = sampler.mip_filter == FilterMode::linear;
    const DetailRule rule = detail_rule(sampler);
    detail += rule.bias;
    detail = (detail & ~255) + std::min((detail & 255) * rule.slope >> 2, 256);
    detail = std::max(std::min(detail, rule.most), rule.least);
    detail = std::clamp<std::int32_t>(detail, 0, (view.level_count - 1) * 256);
    return blends ? detail : (detail + 128) & ~255;
}

}  // namespace d4r::cpu::texture
