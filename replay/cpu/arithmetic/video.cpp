// The video instructions, scalar and SIMD: arithmetic on selected bytes and half-words.
//
// GPUs no longer have most of them, and ptxas's expansions of the scalar ones depart from the PTX manual wherever an
// intermediate value is negative or needs over 32 bits. This file follows ptxas.
#include "replay/cpu/arithmetic/decoding.h"
#include "replay/cpu/arithmetic/lanes.h"

namespace d4r::cpu::arithmetic {
namespace {

enum class VideoFormula { sum, difference, distance, least, greatest, average, left, right, multiply_add, condition };

// Some bits of an operand. For a SIMD source, of the 64 that a and b make together.
struct Part {
    unsigned offset = 0;
    unsigned width = 32;
    bool is_signed = false;

    std::int64_t read(std::uint64_t bits) const {
        const std::uint64_t at_top = bits >> offset << (64 - width);
        return is_signed ? static_cast<std::int64_t>(at_top) >> (64 - width)
                         : static_cast<std::int64_t>(at_top >> (64 - width));
    }
    std::int64_t lowest() const { return is_signed ? -(std::int64_t{1} << (width - 1)) : 0; }
    std::int64_t highest() const { return (std::int64_t{1} << (width - (is_signed ? 1 : 0))) - 1; }
    Word merge(Word into, std::int64_t value) const {
        return blend(~Word{0} >> (32 - width) << offset, static_cast<Word>(value) << offset, into);
    }
};

struct VideoElement {
    Part d;
    Part a;
    Part b;
};

struct Video {
    VideoFormula formula = VideoFormula::sum;
    ptx::ModifierSet modifiers;
    std::vector<VideoElement> elements;  // those that the destination's mask selects
    bool is_scalar = true;
    bool negate_product = false;
    bool negate_addend = false;
};

bool video_condition(const ptx::ModifierSet& modifiers, std::int64_t a, std::int64_t b) {
    const Modifier found = a < b   ? modifiers.which({Modifier::lt, Modifier::le, Modifier::ne})
                           : a > b ? modifiers.which({Modifier::gt, Modifier::ge, Modifier::ne})
                                   : modifiers.which({Modifier::eq, Modifier::le, Modifier::ge});
    return found != Modifier::none;
}

std::int64_t video_formula(const Video& video, std::int64_t a, std::int64_t b) {
    const std::int64_t count = video.modifiers.has(Modifier::wrap) ? b & 31 : std::min<std::int64_t>(b, 32);
    switch (video.formula) {
        case VideoFormula::sum: return a + b;
        case VideoFormula::difference: return a - b;
        case VideoFormula::distance: return a < b ? b - a : a - b;
        case VideoFormula::least: return std::min(a, b);
        case VideoFormula::greatest: return std::max(a, b);
        case VideoFormula::average: return (a + b + (a + b >= 0 ? 1 : 0)) >> 1;
        case VideoFormula::left: return a << count;
        case VideoFormula::right: return a >> count;
        default: return video_condition(video.modifiers, a, b) ? 1 : 0;
    }
}

// Whatever their types, all three operands enter the sum as signed words.
Word video_multiply_add(const Video& video, Word a, Word b, Word c) {
    const VideoElement& element = video.elements.front();
    const std::int64_t product = std::int64_t{as_signed(element.a.read(a))} * as_signed(element.b.read(b));
    const std::int64_t addend = as_signed(c);
    std::int64_t result = (video.negate_product ? -product : product) + (video.negate_addend ? -addend : addend);
    result += video.modifiers.has(Modifier::po) ? 1 : 0;

    const Part whole{.is_signed =
                         element.a.is_signed || element.b.is_signed || video.negate_product || video.negate_addend};
    const int scale = video.modifiers.has(Modifier::shr7) ? 7 : video.modifiers.has(Modifier::shr15) ? 15 : 0;
    result = whole.is_signed ? result >> scale : static_cast<std::int64_t>(static_cast<std::uint64_t>(result) >> scale);
    return video.modifiers.has(Modifier::sat) ? std::clamp(result, whole.lowest(), whole.highest()) : result;
}

std::int64_t saturate_scalar(const Video& video, const Part& d, std::int64_t value) {
    if (video.formula == VideoFormula::left || video.formula == VideoFormula::right) {
        // A shift keeps 34 bits, and is bounded as a word even on its way into a part.
        const Part whole{.is_signed = d.is_signed};
        return as_signed(std::clamp(value << 30 >> 30, whole.lowest(), whole.highest()));
    }
    if (d.width == 32 && d.is_signed) {
        return std::clamp(value, d.lowest(), d.highest());
    }
    // A word does not stop at its top, and a part takes a negative number for a large one.
    return d.width == 32 ? std::max<std::int64_t>(value, 0) : std::min<std::uint64_t>(value, d.highest());
}

Word scalar_video(const Video& video, std::uint64_t both, Word c) {
    const auto& [d, a, b] = video.elements.front();
    std::int64_t value = video_formula(video, a.read(both), b.read(both));
    if (video.modifiers.has(Modifier::sat)) {
        value = saturate_scalar(video, d, value);
    }
    if (video.formula == VideoFormula::sum || video.formula == VideoFormula::difference) {
        value = as_signed(value);
    }
    const bool is_less = d.is_signed ? value < as_signed(c) : static_cast<std::uint64_t>(value) < c;
    switch (video.modifiers.which({Modifier::add, Modifier::min, Modifier::max})) {
        case Modifier::add: return c + value;
        case Modifier::min: return is_less ? value : c;
        case Modifier::max: return is_less ? c : value;
        default: return d.merge(c, d.offset == 16 && d.width == 16 ? value >> 16 : value);  // .h1 is not moved up.
    }
}

Word video_lane(const Video& video, Word a, Word b, Word c) {
    if (video.formula == VideoFormula::multiply_add) {
        return video_multiply_add(video, a, b, c);
    }
    const std::uint64_t both = std::uint64_t{b} << 32 | a;
    if (video.is_scalar) {
        return scalar_video(video, both, c);
    }
    for (const VideoElement& element : video.elements) {
        std::int64_t value = video_formula(video, element.a.read(both), element.b.read(both));
        if (video.modifiers.has(Modifier::sat)) {
            value = std::clamp(value, element.d.lowest(), element.d.highest());
        }
        c = video.modifiers.has(Modifier::add) ? c + static_cast<Word>(value) : element.d.merge(c, value);
    }
    return c;
}

void run_video(Warp& warp, const Operation& operation) {
    for (const unsigned lane : Lanes(warp.active())) {
        warp.row(operation.slots[0])[lane] =
            video_lane(operation.data<Video>(), warp.row(operation.slots[1])[lane], warp.row(operation.slots[2])[lane],
                       warp.row(operation.slots[3])[lane]);
    }
}

struct VideoOpcode {
    VideoFormula formula;
    std::array<Opcode, 3> opcodes;  // on one, two and four elements
};

constexpr std::array<VideoOpcode, 10> video_opcodes{{
    {VideoFormula::sum, {Opcode::vadd, Opcode::vadd2, Opcode::vadd4}},
    {VideoFormula::difference, {Opcode::vsub, Opcode::vsub2, Opcode::vsub4}},
    {VideoFormula::distance, {Opcode::vabsdiff, Opcode::vabsdiff2, Opcode::vabsdiff4}},
    {VideoFormula::least, {Opcode::vmin, Opcode::vmin2, Opcode::vmin4}},
    {VideoFormula::greatest, {Opcode::vmax, Opcode::vmax2, Opcode::vmax4}},
    {VideoFormula::condition, {Opcode::vset, Opcode::vset2, Opcode::vset4}},
    {VideoFormula::average, {Opcode::invalid, Opcode::vavrg2, Opcode::vavrg4}},
    {VideoFormula::left, {Opcode::vshl}},
    {VideoFormula::right, {Opcode::vshr}},
    {VideoFormula::multiply_add, {Opcode::vmad}},
}};

// `signs` has whether d, a and b are signed.
VideoElement scalar_element(const Decoding& decoding, const std::array<bool, 3>& signs) {
    const auto part = [&](std::size_t index) {
        const ptx::Selector& selector = decoding.operand(index).selector;
        const unsigned width = selector.bits == 0 ? 32 : selector.bits;
        if (selector.count > 1 || (selector.digits[0] + 1) * width > 32) {
            decoding.refuse("an operand's selector does not suit it");
        }
        return Part{selector.digits[0] * width, width, signs[index]};
    };
    VideoElement element{part(0), part(1), part(2)};
    element.b.offset += decoding.opcode() == Opcode::vmad ? 0 : 32;
    return element;
}

std::vector<VideoElement> packed_elements(const Decoding& decoding, const std::array<bool, 3>& signs, unsigned count) {
    const unsigned width = 32 / count;
    const auto source = [&](std::size_t index, unsigned position) {
        const ptx::Selector& selector = decoding.operand(index).selector;
        const unsigned chosen =
            selector.bits == 0 ? (index - 1) * count + position : selector.digits[count - 1 - position];
        if ((selector.bits != 0 && (selector.bits != width || selector.count != count)) || chosen >= 2 * count) {
            decoding.refuse("an operand's selector does not suit it");
        }
        return Part{chosen * width, width, signs[index]};
    };
    const ptx::Selector& mask = decoding.operand(0).selector;
    std::vector<VideoElement> elements;
    for (unsigned position = 0; position < count; ++position) {
        if (mask.bits == 0 || std::count(mask.digits.begin(), mask.digits.begin() + mask.count, position) != 0) {
            elements.push_back({{position * width, width, signs[0]}, source(1, position), source(2, position)});
        }
    }
    return elements;
}

}  // namespace

Value decode_video(Decoding& decoding) {
    Video video{.modifiers = decoding.instruction().modifiers};
    unsigned count = 1;
    for (const VideoOpcode& row : video_opcodes) {
        for (unsigned column = 0; column < row.opcodes.size(); ++column) {
            if (row.opcodes[column] == decoding.opcode()) {
                video.formula = row.formula;
                count = 1U << column;
            }
        }
    }
    const auto is_signed = [&](std::size_t index) { return ptx::is_signed(decoding.type(index)); };
    const std::array<bool, 3> signs = video.formula == VideoFormula::condition
                                          ? std::array{is_signed(0), is_signed(0), is_signed(1)}
                                          : std::array{is_signed(0), is_signed(1), is_signed(2)};
    video.is_scalar = count == 1;
    video.elements =
        count == 1 ? std::vector{scalar_element(decoding, signs)} : packed_elements(decoding, signs, count);

    // The builder would take a negated operand for an inverted predicate.
    const auto source = [&](std::size_t index) {
        ptx::Operand operand = decoding.operand(index);
        operand.negated = false;
        return decoding.builder().source(operand);
    };
    const bool has_c = decoding.instruction().operands.size() > 3;
    video.negate_product = decoding.operand(1).negated != decoding.operand(2).negated;
    video.negate_addend = has_c && decoding.operand(3).negated;
    return decoding.step(as_lanewise(plain<run_video>()),
                         {source(1), source(2), has_c ? source(3) : decoding.constant(0)},
                         {.data = decoding.builder().keep(std::move(video))});
}

}  // namespace d4r::cpu::arithmetic
