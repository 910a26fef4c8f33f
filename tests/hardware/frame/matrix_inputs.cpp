// Draws the elements of each operand around one exponent, chosen so that the sums land where the arithmetic is
// delicate.
#include "tests/hardware/frame/matrix_inputs.h"

#include <algorithm>

namespace d4r::hardware {
namespace matrix_inputs {
namespace {

struct Spread {
    int exponent = 0;
    int reach = 0;                // exponents lie this far to either side
    unsigned zeros = 0;           // in a thousand
    unsigned non_finite = 0;      // in a thousand
    int kept_fraction_bits = 52;  // few make ties and exact cancellation likely
    bool extremes = false;        // only the least and the greatest exponent
    bool near_two = false;        // positive, with the top of the fraction set: the largest sums
};

// The low bits of a tf32 register are drawn too, since the hardware has to ignore them.
FloatFormat storage_format(ptx::Type type) {
    switch (type) {
        case ptx::Type::e4m3: return e4m3_format;
        case ptx::Type::e5m2: return e5m2_format;
        case ptx::Type::f16: return f16_format;
        case ptx::Type::bf16: return bf16_format;
        case ptx::Type::f64: return f64_format;
        default: return f32_format;
    }
}

void fill_floats(Random& random, const FragmentBytes& fragment, const Spread& spread) {
    const FloatFormat format = storage_format(fragment.element);
    const int fraction_bits = format.fraction_bits;
    const int dropped = std::max(fraction_bits - spread.kept_fraction_bits, 0);
    const std::uint64_t fraction_mask = format.fraction_mask();
    const std::uint64_t largest = format.largest_finite();
    const std::uint64_t sign_mask = spread.near_two ? 0 : format.sign_mask();
    const int centre = spread.exponent + format.bias();
    const std::size_t size = format.bits() / 8;
    for (std::size_t offset = 0; offset < fragment.bytes.size(); offset += size) {
        const std::uint64_t drawn = random.next();
        const std::uint64_t fraction = (spread.near_two ? drawn | ~1ULL : drawn) & fraction_mask >> dropped << dropped;
        const int step = random.between(-spread.reach, spread.reach);
        const int field = centre + (!spread.extremes ? step : step < 0 ? -spread.reach : spread.reach);
        std::uint64_t code = field > 0
                                 ? std::min(static_cast<std::uint64_t>(field) << fraction_bits | fraction, largest)
                                 : (fraction + fraction_mask + 1) >> std::min(1 - field, fraction_bits);
        const unsigned chance = random.below(1000);
        if (chance < spread.non_finite) {
            code = (largest + 1) | (chance % 4 == 0 ? (fraction >> chance % 16 * fraction_bits / 16) : 0);
        } else if (chance >= 1000 - spread.zeros) {
            code = 0;
        }
        code |= drawn & sign_mask;
        std::memcpy(&fragment.bytes[offset], &code, size);
    }
}

void fill_integers(Random& random, unsigned turn, const FragmentBytes& a, const FragmentBytes& b,
                   const FragmentBytes& c) {
    for (const FragmentBytes* fragment : {&a, &b, &c}) {
        const Bytes drawn = random.bytes(fragment->bytes.size());
        std::copy(drawn.begin(), drawn.end(), fragment->bytes.begin());
    }
    // Accumulators near the limits, where sums wrap or saturate.
    for (std::size_t offset = 0; turn % 4 != 0 && offset < c.bytes.size(); offset += 4) {
        const int reach = 1 << (turn % 4 * 5);
        write_at(c.bytes, offset, 0x80000000U + static_cast<std::uint32_t>(random.between(-reach, reach)));
    }
}

enum class Kind {
    ordinary,
    wide,
    tiny_from_zero,
    tiny,
    non_finite,
    huge,
    ties,
    dust,
    subnormal_times_huge,
    largest,
    count
};

}  // namespace
}  // namespace matrix_inputs

void fill_fragments(Random& random, unsigned turn, const FragmentBytes& a, const FragmentBytes& b,
                    const FragmentBytes& c) {
    using namespace matrix_inputs;
    if (!ptx::is_float(a.element)) {
        fill_integers(random, turn, a, b, c);
        return;
    }
    const FloatFormat a_format = storage_format(a.element);
    const FloatFormat b_format = storage_format(b.element);
    const FloatFormat c_format = storage_format(c.element);
    constexpr auto kinds = static_cast<unsigned>(Kind::count);
    const auto kind = static_cast<Kind>(turn % kinds);

    Spread left{.reach = random.between(0, 3)};
    int b_exponent = 0;
    unsigned c_zeros = 0;
    switch (kind) {
        case Kind::wide: left.reach = random.between(4, 14); break;
        case Kind::tiny_from_zero:
        case Kind::tiny: {
            const int product = -c_format.bias() - random.between(-4, c_format.fraction_bits + 8);
            left.exponent = std::max(product / 2, -a_format.bias() - a_format.fraction_bits / 2);
            b_exponent = std::max(product - left.exponent, -b_format.bias() - b_format.fraction_bits / 2);
            c_zeros = kind == Kind::tiny ? 300 : 1000;
            break;
        }
        case Kind::non_finite: left.non_finite = random.below(40) + 1; break;
        case Kind::huge: {
            const int product = c_format.bias() - random.between(-1, 4);
            left.exponent = std::min(product / 2, a_format.bias());
            b_exponent = std::min(product - left.exponent, b_format.bias());
            break;
        }
        case Kind::ties:
            left.kept_fraction_bits = random.between(0, 2);
            left.reach = std::max(random.between(-13, 13), 0);
            left.zeros = random.below(990);
            c_zeros = 500;
            break;
        case Kind::dust: {
            // A product at the least step of the result or at half of it, and one that the alignment may just lose.
            const int product = -c_format.bias() - c_format.fraction_bits + random.between(0, 1);
            left = {.reach = 6, .zeros = 750, .kept_fraction_bits = 0, .extremes = true};
            left.exponent = std::max(product / 2, -a_format.bias()) - left.reach;
            b_exponent = std::max(product - product / 2, -b_format.bias()) - left.reach;
            c_zeros = 1000;
            break;
        }
        case Kind::subnormal_times_huge:
            left.exponent = -a_format.bias() - random.between(-2, a_format.fraction_bits);
            b_exponent = b_format.bias() - random.between(0, 8);
            left.reach = random.between(0, 8);
            left.zeros = random.below(900);
            c_zeros = 300;
            break;
        case Kind::largest: left = {.near_two = true}; break;
        default: break;
    }
    if (turn / kinds % 3 == 1) {
        left.zeros = random.below(650) + 300;
    }

    Spread right = left;
    right.reach -= kind == Kind::dust ? random.between(0, 2) : 0;
    right.exponent = b_exponent + left.reach - right.reach;
    right.zeros = left.zeros / 2;
    Spread sums = left;
    const int offset = random.one_in(3) ? random.between(-30, 26) : random.between(-3, 5);
    sums.exponent = left.exponent + b_exponent + (kind == Kind::largest ? 0 : offset);
    sums.reach = left.reach + 1;
    sums.zeros = c_zeros;
    fill_floats(random, a, left);
    fill_floats(random, b, right);
    fill_floats(random, c, sums);
}

}  // namespace d4r::hardware
