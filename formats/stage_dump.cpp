// The table of value types, and the encoding of dumps.
#include "formats/stage_dump.h"

#include <algorithm>
#include <array>

#include "formats/archive/fields.h"

namespace d4r::archive {
namespace {

// Word lists travel as bytes, since a list of fields is limited in length.
struct PackedSample {
    StageSample head;
    Bytes threads;
    Bytes words;
};

struct PackedDump {
    StageDump head;
    std::vector<PackedSample> samples;
};

template <typename Io>
void describe(Io& io, Described<Io, PackedSample> sample) {
    io(1, sample.head.block.x);
    io(2, sample.head.block.y);
    io(3, sample.head.block.z);
    io(4, sample.head.execution);
    io(5, sample.head.step);
    io(6, sample.threads);
    io(7, sample.words);
}

template <typename Io>
void describe(Io& io, Described<Io, PackedDump> dump) {
    io(1, dump.head.launch);
    io(2, dump.head.name);
    io(3, dump.head.source);
    io(4, dump.head.place);
    io(5, dump.head.line);
    io(6, dump.head.is_reference);
    io(7, dump.head.block_shape.x);
    io(8, dump.head.block_shape.y);
    io(9, dump.head.block_shape.z);
    io(10, dump.head.registers);
    io(11, dump.head.matrix);
    io(12, dump.samples);
}

}  // namespace

template <typename Io>
void describe(Io& io, Described<Io, StageRegister> each) {
    io(1, each.name);
    io(2, each.type);
}

template <typename Io>
void describe(Io& io, Described<Io, MatrixForm> form) {
    io(1, form.fragment);
    io(2, form.tile_rows);
    io(3, form.tile_columns);
    io(4, form.columns);
}

}  // namespace d4r::archive

