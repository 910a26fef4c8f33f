// Finds each pixel's error once, and picks samples by it.
#include "viewer/patches.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "compare/difference.h"
#include "formats/texels.h"

namespace d4r::viewer {
namespace {

constexpr std::uint64_t largest_slice_bytes = std::uint64_t{1} << 30;
constexpr std::uint64_t thumbnail_samples = 4096;
constexpr std::uint32_t largest_step = 65536;
constexpr std::size_t pick_bytes = 4;

float error_between(float expected, float actual) {
    if (expected == actual || (std::isnan(expected) && std::isnan(actual))) {
        return 0;
    }
    const float error = std::abs(expected - actual);
    return std::isnan(error) ? INFINITY : error;
}

}  // namespace

SlicePair::SlicePair(const ImageShape& shape, std::uint64_t offset, const compare::State& expected,
                     const compare::State* actual)
    : texel_(shape.texel) {
    const compare::Pixel pixel = compare::pixel_at(shape, offset);
    const LevelExtent extent = shape.extent(pixel.level);
    whole_ = {pixel.level, pixel.slice, 0, 0, extent.width, extent.height, 1, actual == nullptr ? 1U : 2U};
    const std::uint64_t size = whole_.samples() * texel_.texel_bytes();
    if (size > largest_slice_bytes) {
        fail("One slice of it has {}, which is too much to show.", byte_count_text(size));
    }
    const std::uint64_t start = shape.level_offset(pixel.level) + pixel.slice * size;
    sides_.push_back(expected.read(start, size));
    if (actual != nullptr) {
        sides_.push_back(actual->read(start, size));
        find_errors();
    }
}

void SlicePair::find_errors() {
    const std::size_t texel_bytes = texel_.texel_bytes();
    const std::size_t row_bytes = whole_.columns * texel_bytes;
    errors_.resize(whole_.samples());
    std::vector<float> expected(std::size_t{whole_.columns} * texel_.channels);
    std::vector<float> actual(expected.size());
    for (std::size_t row = 0; row < whole_.rows; ++row) {
        const ByteView left = ByteView(sides_[0]).subspan(row * row_bytes, row_bytes);
        const ByteView right = ByteView(sides_[1]).subspan(row * row_bytes, row_bytes);
        if (characters_of(left) == characters_of(right)) {
            continue;
        }
        decode_texels(texel_, left, expected);
        decode_texels(texel_, right, actual);
        for (std::size_t column = 0; column < whole_.columns; ++column) {
            float error = 0;
            for (std::size_t at = column * texel_.channels; at < (column + 1) * texel_.channels; ++at) {
                error = std::max(error, error_between(expected[at], actual[at]));
            }
            // Bits can differ where values do not, as between the two zeros.
            const std::size_t start = column * texel_bytes;
            if (error == 0 && std::memcmp(&left[start], &right[start], texel_bytes) != 0) {
                error = std::numeric_limits<float>::min();
            }
            errors_[row * whole_.columns + column] = error;
        }
    }
}

std::vector<Patch> SlicePair::overviews() const {
    std::vector<Patch> patches = {whole_};
    for (Patch patch = whole_; patch.samples() > thumbnail_samples && patch.step < largest_step;) {
        patch.step *= 2;
        patch.columns = (patch.columns + 1) / 2;
        patch.rows = (patch.rows + 1) / 2;
        patches.insert(patches.begin(), patch);
    }
    return patches;
}

std::vector<Patch> SlicePair::windows() const {
    std::vector<Patch> patches;
    const std::size_t worst = std::max_element(errors_.begin(), errors_.end()) - errors_.begin();
    const auto start_of = [](std::size_t centre, std::uint32_t size, std::uint32_t whole) {
        return static_cast<std::uint32_t>(
            std::min<std::size_t>(centre - std::min<std::size_t>(centre, size / 2), whole - size));
    };
    for (const std::uint32_t side : {32U, 96U, 256U}) {
        Patch patch = whole_;
        patch.columns = std::min(side, whole_.columns);
        patch.rows = std::min(side, whole_.rows);
        patch.x = start_of(worst % whole_.columns, patch.columns, whole_.columns);
        patch.y = start_of(worst / whole_.columns, patch.rows, whole_.rows);
        if (!errors_.empty() && 2 * patch.samples() < whole_.samples()) {
            patches.push_back(patch);
        }
    }
    return patches;
}

// Where all are equal it is the square's centre.
std::size_t SlicePair::worst_pixel_of(const Patch& patch, std::uint32_t column, std::uint32_t row) const {
    const std::size_t left = patch.x + std::size_t{column} * patch.step;
    const std::size_t top = patch.y + std::size_t{row} * patch.step;
    const std::size_t right = std::min<std::size_t>(left + patch.step, whole_.columns);
    const std::size_t bottom = std::min<std::size_t>(top + patch.step, whole_.rows);
    std::size_t worst = (top + bottom) / 2 * whole_.columns + (left + right) / 2;
    for (std::size_t y = top; !errors_.empty() && y < bottom; ++y) {
        for (std::size_t pixel = y * whole_.columns + left; pixel < y * whole_.columns + right; ++pixel) {
            worst = errors_[pixel] > errors_[worst] ? pixel : worst;
        }
    }
    return worst;
}

std::uint64_t SlicePair::packed_size(const Patch& patch) const {
    return patch.samples() * (sides_.size() * texel_.texel_bytes() + (patch.step > 1 ? pick_bytes : 0));
}

Bytes SlicePair::packed(const Patch& patch) const {
    const std::size_t texel_bytes = texel_.texel_bytes();
    const std::size_t samples = patch.samples();
    Bytes planes(packed_size(patch));
    const auto less = [](std::byte value, std::byte base) { return static_cast<std::byte>(raw(value) - raw(base)); };
    const std::byte* previous = nullptr;
    for (std::uint32_t row = 0; row < patch.rows; ++row) {
        for (std::uint32_t column = 0; column < patch.columns; ++column) {
            const std::size_t pixel = worst_pixel_of(patch, column, row);
            const std::byte* expected = &sides_.front()[pixel * texel_bytes];
            const std::byte* actual = &sides_.back()[pixel * texel_bytes];
            std::size_t to = std::size_t{row} * patch.columns + column;
            for (std::size_t plane = 0; plane < texel_bytes; ++plane, to += samples) {
                planes[to] = less(expected[plane], previous == nullptr ? std::byte{} : previous[plane]);
            }
            for (std::size_t plane = 0; sides_.size() == 2 && plane < texel_bytes; ++plane, to += samples) {
                planes[to] = less(actual[plane], expected[plane]);
            }
            if (patch.step > 1) {
                const std::size_t pick = pixel % whole_.columns % patch.step | pixel / whole_.columns % patch.step
                                                                                   << 16;
                for (std::size_t plane = 0; plane < pick_bytes; ++plane, to += samples) {
                    planes[to] = static_cast<std::byte>(pick >> 8 * plane);
                }
            }
            previous = expected;
        }
    }
    return planes;
}

}  // namespace d4r::viewer
