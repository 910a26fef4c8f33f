// Filters sixteen bytes at a time, with shuffles that every x86-64 and ARM processor has.
#include "formats/archive/filter.h"

#include <array>
#include <cmath>
#include <numbers>

namespace d4r::archive {
namespace {

using ByteVector = std::uint8_t __attribute__((vector_size(16)));
constexpr std::size_t vector_bytes = sizeof(ByteVector);

ByteVector load_vector(const std::byte* source) {
    ByteVector vector;
    std::memcpy(&vector, source, vector_bytes);
    return vector;
}

void store_vector(std::byte* destination, ByteVector vector) {
    std::memcpy(destination, &vector, vector_bytes);
}

// Each round interleaves the two halves of the bytes, which rotates the bits of every byte's position left by one.
// A position is (element, byte) or (byte, element), so a few rounds transpose sixteen elements in either direction.
template <unsigned rounds, std::size_t count>
[[gnu::always_inline]] inline void riffle(std::array<ByteVector, count>& vectors) {
    if constexpr (count > 1 && rounds > 0) {
        std::array<ByteVector, count> next;
#pragma GCC unroll 16
        for (std::size_t index = 0; index < count / 2; ++index) {
            const ByteVector first = vectors[index];
            const ByteVector second = vectors[index + count / 2];
            next[2 * index] =
                __builtin_shufflevector(first, second, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
            next[2 * index + 1] =
                __builtin_shufflevector(first, second, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
        }
        riffle<rounds - 1>(next);
#pragma GCC unroll 16
        for (std::size_t index = 0; index < count; ++index) {
            vectors[index] = next[index];
        }
    }
}

enum class Direction { split, join };

template <std::size_t planes, Direction direction>
void transpose(const std::byte* source, std::byte* destination, std::size_t size) {
    constexpr bool split = direction == Direction::split;
    const std::size_t elements = size / planes;
    std::size_t element = 0;
    for (; element + vector_bytes <= elements; element += vector_bytes) {
        const auto plain = [element](std::size_t part) { return element * planes + part * vector_bytes; };
        const auto planar = [element, elements](std::size_t plane) { return plane * elements + element; };
        std::array<ByteVector, planes> vectors;
#pragma GCC unroll 16
        for (std::size_t index = 0; index < planes; ++index) {
            vectors[index] = load_vector(source + (split ? plain(index) : planar(index)));
        }
        riffle<std::countr_zero(split ? vector_bytes : planes)>(vectors);
#pragma GCC unroll 16
        for (std::size_t index = 0; index < planes; ++index) {
            store_vector(destination + (split ? planar(index) : plain(index)), vectors[index]);
        }
    }
    for (; element < elements; ++element) {
        for (std::size_t plane = 0; plane < planes; ++plane) {
            const std::size_t plain = element * planes + plane;
            const std::size_t planar = plane * elements + element;
            destination[split ? planar : plain] = source[split ? plain : planar];
        }
    }
    std::copy(source + elements * planes, source + size, destination + elements * planes);
}

template <Direction direction>
void transpose_planes(std::size_t planes, ByteView source, MutableByteView destination) {
    constexpr std::array by_log2 = {transpose<1, direction>, transpose<2, direction>, transpose<4, direction>,
                                    transpose<8, direction>, transpose<16, direction>};
    by_log2.at(std::countr_zero(planes))(source.data(), destination.data(), source.size());
}

// Runs backwards, so that it can work in place.
void subtract_neighbours(MutableByteView bytes) {
    std::size_t end = bytes.size();
    for (; end > vector_bytes; end -= vector_bytes) {
        std::byte* start = bytes.data() + end - vector_bytes;
        store_vector(start, load_vector(start) - load_vector(start - 1));
    }
    for (; end > 1; --end) {
        bytes[end - 1] =
            static_cast<std::byte>(std::to_integer<int>(bytes[end - 1]) - std::to_integer<int>(bytes[end - 2]));
    }
}

void sum_neighbours(MutableByteView bytes) {
    constexpr ByteVector zero{};
    std::uint8_t total = 0;
    std::size_t start = 0;
    for (; start + vector_bytes <= bytes.size(); start += vector_bytes) {
        ByteVector sums = load_vector(bytes.data() + start);
        sums += __builtin_shufflevector(zero, sums, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30);
        sums += __builtin_shufflevector(zero, sums, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29);
        sums += __builtin_shufflevector(zero, sums, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27);
        sums += __builtin_shufflevector(zero, sums, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23);
        store_vector(bytes.data() + start, sums + total);
        total += sums[vector_bytes - 1];
    }
    for (; start < bytes.size(); ++start) {
        total += std::to_integer<std::uint8_t>(bytes[start]);
        bytes[start] = std::byte{total};
    }
}

constexpr std::size_t sample_runs = 16;
constexpr std::size_t run_bytes = 128;
constexpr std::size_t sample_bytes = sample_runs * run_bytes;
constexpr std::size_t widest_element = 16;

// Grassberger's estimate of an entropy from n samples is ln n - sum(c G(c)) / n over the counts c of the values. With
// ln c for G(c), it would flatter the filters whose many planes get few samples each. Entry c is what c G(c) gains
// with one more sample.
constexpr std::array<float, sample_bytes> entropy_steps = [] {
    std::array<float, sample_bytes> steps{};
    double g = -std::numbers::egamma - std::numbers::ln2;
    double previous = 0;
    for (std::size_t count = 1; count <= sample_bytes; ++count) {
        g += count % 2 == 0 ? 2.0 / static_cast<double>(count - 1) : 0;
        steps[count - 1] = static_cast<float>(static_cast<double>(count) * g - previous);
        previous = static_cast<double>(count) * g;
    }
    return steps;
}();

// Bits for each byte under a filter.
double estimate_bits(ByteView bytes, Filter filter) {
    const std::size_t planes = filter.planes;
    const std::size_t spacing = bytes.size() / sample_runs / widest_element * widest_element;
    const auto* first = reinterpret_cast<const std::uint8_t*>(bytes.data()) + widest_element;
    const std::uint8_t neighbour_mask = filter.delta ? 0xff : 0;
    double sum = 0;
    for (std::size_t plane = 0; plane < planes; ++plane) {
        std::array<std::uint16_t, 256> counts{};
        for (std::size_t position = plane; position < run_bytes; position += planes) {
            float part = 0;
            for (std::size_t run = 0; run < sample_runs; ++run) {
                const std::uint8_t* byte = first + run * spacing + position;
                part += entropy_steps[counts[static_cast<std::uint8_t>(*byte - (*(byte - planes) & neighbour_mask))]++];
            }
            sum += part;
        }
    }
    return (std::log(static_cast<double>(sample_bytes) / filter.planes) - sum / sample_bytes) / std::numbers::ln2;
}

}  // namespace

Filter choose_filter(ByteView bytes, std::uint32_t element_bytes) {
    if (bytes.size() < sample_runs * (run_bytes + widest_element)) {
        return {};
    }
    const bool hinted = is_plane_count(element_bytes);
    Filter best{static_cast<std::uint8_t>(hinted ? element_bytes : 1)};
    double best_bits = estimate_bits(bytes, best);
    const auto consider = [&](Filter candidate) {
        // Each step hides some repeats from zstd and costs it more tables, so it has to win clearly.
        constexpr double margin_bits = 0.15;
        const double bits = estimate_bits(bytes, candidate);
        if (bits < best_bits - margin_bits) {
            best = candidate;
            best_bits = bits;
        }
    };
    for (std::uint8_t planes = 2; planes <= 8 && !hinted; planes *= 2) {
        consider({planes});
    }
    consider({best.planes, true});
    return best;
}

void apply_filter(Filter filter, ByteView plain, MutableByteView filtered) {
    transpose_planes<Direction::split>(filter.planes, plain, filtered);
    if (filter.delta) {
        subtract_neighbours(filtered);
    }
}

void undo_filter(Filter filter, MutableByteView filtered, MutableByteView plain) {
    if (filter.delta) {
        sum_neighbours(filtered);
    }
    transpose_planes<Direction::join>(filter.planes, filtered, plain);
}

}  // namespace d4r::archive
