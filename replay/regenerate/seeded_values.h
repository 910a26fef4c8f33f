// Pseudo-random values that depend on nothing but a seed, a stream number and their place.
#pragma once

#include "compare/rules.h"
#include "formats/image.h"
#include "formats/numbers.h"
#include "formats/parallel.h"

namespace d4r::replay {

struct ValueOptions {
    std::uint64_t seed = 1;
    // Of floats, and of integers in buffers. By default floats are from -1 (images: 0) to 1, and integers are any.
    std::optional<std::pair<double, double>> range;
    double nan_share = 0;
    double infinity_share = 0;
};

// How bytes are read as numbers. With neither member they are of no known type.
struct ValueType {
    std::optional<compare::ElementType> element;
    std::optional<TexelFormat> texel;

    // The format of its floats, if it holds floats.
    std::optional<FloatFormat> floats() const;
    std::uint32_t bytes() const;
    std::string name() const;
};

// Bytes of no known type are such that every float format, from e4m3 to f64, reads small finite numbers in them, and
// their NaNs are four bytes of 0xff. A last part that is too short for a value is zeros.
Bytes seeded_values(std::uint64_t size, const ValueType& type, const ValueOptions& options, std::uint64_t stream,
                    WorkerPool& workers);

}  // namespace d4r::replay
