// Decodes texels to floats, with the format chosen once for a whole run.
#include "formats/texels.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "formats/numbers.h"
#include "formats/packed_formats.h"

namespace d4r {
namespace {

template <typename Stored, typename Convert>
void decode_channels(ByteView bytes, std::span<float> values, Convert convert) {
    for (std::size_t index = 0; index < values.size(); ++index) {
        Stored stored;
        std::memcpy(&stored, bytes.data() + index * sizeof stored, sizeof stored);
        values[index] = convert(stored);
    }
}

template <typename Stored>
void decode_integer_channels(ByteView bytes, std::span<float> values, bool normalised) {
    if (!normalised) {
        decode_channels<Stored>(bytes, values, [](Stored stored) { return static_cast<float>(stored); });
        return;
    }
    decode_channels<Stored>(bytes, values, [](Stored stored) {
        return std::max(static_cast<float>(stored) / static_cast<float>(std::numeric_limits<Stored>::max()), -1.0F);
    });
}

float decode_packed_channel(ChannelFormat format, std::uint32_t word, unsigned channel) {
    const BitField field = packed_field(format, channel);
    const std::uint32_t code = field.of(word);
    if (field.bits == 0) {
        return 1;
    }
    if (format == vulkan_format::rg11_b10) {
        return decode_f16(static_cast<std::uint16_t>(code << (15 - field.bits)));
    }
    if (format == vulkan_format::rgb9_e5) {
        return std::ldexp(static_cast<float>(code), static_cast<int>(word >> 27) - 24);
    }
    return static_cast<float>(code) / static_cast<float>(field.of(~0U));
}

void decode_packed(const TexelFormat& format, ByteView bytes, std::span<float> values) {
    for (std::size_t texel = 0; texel < bytes.size() / 4; ++texel) {
        const auto word = read_at<std::uint32_t>(bytes, 4 * texel);
        for (unsigned channel = 0; channel < format.channels; ++channel) {
            values[texel * format.channels + channel] = decode_packed_channel(format.format, word, channel);
        }
    }
}

}  // namespace

void decode_texels(const TexelFormat& format, ByteView bytes, std::span<float> values) {
    const std::size_t texels = bytes.size() / format.texel_bytes();
    if (texels * format.texel_bytes() != bytes.size() || texels * format.channels != values.size()) {
        fail("{} bytes of {} texels do not make {}", bytes.size(), format.name(), counted(values.size(), "value"));
    }
    const ChannelKind kind = format.kind();
    const std::uint32_t bits = format.channel_bits();
    const bool normalised = kind == ChannelKind::unorm || kind == ChannelKind::snorm;
    const bool is_signed = kind == ChannelKind::signed_integer || kind == ChannelKind::snorm;
    if (is_packed(format)) {
        decode_packed(format, bytes, values);
    } else if (format.format == ChannelFormat::float16) {
        decode_channels<std::uint16_t>(bytes, values, [](std::uint16_t stored) { return decode_f16(stored); });
    } else if (format.format == ChannelFormat::float32) {
        decode_channels<float>(bytes, values, [](float stored) { return stored; });
    } else if (bits == 8) {
        (is_signed ? decode_integer_channels<std::int8_t> : decode_integer_channels<std::uint8_t>)(bytes, values,
                                                                                                   normalised);
    } else if (bits == 16) {
        (is_signed ? decode_integer_channels<std::int16_t> : decode_integer_channels<std::uint16_t>)(bytes, values,
                                                                                                     normalised);
    } else {
        (is_signed ? decode_integer_channels<std::int32_t> : decode_integer_channels<std::uint32_t>)(bytes, values,
                                                                                                     normalised);
    }
}

}  // namespace d4r
