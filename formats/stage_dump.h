// What the threads of one launch held at one named place of its kernel, as plain data.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "formats/launch.h"
#include "formats/numbers.h"

namespace d4r {

// How to read a register's bits. Archives store these numbers.
// clang-format off
enum class ValueType : std::uint32_t {
    b32, b16, b64, pred,
    u16, s16, u32, s32, u64, s64, u8x4, s8x4,
    f16, f16x2, bf16, bf16x2, f32, f64, e4m3x2, e4m3x4, e5m2x2, e5m2x4,
    address32, address64,  // where a back end put a variable: shown, but never compared
};
// clang-format on

struct ValueLayout {
    enum class Kind { bits, unsigned_integer, signed_integer, floating, address };

    std::string_view name;
    Kind kind = Kind::bits;
    unsigned elements = 1;  // packed from the low bits up
    unsigned element_bits = 32;
    FloatFormat format;  // for Kind::floating

    unsigned bits() const { return elements * element_bits; }
    unsigned words() const { return bits() > 32 ? 2 : 1; }
    std::uint64_t element(std::uint64_t value, unsigned index) const;
    double number(std::uint64_t element) const;
};

// In the order of ValueType.
std::span<const ValueLayout> value_layouts();
const ValueLayout& layout_of(ValueType type);
// "1.5", "-3", "0x0000beef"
std::string element_text(ValueType type, std::uint64_t element);
// The same, or "(1.5, -2)" for a packed type.
std::string value_text(ValueType type, std::uint64_t value);

struct StageRegister {
    std::string name;
    ValueType type = ValueType::b32;

    friend bool operator==(const StageRegister&, const StageRegister&) = default;
};

// Which lane and register holds which element of a tile. Archives store these numbers.
enum class Fragment : std::uint32_t {
    mma_a,
    mma_b,
    mma_c,     // and d
    rdna3_c,   // a wave of 32 on a 16x16 tile: rows alternate between its halves
    rdna4_c,   // likewise: each half has eight rows
    elements,  // no lanes: StageSample::threads holds row * columns + column, and there is one register
};

// A stage's registers, in order, fill tiles from left to right and then downwards. Each warp's matrix lies under that
// of the warp before it.
struct MatrixForm {
    Fragment fragment = Fragment::mma_c;
    std::uint32_t tile_rows = 16;
    std::uint32_t tile_columns = 8;
    std::uint32_t columns = 8;  // a multiple of tile_columns

    friend bool operator==(const MatrixForm&, const MatrixForm&) = default;
};

// The threads of one block that came to the stage for the Nth time.
struct StageSample {
    Dimensions block;
    std::uint32_t execution = 1;         // counted from 1, by each thread for itself
    std::uint32_t step = 0;              // orders the samples of all stages of one block as the kernel reached them
    std::vector<std::uint32_t> threads;  // ascending; x + block.x * (y + block.y * z)
    std::vector<std::uint32_t> words;    // for each of those threads, its registers: one word each, or low and high

    friend bool operator==(const StageSample&, const StageSample&) = default;
};

struct StageDump {
    std::uint64_t launch = 0;
    std::string name;
    std::string source;         // for people: "cpu", "reconstruct.comp on vulkan"
    std::string place;          // "after mma 12"; empty for a native kernel
    std::uint32_t line = 0;     // in the PTX; likewise 0
    bool is_reference = false;  // as opposed to what the replay itself computed
    Dimensions block_shape;
    std::vector<StageRegister> registers;
    std::optional<MatrixForm> matrix;
    std::vector<StageSample> samples;  // by block (x fastest), then by execution

    std::uint32_t words_per_thread() const;

    friend bool operator==(const StageDump&, const StageDump&) = default;
};

StageDump without_samples(const StageDump& dump);

// The value of a register whose first word this is.
std::uint64_t value_at(const std::uint32_t* words, ValueType type);

// For an archive's contents and for messages. Decoding throws Error unless the dump is consistent with itself.
Bytes encode_stage_dump(const StageDump& dump);
StageDump decode_stage_dump(ByteView bytes);

// Where an element of a matrix came from.
struct ElementSource {
    std::uint32_t thread = 0;
    std::uint32_t register_index = 0;
    std::uint32_t part = 0;  // within a packed register
};

// Row by row. An element is absent where its thread did not come to the stage.
struct StageMatrix {
    struct Element {
        std::uint64_t bits = 0;
        ElementSource source;
    };

    std::uint32_t rows = 0;
    std::uint32_t columns = 0;
    ValueType type = ValueType::f32;  // of the registers; layout_of(type).number(bits) is an element's value
    std::vector<std::optional<Element>> elements;
};

// Throws Error, with the reason, unless the registers are whole tiles of one type that fill whole rows of tiles.
void check_matrix_form(const MatrixForm& form, std::span<const StageRegister> registers);
// The dump must have a matrix form.
StageMatrix matrix_of(const StageDump& dump, const StageSample& sample);

}  // namespace d4r
