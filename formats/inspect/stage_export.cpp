// Spreads each sample over all of its block's threads, so that arrays can be indexed by thread.
#include "formats/inspect/stage_export.h"

#include <algorithm>
#include <cmath>

#include "formats/files/npy.h"
#include "formats/names.h"
#include "formats/output/wording.h"

namespace d4r {
namespace {

NpyArray blank_array(const StageDump& dump, NpyType type, std::uint64_t rows, std::uint64_t columns) {
    constexpr double largest_array = 0x1p32;
    if (static_cast<double>(dump.samples.size() * rows) * static_cast<double>(columns * type.bytes) > largest_array) {
        fail("stage {} is too large for an array; dump fewer blocks", printable(dump.name));
    }
    return {type, {dump.samples.size(), rows, columns}, Bytes(dump.samples.size() * rows * columns * type.bytes)};
}

void put_number(NpyArray& array, std::uint64_t index, double number) {
    if (array.type.bytes == 4) {
        write_at(MutableByteView(array.data), index * 4, static_cast<float>(number));
    } else {
        write_at(MutableByteView(array.data), index * 8, number);
    }
}

NpyArray blank_numbers(const StageDump& dump, std::uint64_t rows, std::uint64_t columns) {
    const bool fits_f32 = std::ranges::all_of(dump.registers, [](const StageRegister& each) {
        return each.type == ValueType::f32 || layout_of(each.type).element_bits <= 16;
    });
    NpyArray array = blank_array(dump, {'f', fits_f32 ? 4U : 8U}, rows, columns);
    for (std::uint64_t index = 0; index < array.data.size() / array.type.bytes; ++index) {
        put_number(array, index, NAN);
    }
    return array;
}

std::pair<NpyArray, NpyArray> thread_arrays(const StageDump& dump) {
    const std::uint64_t threads = dump.block_shape.volume();
    const std::uint64_t width = dump.words_per_thread();
    std::uint64_t elements = 0;
    for (const StageRegister& each : dump.registers) {
        elements += layout_of(each.type).elements;
    }
    NpyArray bits = blank_array(dump, {'u', 4}, threads, width);
    NpyArray numbers = blank_numbers(dump, threads, elements);
    for (std::size_t sample = 0; sample < dump.samples.size(); ++sample) {
        const std::uint32_t* words = dump.samples[sample].words.data();
        for (const std::uint32_t thread : dump.samples[sample].threads) {
            const std::uint64_t row = sample * threads + thread;
            std::ranges::copy(std::as_bytes(std::span(words, width)),
                              slice(MutableByteView(bits.data), row * width * 4, width * 4).begin());
            std::uint64_t index = row * elements;
            for (const StageRegister& each : dump.registers) {
                const ValueLayout& layout = layout_of(each.type);
                for (unsigned part = 0; part < layout.elements; ++part) {
                    put_number(numbers, index++, layout.number(layout.element(value_at(words, each.type), part)));
                }
                words += layout.words();
            }
        }
    }
    return {std::move(bits), std::move(numbers)};
}

NpyArray matrix_array(const StageDump& dump) {
    const StageMatrix empty = matrix_of(dump, {});
    NpyArray array = blank_numbers(dump, empty.rows, empty.columns);
    std::uint64_t index = 0;
    for (const StageSample& sample : dump.samples) {
        for (const auto& element : matrix_of(dump, sample).elements) {
            put_number(array, index++, element ? layout_of(empty.type).number(element->bits) : NAN);
        }
    }
    return array;
}

Json description_of_dump(const StageDump& dump) {
    const auto register_json = [](const StageRegister& each) {
        return Json::object({{"name", each.name}, {"type", layout_of(each.type).name}});
    };
    const auto sample_json = [](const StageSample& sample) {
        return Json::object({{"block", json_of(sample.block)}, {"execution", sample.execution}});
    };
    return Json::object({{"launch", dump.launch},
                         {"name", dump.name},
                         {"source", dump.source},
                         {"place", dump.place},
                         {"line", dump.line},
                         {"block_shape", json_of(dump.block_shape)},
                         {"registers", Json::array_of(dump.registers, register_json)},
                         {"samples", Json::array_of(dump.samples, sample_json)}});
}

}  // namespace

std::string export_stem(const StageDump& dump) {
    return text("launch-{:06}-{}{}", dump.launch, file_name_part(dump.name), dump.is_reference ? "-reference" : "");
}

void export_stage_dumps(std::span<const StageDump> dumps, const std::filesystem::path& folder, FileWriter& files) {
    for (const StageDump& dump : dumps) {
        const auto write = [&](const char* extension, ByteView contents) {
            files.write(folder / (export_stem(dump) + extension), contents);
        };
        write(".json", bytes_of(description_of_dump(dump).document()));
        if (!dump.matrix || dump.matrix->fragment != Fragment::elements) {
            const auto [bits, numbers] = thread_arrays(dump);
            write(".npy", encode_npy(bits));
            write(".values.npy", encode_npy(numbers));
        }
        if (dump.matrix) {
            write(".matrix.npy", encode_npy(matrix_array(dump)));
        }
    }
}

}  // namespace d4r
