// The operand values of the arithmetic families.
#pragma once

#include "ptx/vocabulary.h"
#include "tests/hardware/frame/case.h"

namespace d4r::hardware::arithmetic_family {

using ptx::Type;

// Of each number in the type; none for an integer or a predicate.
std::optional<FloatFormat> format_of(Type type);
// The width of one number in a value of this type.
unsigned element_bits(Type type);
// A predicate is stored as a byte.
unsigned stored_bytes(Type type);

// Gives one number for each operand of item `item` out of `items`.
using Column = std::vector<std::uint64_t>;
using Draw = Column (*)(Random& random, const std::vector<Type>& types, std::uint32_t item, std::uint32_t items);

// Edge-heavy. The first items try every pair of special values, or every value of a narrow type.
Column draw_item(Random& random, const std::vector<Type>& types, std::uint32_t item, std::uint32_t items);
// A warp with no NaN takes another path through the executor's f64 arithmetic, and edge-heavy warps all have one.
Column draw_ordinary_item(Random& random, const std::vector<Type>& types, std::uint32_t item, std::uint32_t items);
// An f64 within a few of f32's steps of its smallest normal number.
Column draw_item_near_underflow(Random& random, const std::vector<Type>& types, std::uint32_t item,
                                std::uint32_t items);

// One buffer for each operand. The halves of a packed type are drawn apart.
std::vector<Data> draw_operands(Random random, Draw draw, const std::vector<Type>& types, std::uint32_t items);

}  // namespace d4r::hardware::arithmetic_family
