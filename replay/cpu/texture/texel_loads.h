// Loads one texel for each lane, and takes its channels apart.
#pragma once

#include <cstring>

#include "replay/cpu/texture/blend.h"

namespace d4r::cpu::texture {

// For each lane, a texel within the level. A border_index in any direction stands for the border colour.
struct TexelPlaces {
    const PerLane<std::int32_t>& x;
    const PerLane<std::int32_t>& y;
    const PerLane<std::int32_t>& slice;
};

template <unsigned Size>
void load_words(const std::byte* texels, const PerLane<std::uint64_t>& offsets, Results& words) {
    for (unsigned lane = 0; lane < warp_size; ++lane) {
        for (unsigned index = 0; 4 * index < Size; ++index) {
            std::uint32_t word = 0;
            std::memcpy(&word, texels + offsets[lane] + 4 * index, std::min(Size, 4U));
            words[index][lane] = word;
        }
    }
}

inline void unpack_channel(Encoding encoding, const Results& words, unsigned channel, PerLane<std::uint32_t>& values) {
    if (encoding == Encoding::unorm10) {
        // The filter repeats each channel's bits up to 16.
        const std::uint32_t repeater = channel < 3 ? 0x401 : 0x55555;
        D4R_EACH_LANE
        for (unsigned lane = 0; lane < warp_size; ++lane) {
            values[lane] = (words[0][lane] >> 10 * channel & 1023) * repeater >> 4;
        }
        return;
    }
    const unsigned bits = stored_bits(encoding);
    const PerLane<std::uint32_t>& holder = words[channel * bits / 32];
    const unsigned above = 32 - bits - channel * bits % 32;
    const std::uint32_t mask = is_signed(encoding) ? ~0U : ~0U >> (32 - bits);
    D4R_EACH_LANE
    for (unsigned lane = 0; lane < warp_size; ++lane) {
        values[lane] = static_cast<std::int32_t>(holder[lane] << above) >> (32 - bits) & mask;
    }
}

// Each lane's texel, as up to four words.
inline void load_texels(const ImageView& view, const Level& level, const TexelPlaces& places, Results& words) {
    PerLane<std::uint64_t> offsets;
    D4R_EACH_LANE
    for (unsigned lane = 0; lane < warp_size; ++lane) {
        const auto inside = [](std::int32_t index) {
            return std::uint64_t{static_cast<std::uint32_t>(std::max(index, 0))};
        };
        offsets[lane] = inside(places.slice[lane]) * level.slice_bytes + inside(places.y[lane]) * level.row_bytes +
                        inside(places.x[lane]) * view.texel_bytes;
    }
    switch (view.texel_bytes) {
        case 1: load_words<1>(level.texels, offsets, words); break;
        case 2: load_words<2>(level.texels, offsets, words); break;
        case 4: load_words<4>(level.texels, offsets, words); break;
        case 8: load_words<8>(level.texels, offsets, words); break;
        default: load_words<16>(level.texels, offsets, words);
    }
}

// Fills one corner of the quad. `border` is null where no index can be border_index.
inline void load_corner(const ImageView& view, const Level& level, const TexelPlaces& places,
                        const std::array<std::uint32_t, 4>* border, unsigned corner, Quad& quad) {
    Results words;
    load_texels(view, level, places, words);
    for (unsigned channel = 0; channel < view.channels; ++channel) {
        PerLane<std::uint32_t>& values = quad.channels[channel][corner];
        unpack_channel(view.encoding, words, channel, values);
        if (border != nullptr) {
            const std::uint32_t colour = (*border)[channel];
            D4R_EACH_LANE
            for (unsigned lane = 0; lane < warp_size; ++lane) {
                values[lane] = (places.x[lane] | places.y[lane] | places.slice[lane]) < 0 ? colour : values[lane];
            }
        }
    }
}

}  // namespace d4r::cpu::texture
