// d4r-fit-tables: recovers the tables of the special-function unit from a GPU's outputs, and prints them as source.
//
// The unit truncates, so each output confines the interpolator's value to an interval. Least squares over the 2^17
// outputs of a row finds its slope and curve to far less than one unit. The intervals then leave a narrow window for
// the constant term, and the bias is the part of it that all rows share. No table is printed unless it gives every
// measured output.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <filesystem>

#include "formats/files.h"
#include "replay/cpu/special/interpolator.h"
#include "tests/hardware/frame/gpu.h"

namespace d4r::hardware {
namespace {

using namespace cpu::special;

constexpr std::uint32_t one = 0x3f800000;

struct Sweep {
    std::string_view name;
    std::string_view instruction;
    std::uint32_t rows = 0;
    // The f32 argument that reaches this offset of this row, counted through the table in steps.
    std::uint32_t (*argument)(std::uint32_t index) = nullptr;
    int step = 1;                 // between the offsets that an argument can reach
    int result_exponent = 0;      // the output is the table's value times 2 to this
    int least_unit = 1;           // to which the value is cut before it is normalised
    bool first_is_exact = false;  // the hardware does not use the table for the first argument

    std::uint32_t row_length() const { return (1U << offset_bits) / step; }
};

std::uint32_t from_one(std::uint32_t index) {
    return one + index;
}

// The least angle that the multiplication by 1 / 2 pi takes to this many 2^-25 of a turn.
std::uint32_t angle_for(std::uint32_t index) {
    constexpr double turns_per_radian = 0x1.45f306p-3;
    const double turns = std::ldexp(index, -25);
    const auto angle = static_cast<float>(turns / turns_per_radian);
    return std::bit_cast<std::uint32_t>(angle) + (angle * turns_per_radian < turns ? 1 : 0);
}

std::uint32_t tanh_argument(std::uint32_t index) {
    std::uint32_t binade = tanh_binades.size() - 1;
    while (tanh_binades[binade].first_row > index >> offset_bits) {
        --binade;
    }
    const auto [first_row, row_bits] = tanh_binades[binade];
    return (first_tanh_field + binade) << 23 | (index - (first_row << offset_bits)) << (23 - offset_bits - row_bits);
}

constexpr Sweep sweeps[] = {
    {.name = "rcp", .instruction = "rcp.approx.ftz.f32", .rows = 128, .argument = from_one, .step = 2},
    {.name = "rsqrt", .instruction = "rsqrt.approx.ftz.f32", .rows = 128, .argument = from_one, .first_is_exact = true},
    {.name = "sqrt", .instruction = "sqrt.approx.ftz.f32", .rows = 128, .argument = from_one},
    {.name = "ex2", .instruction = "ex2.approx.ftz.f32", .rows = 64, .argument = from_one, .result_exponent = 1},
    {.name = "lg2",
     .instruction = "lg2.approx.ftz.f32",
     .rows = 64,
     .argument = from_one,
     .least_unit = 16,
     .first_is_exact = true},
    {.name = "sin", .instruction = "sin.approx.ftz.f32", .rows = 64, .argument = angle_for},
    {.name = "tanh", .instruction = "tanh.approx.f32", .rows = 51, .argument = tanh_argument},
};

Bytes measure(const Sweep& sweep) {
    std::vector<std::uint32_t> arguments(sweep.rows * sweep.row_length());
    for (std::uint32_t index = 0; index < arguments.size(); ++index) {
        arguments[index] = sweep.argument(index);
    }
    Cases cases({});
    Case& added = cases.add(std::string(sweep.name), arguments.size());
    added.arguments = {input_output("values", arguments)};
    added.body = item_prologue(added) +
                 text(".reg .f32 %x; ld.f32 %x, [%values]; {} %x, %x; st.f32 [%values], %x;", sweep.instruction);
    Outcome outcome = std::move(run_on_gpu({&added}, {}).outcomes.front());
    if (!outcome.failure.empty()) {
        fail("{}: {}", sweep.instruction, outcome.failure);
    }
    return std::move(outcome.outputs);
}

// The values from `least` up to `limit` are those that give the output.
struct Interval {
    std::int64_t least = INT64_MIN;
    std::int64_t limit = INT64_MAX;
};

struct Sample {
    std::int32_t offset = 0;
    std::int32_t square = 0;
    Interval values;
};

std::vector<Sample> samples_of(const Sweep& sweep, ByteView outputs, std::uint32_t row) {
    const double scale = std::ldexp(1, value_fraction_bits - sweep.result_exponent);
    const auto value_of = [&](std::uint32_t bits) {
        return static_cast<std::int64_t>(std::bit_cast<float>(bits) * scale);
    };
    std::vector<Sample> samples;
    for (std::uint32_t index = row == 0 && sweep.first_is_exact ? 1 : 0; index < sweep.row_length(); ++index) {
        const auto output = read_at<std::uint32_t>(outputs, 4 * (row * sweep.row_length() + index));
        const auto offset = static_cast<std::int32_t>(index * sweep.step);
        const std::int64_t least = value_of(output);
        samples.push_back(
            {offset, truncated_square(offset), {least, std::max(value_of(output + 1), least + sweep.least_unit)}});
    }
    return samples;
}

// The least-squares slope and curve, rounded.
Row estimate_row(const std::vector<Sample>& samples) {
    std::array<std::array<double, 4>, 3> equations{};
    for (const Sample& sample : samples) {
        const std::int64_t twice_middle = sample.values.least + sample.values.limit - 2 * samples.front().values.least;
        const std::array<double, 4> terms{1, static_cast<double>(sample.offset), static_cast<double>(sample.square),
                                          static_cast<double>(twice_middle) / 2};
        for (std::size_t line = 0; line < 3; ++line) {
            for (std::size_t column = 0; column < 4; ++column) {
                equations[line][column] += terms[line] * terms[column];
            }
        }
    }
    for (std::size_t pivot = 0; pivot < 3; ++pivot) {
        for (std::size_t line = 0; line < 3; ++line) {
            const double factor = line == pivot ? 0 : equations[line][pivot] / equations[pivot][pivot];
            for (std::size_t column = 0; column < 4; ++column) {
                equations[line][column] -= factor * equations[pivot][column];
            }
        }
    }
    return {0, static_cast<std::int32_t>(std::lround(equations[1][3] / equations[1][1])),
            static_cast<std::int32_t>(std::lround(equations[2][3] / equations[2][2]))};
}

// The constant terms with which that slope and curve give every output.
Interval constant_window(const std::vector<Sample>& samples, const Row& row) {
    Interval window;
    for (const Sample& sample : samples) {
        const std::int64_t varying = std::int64_t{row.slope} * sample.offset + std::int64_t{row.curve} * sample.square;
        window.least = std::max(window.least, sample.values.least - varying);
        window.limit = std::min(window.limit, sample.values.limit - varying);
    }
    return window;
}

struct FittedRow {
    Row row;
    Interval constants;

