// All threads append to one log, since the host does not know a shader's workgroup size. include/d4r/probe.h has its
// layout.
#include "replay/probe/native_stages.h"

#include <algorithm>
#include <tuple>

#include "replay/engine/probes.h"

namespace d4r::replay::probe {
namespace {

constexpr std::size_t wanted_offset = 8;
constexpr std::size_t native_table_offset = 40;
constexpr std::uint32_t form_is_float = 1 << 16;
constexpr std::uint32_t form_is_element = 1 << 17;

// The job's work with its probes turned on, for as long as this lives.
class NativeWork {
public:
    NativeWork(Engine& engine, const Job& job, std::uint64_t log_bytes) : device_(*job.device), work_(job.work) {
        for (const auto& [id, original] : job.work.modules) {
            if (ProbedCode probed = engine.probed_code(original->id, log_bytes); !probed.image.empty()) {
                replace(id, *original, std::move(probed), job.step->backend == "hip", log_bytes);
            }
        }
    }
    ~NativeWork() {
        try {
            for (const auto& [module, log] : added_) {
                device_.forget(module);
                device_.forget(log.id);
            }
        } catch (const std::exception&) {
            // After a kernel's fault the device takes no more calls, and that fault is what gets reported.
            added_.clear();
        }
    }
    NativeWork(const NativeWork&) = delete;
    NativeWork& operator=(const NativeWork&) = delete;

    const Work& work() const { return work_; }
    const std::map<ModuleId, Resource>& logs() const { return added_; }

private:
    void replace(ModuleId id, const ModuleCode& original, ProbedCode probed, bool copies_variables,
                 std::uint64_t log_bytes) {
        auto code = std::make_shared<ModuleCode>(original);
        code->id = new_probe_module_id();
        code->image = std::move(probed.image);
        const bool is_shader = probed.variable_bytes == 0;
        Resource log = new_log_buffer(is_shader ? log_bytes : probed.variable_bytes);
        if (!is_shader && !copies_variables) {
            log.kind = ResourceKind::module_global;
            log.module = code->id;
            log.name = ptx::probe_variable;
            code->globals.push_back(log);
        }
        for (Dispatch& dispatch : work_.plan.dispatches) {
            if (dispatch.module != id) {
                continue;
            }
            dispatch.module = code->id;
            if (is_shader) {
                dispatch.native.value().bindings.push_back({engine::probe_binding, BindingKind::buffer, log.id});
            } else if (copies_variables) {
                (dispatch.native ? *dispatch.native : dispatch.native.emplace())
                    .shared_globals.push_back({std::string(ptx::probe_variable), log.id});
            }
        }
        work_.modules.erase(id);
        work_.modules.emplace(code->id, code);
        work_.plan.resources.push_back(log.id);
        work_.resources.push_back(log);
        added_.emplace(code->id, log);
    }

