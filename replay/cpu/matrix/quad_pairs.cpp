// mma.m8n8k4 on f16, which no tensor core since Turing has: ptxas writes it out as shuffles and f32 arithmetic.
#include <algorithm>

#include "replay/cpu/matrix/product.h"
#include "replay/cpu/operation.h"

namespace d4r::cpu::matrix {
namespace {

using Halves = std::array<std::uint16_t, 4>;

// The four factors of one row of A or one column of B, for the pair of quads that `lane` is in. Lanes 16 to 31 hold
// rows and columns 4 to 7. A lane has either one whole line, or one k of four lines.
Halves line_of(const std::uint32_t* const* registers, unsigned lane, unsigned line, bool lane_has_line) {
    const unsigned quad = (lane & 12) + line / 4 * 16;
    Halves factors{};
    for (unsigned k = 0; k < 4; ++k) {
        const unsigned holder = quad + (lane_has_line ? line % 4 : k);
        const unsigned element = lane_has_line ? k : line % 4;
        factors[k] = static_cast<std::uint16_t>(registers[element / 2][holder] >> (element % 2 * 16));
    }
    return factors;
}

std::uint32_t sum_quad(const QuadPairProduct& product, const Halves& a, const Halves& b, std::uint32_t c) {
    const FloatFormat d_format = product.half_d ? f16_format : f32_format;
    if (product.exact) {
        std::array<Number, 4> left;
        std::array<Number, 4> right;
        for (unsigned k = 0; k < 4; ++k) {
            left[k] = take_apart(f16_format, a[k]);
            right[k] = take_apart(f16_format, b[k]);
        }
        const Terms terms{left, right, take_apart(product.half_c ? f16_format : f32_format, c)};
        return static_cast<std::uint32_t>(exact_sum(terms, d_format, RoundingMode::nearest_even));
    }
    // Each product is exact in f32, so adding it rounds as the GPU's fused multiply-add does.
    const auto term = [&](unsigned k) { return decode_f16(a[k]) * decode_f16(b[k]); };
    const float start = product.half_c ? decode_f16(static_cast<std::uint16_t>(c)) : std::bit_cast<float>(c);
    const float sum = product.half_d ? start + (term(0) + term(1)) + (term(2) + term(3))
                                     : start + (0.0F + term(0) + term(1) + term(2) + term(3));
    return static_cast<std::uint32_t>(encode_float(d_format, sum));
}

}  // namespace

void multiply(const QuadPairProduct& product, const Fragments& fragments) {
    std::array<std::array<std::uint32_t, warp_size>, 8> results{};
    for (unsigned lane = 0; lane < warp_size; ++lane) {
        for (unsigned index = 0; index < 8; ++index) {
            const unsigned row = lane / 16 * 4 + (product.half_d ? lane % 4 : (lane & 1) + (index & 2));
            const unsigned column = product.half_d ? index : (index & 5) + (lane & 2);
            // An f16 C has the f16 layout, whatever D is.
            const std::uint32_t c = product.half_c
                                        ? fragments.c[column / 2][(lane & ~3U) + row % 4] >> (column % 2 * 16) & 0xffff
                                        : fragments.c[index][lane];
            const std::uint32_t sum = sum_quad(product, line_of(fragments.a.data(), lane, row, product.a_by_rows),
                                               line_of(fragments.b.data(), lane, column, !product.b_by_rows), c);
            results[product.half_d ? index / 2 : index][lane] |= product.half_d ? sum << (index % 2 * 16) : sum;
        }
    }
    for (unsigned index = 0; index < (product.half_d ? 4U : 8U); ++index) {
        std::copy(results[index].begin(), results[index].end(), fragments.d[index]);
    }
}

}  // namespace d4r::cpu::matrix