    // The least base that reaches the window with this bias.
    std::int64_t base_for(std::int64_t bias) const {
        return (constants.least - bias + (1 << base_shift) - 1) >> base_shift;
    }
    bool allows(std::int64_t bias) const { return (base_for(bias) << base_shift) + bias < constants.limit; }
};

// Where a row is nearly flat, few outputs change and the estimate is less sure: so its neighbours are tried too.
FittedRow fit_row(const Sweep& sweep, ByteView outputs, std::uint32_t index) {
    const std::vector<Sample> samples = samples_of(sweep, outputs, index);
    const Row estimate = estimate_row(samples);
    for (const int curve_change : {0, 1, -1, 2, -2, 3, -3}) {
        for (const int slope_change : {0, 1, -1}) {
            const Row row{0, estimate.slope + slope_change, estimate.curve + curve_change};
            const Interval window = constant_window(samples, row);
            if (window.least < window.limit) {
                return {row, window};
            }
        }
    }
    fail("{}: no quadratic gives the outputs of row {}; this GPU's unit has another design", sweep.name, index);
}

std::string table_source(const Sweep& sweep, ByteView outputs) {
    std::vector<FittedRow> rows;
    rows.reserve(sweep.rows);
    for (std::uint32_t index = 0; index < sweep.rows; ++index) {
        rows.push_back(fit_row(sweep, outputs, index));
    }
    std::int64_t bias = 0;
    while (!std::all_of(rows.begin(), rows.end(), [&](const FittedRow& row) { return row.allows(bias); })) {
        if (++bias == 1 << base_shift) {
            fail("{}: the rows share no bias; this GPU's unit has another design", sweep.name);
        }
    }
    std::string source = text("const Table<{}> {}_table{{{}, {{{{", sweep.rows, sweep.name, bias);
    for (std::size_t index = 0; index < rows.size(); ++index) {
        source += text("{}{{{:9}, {:6}, {:7}}},", index % 3 == 0 ? "\n    " : " ", rows[index].base_for(bias),
                       rows[index].row.slope, rows[index].row.curve);
    }
    return source + "\n}}};\n\n";
}

std::string tables_source(const std::filesystem::path& folder) {
    std::string source =
        "// The special-function unit's tables, as d4r-fit-tables recovers them from a Hopper GPU. Do not edit.\n"
        "#include \"replay/cpu/special/interpolator.h\"\n\nnamespace d4r::cpu::special {\n\n// clang-format off\n";
    std::filesystem::create_directories(folder);
    for (const Sweep& sweep : sweeps) {
        const std::filesystem::path kept = folder / text("{}.u32", sweep.name);
        if (!std::filesystem::exists(kept)) {
            write_file(kept, measure(sweep));
        }
        source += table_source(sweep, read_file(kept));
    }
    return source + "// clang-format on\n\n}  // namespace d4r::cpu::special\n";
}

}  // namespace
}  // namespace d4r::hardware

int main(int count, char** arguments) {
    if (count != 2 || arguments[1][0] == '-') {
        std::fputs(
            "usage: d4r-fit-tables FOLDER > replay/cpu/special/tables.cpp\n\n"
            "Sweeps the GPU into FOLDER (300 MB), unless the sweeps are there already, and fits them.\n",
            stderr);
        return 2;
    }
    try {
        std::fputs(d4r::hardware::tables_source(arguments[1]).c_str(), stdout);
        return 0;
    } catch (const std::exception& error) {
        std::fprintf(stderr, "d4r-fit-tables: %s\n", error.what());
        return 2;
    }
}