namespace d4r {
namespace {

std::vector<std::uint32_t> words_from(const Bytes& bytes) {
    std::vector<std::uint32_t> words(bytes.size() / 4);
    std::copy_n(bytes.begin(), words.size() * 4, reinterpret_cast<std::byte*>(words.data()));
    return words;
}

void check_dump(const StageDump& dump) {
    constexpr std::uint64_t most_threads = 1 << 16;
    const auto [width, height, depth] = dump.block_shape;
    if (std::max({width, height, depth}) > most_threads || dump.block_shape.volume() > most_threads) {
        fail("its blocks are too large");
    }
    for (const StageRegister& each : dump.registers) {
        if (static_cast<std::size_t>(each.type) >= value_layouts().size()) {
            fail("register {} has an unknown type", each.name);
        }
    }
    std::uint64_t places = dump.block_shape.volume();
    if (dump.matrix) {
        check_matrix_form(*dump.matrix, dump.registers);
        if (dump.matrix->fragment == Fragment::elements) {
            places = std::uint64_t{dump.matrix->tile_rows} * dump.matrix->columns;
        }
    }
    const std::uint64_t width_in_words = dump.words_per_thread();
    for (const StageSample& sample : dump.samples) {
        const std::vector<std::uint32_t>& threads = sample.threads;
        if (sample.words.size() != threads.size() * width_in_words || (!threads.empty() && threads.back() >= places) ||
            std::adjacent_find(threads.begin(), threads.end(), std::greater_equal()) != threads.end()) {
            fail("a sample does not fit its registers and its block");
        }
    }
}

}  // namespace

std::span<const ValueLayout> value_layouts() {
    using enum ValueLayout::Kind;
    static constexpr auto layouts = std::to_array<ValueLayout>({
        {"b32", bits, 1, 32},
        {"b16", bits, 1, 16},
        {"b64", bits, 1, 64},
        {"pred", unsigned_integer, 1, 1},
        {"u16", unsigned_integer, 1, 16},
        {"s16", signed_integer, 1, 16},
        {"u32", unsigned_integer, 1, 32},
        {"s32", signed_integer, 1, 32},
        {"u64", unsigned_integer, 1, 64},
        {"s64", signed_integer, 1, 64},
        {"u8x4", unsigned_integer, 4, 8},
        {"s8x4", signed_integer, 4, 8},
        {"f16", floating, 1, 16, f16_format},
        {"f16x2", floating, 2, 16, f16_format},
        {"bf16", floating, 1, 16, bf16_format},
        {"bf16x2", floating, 2, 16, bf16_format},
        {"f32", floating, 1, 32, f32_format},
        {"f64", floating, 1, 64, f64_format},
        {"e4m3x2", floating, 2, 8, e4m3_format},
        {"e4m3x4", floating, 4, 8, e4m3_format},
        {"e5m2x2", floating, 2, 8, e5m2_format},
        {"e5m2x4", floating, 4, 8, e5m2_format},
        {"address32", address, 1, 32},
        {"address64", address, 1, 64},
    });
    return layouts;
}

const ValueLayout& layout_of(ValueType type) {
    return value_layouts()[static_cast<std::size_t>(type)];
}

std::uint64_t ValueLayout::element(std::uint64_t value, unsigned index) const {
    return value >> (index * element_bits) & (UINT64_MAX >> (64 - element_bits));
}

double ValueLayout::number(std::uint64_t element) const {
    if (kind == Kind::floating) {
        return decode_float(format, element);
    }
    if (kind == Kind::signed_integer) {
        return static_cast<double>(static_cast<std::int64_t>(element << (64 - element_bits)) >> (64 - element_bits));
    }
    return static_cast<double>(element);
}

std::string element_text(ValueType type, std::uint64_t element) {
    const ValueLayout& layout = layout_of(type);
    const unsigned spare_bits = 64 - layout.element_bits;
    switch (layout.kind) {
        case ValueLayout::Kind::unsigned_integer: return text("{}", element);
        case ValueLayout::Kind::signed_integer:
            return text("{}", static_cast<std::int64_t>(element << spare_bits) >> spare_bits);
        case ValueLayout::Kind::floating:
            // As few digits as tell a value from its neighbours.
            return layout.element_bits == 64   ? text("{}", layout.number(element))
                   : layout.element_bits == 32 ? text("{}", static_cast<float>(layout.number(element)))
                                               : text("{:.5g}", layout.number(element));
        default: return text("{:#0{}x}", element, 2 + layout.element_bits / 4);
    }
}

std::string value_text(ValueType type, std::uint64_t value) {
    const ValueLayout& layout = layout_of(type);
    std::string list;
    for (unsigned part = 0; part < layout.elements; ++part) {
        list += (part == 0 ? "" : ", ") + element_text(type, layout.element(value, part));
    }
    return layout.elements == 1 ? list : text("({})", list);
}

std::uint32_t StageDump::words_per_thread() const {
    std::uint32_t words = 0;
    for (const StageRegister& each : registers) {
        words += layout_of(each.type).words();
    }
    return words;
}

std::uint64_t value_at(const std::uint32_t* words, ValueType type) {
    return layout_of(type).words() == 2 ? std::uint64_t{words[1]} << 32 | words[0] : words[0];
}

StageDump without_samples(const StageDump& dump) {
    return {dump.launch,       dump.name,        dump.source,    dump.place, dump.line,
            dump.is_reference, dump.block_shape, dump.registers, dump.matrix};
}

Bytes encode_stage_dump(const StageDump& dump) {
    archive::PackedDump packed{without_samples(dump)};
    for (const StageSample& sample : dump.samples) {
        packed.samples.push_back({{sample.block, sample.execution, sample.step},
                                  copy_of(std::as_bytes(std::span(sample.threads))),
                                  copy_of(std::as_bytes(std::span(sample.words)))});
    }
    return archive::FieldWriter::encode(packed);
}

StageDump decode_stage_dump(ByteView bytes) {
    archive::PackedDump packed;
    try {
        archive::FieldReader::decode(bytes, packed);
        for (const archive::PackedSample& sample : packed.samples) {
            packed.head.samples.push_back({sample.head.block, sample.head.execution, sample.head.step,
                                           words_from(sample.threads), words_from(sample.words)});
        }
        check_dump(packed.head);
    } catch (const Error& error) {
        fail("a stage dump is damaged: {}", error.what());
    }
    return std::move(packed.head);
}

}  // namespace d4r