    Device& device_;
    Work work_;
    std::map<ModuleId, Resource> added_;
};

struct EmittedWord {
    std::uint32_t bits = 0;
    bool is_float = false;
};

// All that was emitted under one stage's name, by block and by thread or element.
struct Emitted {
    std::map<std::pair<std::uint32_t, std::uint32_t>, std::vector<EmittedWord>> words;
    bool by_thread = false;
    bool by_element = false;
};

void read_records(std::span<const std::uint32_t> records, std::map<std::uint32_t, Emitted>& stages) {
    while (!records.empty()) {
        const auto head = slice(records, 0, 4);
        const auto values = slice(records, 4, head[3] & 0xffff);
        if (const auto stage = stages.find(head[0]); stage != stages.end()) {
            ((head[3] & form_is_element) != 0 ? stage->second.by_element : stage->second.by_thread) = true;
            std::vector<EmittedWord>& words = stage->second.words[{head[1], head[2]}];
            for (const std::uint32_t bits : values) {
                words.push_back({bits, (head[3] & form_is_float) != 0});
            }
        }
        records = records.subspan(4 + values.size());
    }
}

// Takes one register, or one element, from the front. False if too few words are left.
bool take_value(std::span<const EmittedWord>& rest, ValueType type, bool one_element, std::vector<std::uint32_t>& out) {
    const ValueLayout& layout = layout_of(type);
    const bool converts =
        !rest.empty() && rest[0].is_float && layout.kind == ValueLayout::Kind::floating && layout.format != f32_format;
    const std::size_t count = !converts ? layout.words() : one_element ? 1 : layout.elements;
    if (rest.size() < count) {
        return false;
    }
    std::uint64_t value = 0;
    for (std::size_t part = 0; part < count; ++part) {
        value |= converts ? encode_float(layout.format, std::bit_cast<float>(rest[part].bits))
                                << (part * layout.element_bits)
                          : std::uint64_t{rest[part].bits} << (part * 32);
    }
    // A narrow signed integer may have been widened.
    value &= UINT64_MAX >> (64 - (one_element ? layout.element_bits : layout.bits()));
    for (unsigned word = 0; word < layout.words(); ++word) {
        out.push_back(static_cast<std::uint32_t>(value >> (32 * word)));
    }
    rest = rest.subspan(count);
    return true;
}

StageDump native_form(const PlacedStage& stage, const Emitted& emitted, Dimensions block_shape) {
    StageDump dump = stage.form;
    dump.block_shape = block_shape;
    dump.matrix = stage.native_matrix;
    if (emitted.by_element && (emitted.by_thread || !dump.matrix)) {
        fail(
            "stage {} is emitted by D4R_PROBE_ELEMENT{}", dump.name,
            emitted.by_thread ? " and by D4R_PROBE; use one of them" : R"(, so it needs a "matrix" in its stage file)");
    }
    if (emitted.by_element) {
        const StageMatrix whole = matrix_of(dump, {});
        dump.matrix = {Fragment::elements, whole.rows, whole.columns, whole.columns};
        dump.registers = {{"element", whole.type}};
    }
    return dump;
}

// The thread, or the element's number.
std::uint32_t checked_place(const StageDump& dump, std::uint32_t place, bool is_element) {
    if (!is_element) {
        if (place >= dump.block_shape.volume()) {
            fail("stage {} is emitted by thread {}, and the recorded blocks have {}; define D4R_PROBE_THREAD",
                 dump.name, place, dump.block_shape.volume());
        }
        return place;
    }
    const MatrixForm& form = dump.matrix.value();
    const std::uint32_t row = place >> 16;
    const std::uint32_t column = place & 0xffff;
    if (row >= form.tile_rows || column >= form.columns) {
        fail(
            R"(stage {} is emitted at row {}, column {}, and its matrix has {} rows and {} columns; set its "columns")",
            dump.name, row, column, form.tile_rows, form.columns);
    }
    return row * form.columns + column;
}

StageDump dump_from(const PlacedStage& stage, const Emitted& emitted, const LaunchShape& shape) {
    StageDump dump = native_form(stage, emitted, shape.block);
    const std::uint32_t width = dump.words_per_thread();
    std::map<std::pair<std::uint32_t, std::uint32_t>, StageSample> samples;
    for (const auto& [key, words] : emitted.words) {
        const std::uint32_t place = checked_place(dump, key.second, emitted.by_element);
        std::vector<std::uint32_t> values;
        for (std::span<const EmittedWord> rest = words; !rest.empty();) {
            for (const StageRegister& each : dump.registers) {
                if (!take_value(rest, each.type, emitted.by_element, values)) {
                    fail("stage {} has {}, and the {} that a thread emits do not fill them a whole number of times",
                         dump.name, counted(dump.registers.size(), "register"), counted(words.size(), "value"));
                }
            }
        }
        const auto visits = static_cast<std::uint32_t>(values.size() / width);
        for (std::uint32_t visit = 1; visit <= visits; ++visit) {
            if (stage.point.executions.keeps(visit, visits)) {
                StageSample& sample = samples[{key.first, visit}];
                const auto own = std::span(values).subspan(std::size_t{visit - 1} * width, width);
                sample.block = block_numbered(key.first, shape.grid);
                sample.execution = visit;
                sample.threads.push_back(place);
                sample.words.insert(sample.words.end(), own.begin(), own.end());
            }
        }
    }
    for (auto& [key, sample] : samples) {
        dump.samples.push_back(std::move(sample));
    }
    return dump;
}

std::vector<std::uint32_t> native_header(std::span<const PlacedStage> stages, std::span<const Dimensions> blocks,
                                         Dimensions grid) {
    std::vector<std::uint32_t> header = block_table(blocks, grid);
    const auto table_length = static_cast<std::uint32_t>(header.size());
    header.insert(header.begin(), native_table_offset, 0);
    header[0] = static_cast<std::uint32_t>(header.size());
    header[2] = grid.x;
    header[3] = grid.y;
    header[4] = table_length;
    for (const PlacedStage& stage : stages) {
        const std::uint32_t number = engine::stage_number(stage.form.name);
        header[wanted_offset + number / 32 % 32] |= 1U << number % 32;
    }
    return header;
}

}  // namespace

std::optional<Dumps> dump_native_stages(Engine& engine, const Job& job, std::span<const PlacedStage> stages,
                                        std::span<const Dimensions> blocks, const LaunchShape& shape,
                                        const Snapshots& states, std::uint64_t limit_bytes) {
    constexpr std::uint64_t smallest_log = 1 << 24;
    std::vector<std::uint32_t> header = native_header(stages, blocks, shape.grid);
    for (std::uint64_t bytes = std::max(smallest_log, std::bit_ceil(header.size() * 8));;) {
        const NativeWork probed(engine, job, bytes);
        if (probed.logs().empty()) {
            return std::nullopt;
        }
        Dumps dumps{.after = states};
        for (const auto& [module, log] : probed.logs()) {
            if (log.size < header.size() * 4) {
                fail("D4R_PROBE_WORDS is too small for this grid; compile with at least {}", header.size() * 2);
            }
            header[1] = static_cast<std::uint32_t>(std::min<std::uint64_t>(log.size / 4, UINT32_MAX));
            dumps.after[log.id] = log_starting_with(header, log.size);
        }
        job.device->prepare(probed.work());
        job.device->run(dumps.after, {});

        std::map<std::uint32_t, Emitted> emitted;
        for (const PlacedStage& stage : stages) {
            emitted[engine::stage_number(stage.form.name)];
        }
        std::uint64_t needed = 0;
        for (const auto& [module, log] : probed.logs()) {
            const Snapshot state = dumps.after.extract(log.id).mapped();
            const std::uint64_t used = std::max<std::uint64_t>(words_of(state, 0, 1)[0], header.size());
            // A kernel that came compiled has the log that it has.
            if (used * 4 > log.size && (used * 4 > limit_bytes || log.size != bytes)) {
                throw LogOverflow(used * 4, log.size != bytes ? log.size : limit_bytes);
            }
            needed = std::max(needed, used * 4 > log.size ? used * 4 : 0);
            if (needed == 0) {
                read_records(words_of(state, header.size(), used - header.size()), emitted);
            }
        }
        if (needed != 0) {
            bytes = std::bit_ceil(needed);
            continue;
        }
        for (const PlacedStage& stage : stages) {
            const Emitted& own = emitted.at(engine::stage_number(stage.form.name));
            dumps.stages.push_back(own.words.empty() ? std::nullopt : std::optional(dump_from(stage, own, shape)));
        }
        return dumps;
    }
}

}  // namespace d4r::replay::probe
