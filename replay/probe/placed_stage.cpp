// Finds a stage's place and registers, and sorts what the threads logged into samples.
#include "replay/probe/placed_stage.h"

#include <algorithm>

#include "ptx/register_list.h"
#include "replay/probe/registers.h"

namespace d4r::replay::probe {
namespace {

// What is worked out once for all the stages of one function.
class StagePlacer {
public:
    StagePlacer(const ptx::Module& module, ptx::FunctionIndex index)
        : module_(module),
          index_(index),
          function_(module.functions[index]),
          types_(register_types(function_)),
          finder_(function_) {}

    PlacedStage place(const StageSpec& spec) {
        PlacedStage stage{{index_, ptx::find_place(module_, function_, spec.place), {}, spec.executions}};
        const ptx::Place place = stage.point.place;
        const ptx::Instruction& instruction =
            function_.instructions[std::min<std::size_t>(place.instruction, function_.instructions.size() - 1)];
        stage.form.name = spec.name;
        stage.form.line = instruction.line;
        stage.form.place = ptx::line_named(spec.place) && spec.place.find(' ') == std::string::npos
                               ? "line " + spec.place
                               : spec.place;
        for (const std::string& item :
             spec.registers.empty() ? std::vector{finder_.suitable_word(place)} : spec.registers) {
            add_item(item, spec.type, stage);
        }
        if (stage.point.registers.empty()) {
            fail("there are no such registers at line {}; name them", instruction.line);
        }
        add_matrix(spec, stage);
        return stage;
    }

private:
    void add_item(const std::string& item, std::optional<ValueType> type, PlacedStage& stage) {
        const std::size_t as = lower_case(item).find(" as ");
        if (as != std::string::npos) {
            type = parse_value_type(trimmed(item.substr(as + 4)));
        }
        for (const ptx::RegisterIndex index : finder_.find(trimmed(item.substr(0, as)), stage.point.place)) {
            const ptx::Register& each = function_.registers[index];
            const unsigned bits = layout_of(types_[index]).bits();
            if (type && layout_of(*type).bits() != bits) {
                fail("{} has {}, so it cannot be read as {}", each.name, counted(bits, "bit"), layout_of(*type).name);
            }
            stage.point.registers.push_back(index);
            stage.form.registers.push_back({std::string(each.name), type.value_or(types_[index])});
        }
    }

    void add_matrix(const StageSpec& spec, PlacedStage& stage) const {
        const MatrixSpec matrix = spec.matrix.value_or(MatrixSpec{});
        std::optional<MatrixForm> form = matrix.tile ? matrix.tile : matrix_form_of(function_, stage.point.registers);
        if (!form) {
            if (spec.matrix) {
                fail(R"(its registers are not whole operands of an mma, so its matrix needs "fragment" and "shape")");
            }
            return;
        }
        const std::size_t elements =
            stage.form.registers.size() * layout_of(stage.form.registers[0].type).elements * 32;
        const auto side_by_side = static_cast<std::uint32_t>(elements / std::max(form->tile_rows, 1U));
        form->columns = matrix.columns != 0 ? matrix.columns : matrix.tile ? side_by_side : form->columns;
        try {
            check_matrix_form(*form, stage.form.registers);
        } catch (const Error&) {
            if (spec.matrix) {
                throw;
            }
            return;
        }
        stage.form.matrix = form;
        stage.native_matrix = matrix.native ? MatrixForm{*matrix.native, 16, 16, form->columns} : form;
        check_matrix_form(*stage.native_matrix, stage.form.registers);
    }

    const ptx::Module& module_;
    ptx::FunctionIndex index_;
    const ptx::Function& function_;
    std::vector<ValueType> types_;
    ptx::RegisterFinder finder_;
};

// A line or a label may lie in a function that the kernel calls.
ptx::FunctionIndex function_with(const ptx::Module& module, const ptx::Function& kernel, const std::string& place) {
    const std::vector<ptx::FunctionIndex> reachable = ptx::reachable_functions(module, kernel);
    const std::optional<std::uint32_t> line = ptx::line_named(place);
    const std::vector<std::string> words = split_list(place, " :");
    for (const ptx::FunctionIndex index : reachable) {
        const ptx::Function& function = module.functions[index];
        const bool has_line = line && !function.instructions.empty() && *line >= function.line &&
                              *line <= function.instructions.back().line;
        const bool has_label = !words.empty() && std::ranges::any_of(function.labels, [&](const ptx::Label& label) {
            return label.name == words.back();
        });
        if (has_line || has_label) {
            return index;
        }
    }
    return reachable.front();
}

}  // namespace

std::vector<PlacedStage> place_stages(const ptx::Module& module, const ptx::Function& kernel,
                                      std::span<const StageSpec> stages) {
    std::map<ptx::FunctionIndex, StagePlacer> placers;
    std::vector<PlacedStage> placed;
    for (const StageSpec& stage : stages) {
        try {
            const ptx::FunctionIndex index = function_with(module, kernel, stage.place);
            placed.push_back(placers.try_emplace(index, module, index).first->second.place(stage));
        } catch (const Error& error) {
            fail("stage {} ({}): {}", stage.name, stage.place, error.what());
        }
    }
    return placed;
}

Dumps dump_stages(Prober& prober, std::span<const PlacedStage> stages, std::span<const Dimensions> blocks,
                  Dimensions block_shape, const Snapshots& states, std::uint64_t limit_bytes) {
    std::vector<ptx::ProbePoint> points;
    Dumps dumps;
    for (const PlacedStage& stage : stages) {
        points.push_back(stage.point);
        points.back().place = prober.kernel().place_as_run(stage.point.function, stage.point.place);
        dumps.stages.emplace_back(stage.form)->block_shape = block_shape;
    }
    ProbedRun run = prober.run(points, blocks, states, {.limit_bytes = limit_bytes});
    dumps.after = std::move(run.after);
    for (std::size_t block = 0; block < blocks.size(); ++block) {
        std::vector<std::map<std::uint32_t, StageSample>> samples(stages.size());
        for (std::uint32_t thread = 0; thread < block_shape.volume(); ++thread) {
            std::uint32_t step = 0;
            for (const Visit& visit : run.log.visits(block, thread)) {
                StageSample& sample = samples[visit.point][visit.execution];
                sample.block = blocks[block];
                sample.execution = visit.execution;
                // A thread that skips stages comes to the later ones in fewer steps.
                sample.step = std::max(sample.step, step++);
                sample.threads.push_back(thread);
                sample.words.insert(sample.words.end(), visit.words.begin(), visit.words.end());
            }
        }
        for (std::size_t stage = 0; stage < stages.size(); ++stage) {
            for (auto& [execution, sample] : samples[stage]) {
                dumps.stages[stage].value().samples.push_back(std::move(sample));
            }
        }
    }
    return dumps;
}

}  // namespace d4r::replay::probe
