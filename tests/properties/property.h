// Runs a property on the same cases each time, and draws the values that those share.
#pragma once

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <cstdlib>
#include <functional>
#include <random>

#include "formats/bytes.h"

namespace d4r::test {

// RC_PARAMS="seed=7 max_success=10000" tries other cases, and more. A failure prints its smallest case.
inline bool holds(const std::function<void()>& property) {
    setenv("RC_PARAMS", "seed=1 max_success=100", 0);
    return rc::check([&property] { property(); });
}

// Up to and including `most`.
inline std::uint64_t any_number(std::uint64_t most) {
    return *rc::gen::resize(100, rc::gen::inRange<std::uint64_t>(0, most + 1));
}

// Of any width, so that every length of a varint occurs.
inline std::uint64_t any_bits() {
    return *rc::gen::resize(100, rc::gen::arbitrary<std::uint64_t>()) >> any_number(63);
}

template <typename Value>
Value one_of(std::initializer_list<Value> values) {
    return values.begin()[any_number(values.size() - 1)];
}

// Constant, slowly changing or noisy elements, since each takes another way through the codecs.
inline Bytes any_bytes(std::size_t size) {
    const std::size_t width = std::size_t{1} << any_number(3);
    const auto noise = one_of<std::uint64_t>({0, 0, 1, 0xff, UINT64_MAX});
    const auto step = one_of<std::uint64_t>({0, 0, 1, 1001});
    std::uint64_t value = one_of<std::uint64_t>({0, 1}) * any_bits();
    std::mt19937_64 random(any_bits());
    Bytes bytes(round_up(size, width));
    for (std::size_t offset = 0; offset < size; offset += width, value += step) {
        const std::uint64_t element = value ^ (noise == 0 ? 0 : random() & noise);
        std::memcpy(bytes.data() + offset, &element, width);
    }
    bytes.resize(size);
    return bytes;
}

inline std::string any_text() {
    return std::string(characters_of(any_bytes(any_number(20))));
}

}  // namespace d4r::test
