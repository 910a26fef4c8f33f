// Formats whose texel is one 32-bit word, and not an array of numbers in the order red, green, blue, alpha.
#pragma once

#include "formats/image.h"

namespace d4r {

// Vulkan's, which CUDA lacks. Archives store these numbers. All but depth24 count as four channels.
namespace vulkan_format {
constexpr ChannelFormat bgra8{0x10000};     // unorm
constexpr ChannelFormat bgr10_a2{0x10001};  // unorm, with blue in the low bits
constexpr ChannelFormat rg11_b10{0x10002};  // floats with no sign, red in the low bits
constexpr ChannelFormat rgb9_e5{0x10003};   // floats with one exponent
constexpr ChannelFormat depth24{0x10004};   // unorm, below 8 bits that mean nothing
}  // namespace vulkan_format

constexpr bool is_vulkan_only(const TexelFormat& texel) {
    return texel.format >= vulkan_format::bgra8 && texel.format <= vulkan_format::depth24;
}

constexpr bool is_packed(const TexelFormat& texel) {
    return texel.format == ChannelFormat::unorm10_10_10_2 || is_vulkan_only(texel);
}

struct BitField {
    unsigned shift = 0;
    unsigned bits = 0;  // 0 for an alpha that is not stored, and reads 1

    constexpr std::uint32_t of(std::uint32_t word) const { return word >> shift & ((1U << bits) - 1); }
};

// Where a channel of a packed format lies in its word.
constexpr BitField packed_field(ChannelFormat format, unsigned channel) {
    const bool is_alpha = channel == 3;
    const bool is_reversed = format == vulkan_format::bgra8 || format == vulkan_format::bgr10_a2;
    const unsigned place = is_reversed && !is_alpha ? 2 - channel : channel;
    if (format == vulkan_format::bgra8) {
        return {8 * place, 8};
    }
    if (format == vulkan_format::rg11_b10) {
        return is_alpha ? BitField{} : BitField{11 * place, 11 - place / 2};
    }
    if (format == vulkan_format::rgb9_e5) {
        return is_alpha ? BitField{} : BitField{9 * place, 9};
    }
    return format == vulkan_format::depth24 ? BitField{0, 24} : BitField{10 * place, is_alpha ? 2U : 10U};
}

// The same for any known format, counted from the texel's first byte.
inline BitField channel_field(const TexelFormat& texel, unsigned channel) {
    return is_packed(texel) ? packed_field(texel.format, channel)
                            : BitField{channel * texel.channel_bits(), texel.channel_bits()};
}

}  // namespace d4r
