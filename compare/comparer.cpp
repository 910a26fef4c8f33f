// Makes what does not count look untouched and equal, and then compares as if there were no rule.
#include "compare/comparer.h"

#include <algorithm>

namespace d4r::compare {
namespace {

constexpr std::byte whole_byte{0xff};

bool are_equal(ByteView left, ByteView right) {
    return left.data() == right.data() || characters_of(left) == characters_of(right);
}

Bytes ignored_bits_of_texel(const TexelFormat& texel, std::uint32_t channels) {
    Bytes bits(texel.texel_bytes());
    for (std::size_t bit = 0; bit < 8 * bits.size(); ++bit) {
        if ((channels >> (bit / texel.channel_bits()) & 1) != 0) {
            bits[bit / 8] |= std::byte{1} << bit % 8;
        }
    }
    return bits;
}

std::string channel_list(std::uint32_t channels, bool by_letter) {
    std::string list = std::has_single_bit(channels) ? "channel" : "channels";
    for (std::uint32_t rest = channels; rest != 0; rest &= rest - 1) {
        const int channel = std::countr_zero(rest);
        list += rest == channels ? " " : ", ";
        list += by_letter ? text("{}", "rgba"[channel]) : text("{}", channel);
    }
    return list;
}

std::uint32_t ignored_channels_of(const Resource& resource, const ResourceRule& rule) {
    const bool is_image = resource.kind == ResourceKind::array;
    return is_image ? rule.ignored_channels & ((1U << resource.shape.texel.channels) - 1) : 0;
}

}  // namespace

Comparer::Comparer(const Resource& resource, const ResourceRule& rule)
    : ignored_channels_(ignored_channels_of(resource, rule)), ignored_(rule.ignored) {
    ignores_any_ = !ignored_parts(resource, rule).empty();
    if (resource.kind == ResourceKind::array) {
        texel_ = resource.shape.texel;
        return;
    }
    types_ = rule.types;
    std::stable_sort(types_.begin(), types_.end(), [](const TypedRange& left, const TypedRange& right) {
        return left.range.offset < right.range.offset;
    });
    for (std::size_t index = 0; index < types_.size(); ++index) {
        TypedRange& typed = types_[index];
        const std::uint32_t size = size_of(typed.type);
        if (typed.range.offset % size != 0 || typed.range.offset > resource.size) {
            fail("{} values cannot start at offset {} of resource {}, which has {} bytes", name_of(typed.type),
                 typed.range.offset, raw(resource.id), resource.size);
        }
        if (typed.channels == 0 || typed.channels > 32) {
            fail("values in resource {} cannot have {} channels; expected 1 to 32", raw(resource.id), typed.channels);
        }
        typed.range.size = (std::min(typed.range.end(), resource.size) - typed.range.offset) / size * size;
        add_piece({typed.range.offset, typed.range.end(), index});
    }
}

void Comparer::add_piece(Piece piece) {
    std::vector<Piece> pieces = {piece};
    for (const Piece& other : pieces_) {
        const std::uint32_t size = size_of(types_[other.type].type);
        pieces.push_back({other.start, std::min(other.end, piece.start / size * size), other.type});
        pieces.push_back({std::max(other.start, round_up(piece.end, size)), other.end, other.type});
    }
    std::erase_if(pieces, [](const Piece& part) { return part.start >= part.end; });
    pieces_ = std::move(pieces);
}

template <typename Visit>
void Comparer::for_each_piece(std::uint64_t offset, std::size_t size, const Visit& visit) const {
    for (const Piece& piece : pieces_) {
        const std::uint64_t start = std::max(piece.start, offset);
        if (const std::uint64_t end = std::min(piece.end, offset + size); start < end) {
            visit(piece.type, start - offset, end - start);
        }
    }
}

Bytes Comparer::ignored_bits(std::uint64_t offset, std::size_t size) const {
    if (!ignores_any_) {
        return {};
    }
    Bytes bits(size);
    if (texel_ && ignored_channels_ != 0) {
        const Bytes of_texel = ignored_bits_of_texel(*texel_, ignored_channels_);
        for (std::size_t position = 0; position < size; ++position) {
            bits[position] = of_texel[position & (of_texel.size() - 1)];
        }
    }
    for_each_piece(offset, size, [&](std::size_t type, std::size_t start, std::size_t length) {
        const TypedRange& typed = types_[type];
        const std::uint32_t value_bytes = size_of(typed.type);
        for (std::size_t at = start; typed.ignored_channels != 0 && at < start + length; at += value_bytes) {
            if ((typed.ignored_channels >> (offset + at - typed.range.offset) / value_bytes % typed.channels & 1) !=
                0) {
                std::fill_n(&bits[at], value_bytes, whole_byte);
            }
        }
    });
    for (const ByteRange& range : ignored_) {
        const std::uint64_t start = std::max(range.offset, offset);
        if (const std::uint64_t end = std::min(range.end(), offset + size); start < end) {
            std::fill_n(&bits[start - offset], end - start, whole_byte);
        }
    }
    return bits;
}

void Comparer::ignore_inherited(std::uint64_t offset, const Sides& sides, Bytes& left_out) const {
    Bytes untouched(left_out.size());
    for (std::size_t at = 0; at < untouched.size(); ++at) {
        const bool same = sides.reference_before[at] == sides.expected[at] && sides.before[at] == sides.actual[at];
        untouched[at] = same ? whole_byte : std::byte{};
    }
    for_each_piece(offset, untouched.size(), [&](std::size_t type, std::size_t start, std::size_t length) {
        const std::uint32_t value_bytes = size_of(types_[type].type);
        for (std::byte* value = &untouched[start]; length != 0; value += value_bytes, length -= value_bytes) {
            std::fill_n(value, value_bytes, *std::min_element(value, value + value_bytes));
        }
    });
    for (std::size_t at = 0; at < untouched.size(); ++at) {
        left_out[at] |= untouched[at];
    }
}

Difference Comparer::compare(std::uint64_t offset, const Sides& sides, bool inherits) const {
    const ByteView expected = sides.expected;
    const bool started_apart = !are_equal(sides.reference_before, sides.before);
    ByteView before = sides.before;
    ByteView actual = sides.actual;
    Bytes common_before;
    Bytes counted_actual;
    if (Bytes left_out = ignored_bits(offset, expected.size()); started_apart || !left_out.empty()) {
        left_out.resize(expected.size());
        if (started_apart && inherits && !texel_) {
            ignore_inherited(offset, sides, left_out);
        }
        common_before.resize(expected.size());
        counted_actual.resize(expected.size());
        for (std::size_t at = 0; at < expected.size(); ++at) {
            // One value for both sides, from which it still shows which of them wrote.
            const bool by_reference_alone = sides.reference_before[at] != expected[at] && before[at] == actual[at];
            const std::byte found = by_reference_alone ? actual[at] : sides.reference_before[at];
            common_before[at] = (found & ~left_out[at]) | (expected[at] & left_out[at]);
            counted_actual[at] = (actual[at] & ~left_out[at]) | (expected[at] & left_out[at]);
        }
        before = common_before;
        actual = counted_actual;
    }

    Difference difference = compare_bytes(offset, before, expected, actual, texel_);
    difference.ignored_channels = ignored_channels_;
    difference.started_apart = started_apart;
    for (const TypedRange& typed : types_) {
        difference.typed.push_back({typed});
    }
    for_each_piece(offset, expected.size(), [&](std::size_t type, std::size_t start, std::size_t length) {
        difference.typed[type] += compare_numbers(types_[type], offset + start, before.subspan(start, length),
                                                  expected.subspan(start, length), actual.subspan(start, length));
    });
    return difference;
}

std::vector<std::string> ignored_parts(const Resource& resource, const ResourceRule& rule) {
    std::vector<std::string> parts;
    const auto id = raw(resource.id);
    if (const std::uint32_t channels = ignored_channels_of(resource, rule); channels != 0) {
        parts.push_back(text("{} of resource {}", channel_list(channels, true), id));
    }
    for (const TypedRange& typed : rule.types) {
        if (typed.ignored_channels != 0 && resource.kind != ResourceKind::array) {
            parts.push_back(text("{} of the values at offset {} of resource {}",
                                 channel_list(typed.ignored_channels, false), typed.range.offset, id));
        }
    }
    for (const ByteRange& range : rule.ignored) {
        const std::uint64_t end = std::min(range.end(), resource.size);
        if (range.offset < end) {
            parts.push_back(end - range.offset == resource.size
                                ? text("resource {}", id)
                                : text("bytes {} to {} of resource {}", range.offset, end - 1, id));
        }
    }
    return parts;
}

}  // namespace d4r::compare
