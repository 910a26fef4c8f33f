// Makes what does not count look untouched and equal, and then compares as if there were no rule.
#include "compare/comparer.h"

#include <algorithm>
#include <functional>
#include <set>

#include "formats/packed_formats.h"

namespace d4r::compare {
namespace {

constexpr std::byte whole_byte{0xff};

bool are_equal(ByteView left, ByteView right) {
    return left.data() == right.data() || characters_of(left) == characters_of(right);
}

Bytes ignored_bits_of_texel(const TexelFormat& texel, std::uint32_t channels) {
    Bytes bits(texel.texel_bytes());
    for (unsigned channel = 0; channel < texel.channels; ++channel) {
        const BitField field = channel_field(texel, channel);
        for (unsigned bit = field.shift; (channels >> channel & 1) != 0 && bit < field.shift + field.bits; ++bit) {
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

std::vector<Rectangle> rectangles_in(const Resource& resource, const ResourceRule& rule) {
    std::vector<Rectangle> inside;
    const std::uint32_t width = resource.kind == ResourceKind::array ? resource.shape.width : 0;
    const std::uint32_t height = std::max(resource.shape.height, 1U);
    for (const Rectangle& area : rule.ignored_rectangles) {
        if (area.x < width && area.y < height && area.width != 0 && area.height != 0) {
            inside.push_back(
                {area.x, area.y, std::min(area.width, width - area.x), std::min(area.height, height - area.y)});
        }
    }
    return inside;
}

// Their edges cut the plane into cells, each of which is covered whole or not at all.
std::uint64_t area_of_union(const std::vector<Rectangle>& rectangles) {
    std::set<std::uint32_t> columns;
    std::set<std::uint32_t> rows;
    for (const Rectangle& area : rectangles) {
        columns.insert({area.x, area.x + area.width});
        rows.insert({area.y, area.y + area.height});
    }
    std::uint64_t total = 0;
    for (const std::uint32_t y : rows) {
        for (const std::uint32_t x : columns) {
            if (std::ranges::any_of(rectangles, [&](const Rectangle& area) { return area.contains(x, y); })) {
                total += std::uint64_t{*columns.upper_bound(x) - x} * (*rows.upper_bound(y) - y);
            }
        }
    }
    return total;
}

// Gives one earlier state for both sides, from which it still shows which of them wrote.
void mask_sides(Sides sides, const std::byte* left_out, std::byte* __restrict before, std::byte* __restrict actual) {
    for (std::size_t at = 0; at < sides.expected.size(); ++at) {
        const std::byte reference_found = sides.reference_before[at];
        const std::byte expected = sides.expected[at];
        const std::byte left = sides.actual[at];
        const bool replay_wrote = sides.before[at] != left;
        const std::byte found = reference_found != expected && !replay_wrote ? left : reference_found;
        before[at] = (found & ~left_out[at]) | (expected & left_out[at]);
        actual[at] = (left & ~left_out[at]) | (expected & left_out[at]);
    }
}

// So that what is ignored cannot be the reference's peak.
Bytes without_ignored_texels(ByteView bytes, const Bytes& left_out, std::size_t texel_bytes) {
    Bytes kept = copy_of(bytes);
    for (std::size_t at = 0; at < kept.size(); at += texel_bytes) {
        if (std::ranges::min(std::span(left_out).subspan(at, texel_bytes)) == whole_byte) {
            std::fill_n(&kept[at], texel_bytes, std::byte{});
        }
    }
    return kept;
}

}  // namespace

Comparer::Comparer(const Resource& resource, const ResourceRule& rule)
    : definition_(rule.psnr),
      rectangles_(rectangles_in(resource, rule)),
      ignored_texels_(area_of_union(rectangles_)),
      ignored_channels_(ignored_channels_of(resource, rule)),
      ignored_(rule.ignored) {
    ignores_any_ = !ignored_parts(resource, rule).empty();
    if (resource.kind == ResourceKind::array) {
        shape_ = resource.shape;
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
    if (shape_ && ignored_channels_ != 0) {
        const Bytes of_texel = ignored_bits_of_texel(shape_->texel, ignored_channels_);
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
    if (!rectangles_.empty()) {
        ignore_rectangles(offset, bits);
    }
    return bits;
}

void Comparer::ignore_rectangles(std::uint64_t offset, Bytes& bits) const {
    const ImageShape& shape = shape_.value();
    const std::uint64_t texel_bytes = shape.texel.texel_bytes();
    const std::uint64_t row_bytes = shape.width * texel_bytes;
    const std::uint32_t height = shape.extent(0).height;
    const std::uint64_t part_end = std::min(offset + bits.size(), shape.level_offset(1));
    for (std::uint64_t row = offset / row_bytes; row * row_bytes < part_end; ++row) {
        for (const Rectangle& area : rectangles_) {
            const std::uint64_t start = std::max(offset, row * row_bytes + area.x * texel_bytes);
            const std::uint64_t end = std::min(part_end, row * row_bytes + (area.x + area.width) * texel_bytes);
            if (start < end && area.contains(area.x, row % height)) {
                std::fill_n(&bits[start - offset], end - start, whole_byte);
            }
        }
    }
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

Difference Comparer::measure(std::uint64_t offset, ByteView before, ByteView expected, ByteView actual) const {
    Difference difference = compare_bytes(offset, before, expected, actual);
    difference.ignored_channels = ignored_channels_;
    difference.ignored_texels = ignored_texels_;
    difference.definition = definition_;
    if (shape_ && !rectangles_.empty() && definition_.peak == PsnrDefinition::Peak::reference) {
        const Bytes left_out = ignored_bits(offset, expected.size());
        const std::size_t texel_bytes = shape_->texel.texel_bytes();
        compare_texels(*shape_, offset, without_ignored_texels(expected, left_out, texel_bytes),
                       without_ignored_texels(actual, left_out, texel_bytes), difference);
    } else if (shape_) {
        compare_texels(*shape_, offset, expected, actual, difference);
    }
    for (const TypedRange& typed : types_) {
        difference.typed.push_back({.part = typed, .given_peak = definition_.given_peak});
    }
    for_each_piece(offset, expected.size(), [&](std::size_t type, std::size_t start, std::size_t length) {
        difference.typed[type] += compare_numbers(types_[type], offset + start, before.subspan(start, length),
                                                  expected.subspan(start, length), actual.subspan(start, length));
    });
    return difference;
}

Difference Comparer::compare(std::uint64_t offset, const Sides& sides, bool inherits) const {
    const ByteView expected = sides.expected;
    if (sides.before.empty() && (ignores_any_ || !types_.empty())) {
        Bytes unlike(expected.size());
        std::ranges::transform(expected, unlike.begin(), std::bit_not<>());
        Difference difference = compare(offset, {unlike, expected, unlike, sides.actual});
        difference.missed_bytes = 0;
        return difference;
    }
    const bool started_apart = !are_equal(sides.reference_before, sides.before);
    if (!started_apart && !ignores_any_) {
        return measure(offset, sides.before, expected, sides.actual);
    }
    Bytes left_out = ignored_bits(offset, expected.size());
    left_out.resize(expected.size());
    if (started_apart && inherits && !shape_) {
        ignore_inherited(offset, sides, left_out);
    }
    Bytes common_before(expected.size());
    Bytes counted_actual(expected.size());
    mask_sides(sides, left_out.data(), common_before.data(), counted_actual.data());
    Difference difference = measure(offset, common_before, expected, counted_actual);
    difference.started_apart = started_apart;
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
    for (const Rectangle& area : rectangles_in(resource, rule)) {
        parts.push_back(text("the rectangle {}x{}+{}+{} of resource {}", area.width, area.height, area.x, area.y, id));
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
