// How tensor cores add up products. docs/tensor-cores.md has the rules, and replay/cpu/matrix/product.h the layout.

const uint OF_F16 = 0u;
const uint OF_BF16 = 1u;
const uint OF_TF32 = 2u;
const uint OF_E4M3 = 3u;
const uint OF_E5M2 = 4u;

struct Product {
    uvec2 types;           // of A and B
    ivec2 least_exponents;  // of their formats
    uint words;            // in a row of A
    uint block_words;      // in one aligned sum
    uint block_elements;   // of each word in one aligned sum
    bool adds_last;        // Hopper's FP8: the blocks are the halves of all words, and C joins by an ordinary add
    bool sums_halves;
    int fraction_bits;
    int least_alignment;
    uint kept_bits;
};

// As an f32, which holds any of them.
uint factor_in(uint word, uint element, const uint type) {
    switch (type) {
        case OF_F16: return f32_from_f16(word >> (16u * element));
        case OF_BF16: return word >> (16u * element) << 16;
        case OF_TF32: return word & 0xffffe000u;
        case OF_E4M3: return f32_from_e4m3(word >> (8u * element));
        default: return f32_from_f16((word >> (8u * element) & 255u) << 8);
    }
}

// A subnormal counts as having its format's least exponent, and a zero has none.
int exponent_in_sum(uint value, const int least) {
    return choose(value << 1 == 0u, -1000, max(field_of(value) - 127, least));
}

// Word `index` of the row of A and the column of B that make this lane's element of D.
uvec2 factor_words(uvec4 a, uvec2 b, uint element, uint index) {
    const uint a_slot = (index >> 2) * 2u + (element >> 1);
    const uint column = (lane & 3u) * 2u + (element & 1u);
    return uvec2(from_lane(a[a_slot], a_slot, (lane & 28u) + (index & 3u)),
                 from_lane(b[index >> 2], 4u + (index >> 2), column * 4u + (index & 3u)));
}

// Cuts each term toward zero at the alignment, and adds exactly. Infinities and NaNs take their course in the doubles.
uint aligned_sum(const Product form, uvec4 a, uvec2 b, uint element, uint block, uint c) {
    const uint first_word = choose(form.adds_last, 0u, block * form.block_words);
    const uint first_element = choose(form.adds_last, block * 2u, 0u);
    int alignment = max(form.least_alignment, exponent_in_sum(c, choose(form.sums_halves, -14, -126)));
    EACH_WORD for (uint index = 0u; index < form.block_words; ++index) {
        const uvec2 words = factor_words(a, b, element, first_word + index);
        [[unroll]] for (uint part = 0u; part < form.block_elements; ++part) {
            const int left = exponent_in_sum(factor_in(words.x, first_element + part, form.types.x), form.least_exponents.x);
            const int right = exponent_in_sum(factor_in(words.y, first_element + part, form.types.y), form.least_exponents.y);
            alignment = max(alignment, left + right);
        }
    }
    const double scale = power_of_two(form.fraction_bits - alignment);
    precise double sum = trunc(widen(c) * scale);
    EACH_WORD for (uint index = 0u; index < form.block_words; ++index) {
        const uvec2 words = factor_words(a, b, element, first_word + index);
        [[unroll]] for (uint part = 0u; part < form.block_elements; ++part) {
            const uvec2 factors = uvec2(factor_in(words.x, first_element + part, form.types.x),
                                        factor_in(words.y, first_element + part, form.types.y));
            if (form.types.x == OF_BF16 || form.types.x == OF_TF32) {
                sum += trunc(widen(factors.x) * widen(factors.y) * scale);
            } else {
                sum += trunc(double(uintBitsToFloat(factors.x) * uintBitsToFloat(factors.y)) * scale);
            }
        }
    }
    precise double total = sum * power_of_two(alignment - form.fraction_bits);
    uint result;
    if (form.sums_halves) {
        result = f32_from_f16(narrow(total, F16));
    } else {
        // It is cut toward zero, though it overflows to infinity.
        const bool overflows = (unpackDouble2x32(total).y & ~SIGN) >= 0x47f00000u;
        result = choose(overflows, narrow(total, F32), narrow_as(total, F32, TOWARD_ZERO) & form.kept_bits);
    }
    return choose(result << 1 == 0u, 0u, result);
}

// C and D are four f32 values, or four f16 values in two words.
uvec4 mma_floats(uvec4 a, uvec2 b, uvec4 c, const Product form) {
    const uint blocks = choose(form.adds_last, 2u, form.words / form.block_words);
    uvec4 d = uvec4(0);
    [[dont_unroll]] for (uint element = 0u; element < 4u; ++element) {
        const uint addend = form.sums_halves ? f32_from_f16(c[element >> 1] >> (element << 4 & 16u)) : c[element];
        uint sum = choose(form.adds_last, 0u, addend);
        [[dont_unroll]] for (uint block = 0u; block < blocks; ++block) {
            sum = aligned_sum(form, a, b, element, block, sum);
        }
        if (form.adds_last) {
            sum = add_f32(sum, addend);
        }
        d = uvec4(d.yzw, sum);
    }
    return form.sums_halves ? uvec4(f16x2_from_f32(d.y, d.x), f16x2_from_f32(d.w, d.z), 0, 0) : d;
}

// The tops are 128 for signed bytes, and else 0.
uvec4 mma_bytes(uvec4 a, uvec2 b, uvec4 c, const uint words, const uint a_top, const uint b_top, const bool saturates) {
    uvec4 d = c;
    [[dont_unroll]] for (uint element = 0u; element < 4u; ++element) {
        uint products = 0u;
        EACH_WORD for (uint index = 0u; index < words; ++index) {
            const uvec2 factors = factor_words(a, b, element, index);
            products = dp4a(factors.x, factors.y, products, a_top, b_top);
        }
        d = uvec4(d.yzw, choose(saturates, saturate_s32(int64_t(int(d.x)) + int(products)), d.x + products));
    }
    return d;
}
