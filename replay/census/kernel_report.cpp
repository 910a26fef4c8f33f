// A kernel's statistics, for people and as JSON.
#include "replay/census/kernel_report.h"

#include <algorithm>

#include "formats/names.h"
#include "formats/output/terminal.h"
#include "formats/output/wording.h"
#include "ptx/analysis/provenance.h"
#include "replay/cpu/executor.h"
#include "replay/translate/translate.h"

namespace d4r::replay {
namespace {

template <typename Attempt>
std::string obstacle_to(const Attempt& attempt) {
    try {
        attempt();
    } catch (const Error& error) {
        return error.what();
    }
    return {};
}

// "1 to 48": how a stage or a recipe names the phase's products.
std::pair<std::size_t, std::size_t> products_of(const KernelCensus& census, const ptx::MatrixPhase& phase) {
    std::size_t before = 0;
    for (const ptx::MatrixPhase* earlier = census.statistics.phases.data(); earlier != &phase; ++earlier) {
        before += earlier->size();
    }
    return {before + 1, before + phase.size()};
}

ExecutedCounts::Pair executed_in(const ExecutedCounts& counts, std::optional<ptx::Family> family) {
    ExecutedCounts::Pair sum;
    for (const auto& [each, pair] : counts.by_family) {
        if (!family || each == family) {
            sum = {sum.warps + pair.warps, sum.threads + pair.threads};
        }
    }
    return sum;
}

// Pointers and handles, as far as the PTX proves them.
std::vector<std::pair<std::uint32_t, std::string_view>> argument_roles(const KernelCensus& census) {
    std::vector<std::pair<std::uint32_t, std::string_view>> roles;
    if (!ptx::first_problem(*census.module, *census.kernel)) {
        for (const ptx::ArgumentUse& use : ptx::trace_arguments(*census.module, *census.kernel).uses) {
            if (use.address || use.texture || use.surface) {
                roles.emplace_back(use.offset, use.address ? "pointer" : (use.texture ? "texture" : "surface"));
            }
        }
    }
    return roles;
}

// A shader is made for its images and its block, so this tries one with plain 2D images.
void try_translation(const KernelCensus& census) {
    translate::Request request{.kernel = std::string(census.kernel->name),
                               .block = census.kernel->required_block.value_or(Dimensions{32, 1, 1}),
                               .has_recorded_addresses = true};
    for (const auto& [offset, role] : argument_roles(census)) {
        if (role == "pointer") {
            request.pointers.push_back(offset);
            continue;
        }
        // Texels of four bytes are the only ones that take raw stores of every size.
        request.images.push_back({offset,
                                  {.kind = role == "texture" ? ObjectKind::texture : ObjectKind::surface,
                                   .shape = {.texel = {ChannelFormat::float32, 1}, .width = 1, .height = 1}}});
    }
    translate::translate(*census.module, request);
}

std::string mix_table(const KernelCensus& census) {
    using enum Table::Align;
    const bool has_run = census.executed && census.executed->launches != 0;
    std::vector<Table::Column> columns{{"  class"}, {"written", right}, {"share", right}};
    if (has_run) {
        columns.insert(columns.end(), {{"executed by warps", right}, {"by threads", right}, {"share", right}});
    }
    Table table(columns);
    const auto share = [](std::uint64_t part, std::uint64_t whole) {
        return text("{:.1f}%",
                    100.0 * static_cast<double>(part) / static_cast<double>(std::max<std::uint64_t>(whole, 1)));
    };
    const auto add_row = [&](std::string_view name, std::uint64_t count, std::optional<ptx::Family> family) {
        std::vector<std::string> cells{text("  {}", name), text("{}", count),
                                       share(count, census.statistics.instructions)};
        if (has_run) {
            const ExecutedCounts::Pair pair = executed_in(*census.executed, family);
            cells.insert(cells.end(), {text("{}", pair.warps), text("{}", pair.threads),
                                       share(pair.warps, executed_in(*census.executed, {}).warps)});
        }
        table.add_row(cells);
    };
    std::vector<std::pair<ptx::Family, std::uint64_t>> mix(census.statistics.by_family.begin(),
                                                           census.statistics.by_family.end());
    std::stable_sort(mix.begin(), mix.end(),
                     [](const auto& one, const auto& other) { return one.second > other.second; });
    for (const auto& [family, count] : mix) {
        add_row(family == ptx::Family::invalid ? "unsupported" : ptx::name_of(family), count, family);
    }
    add_row("all", census.statistics.instructions, {});
    return table.render();
}

}  // namespace

std::vector<KernelCensus> take_census(const ptx::Module& module, std::span<const ptx::FunctionIndex> kernels) {
    std::optional<cpu::Program> program;
    const std::string unloadable = obstacle_to([&] { program.emplace(std::vector{std::string(module.source)}); });
    std::vector<KernelCensus> all;
    for (const ptx::FunctionIndex index : kernels) {
        const ptx::Function& kernel = module.functions[index];
        KernelCensus& census =
            all.emplace_back(KernelCensus{&module, &kernel, {}, ptx::measure_kernel(module, kernel)});
        census.backends = {{"cpu", program ? obstacle_to([&] { program->prepare(kernel.name); }) : unloadable},
                           {"cuda", {}},
                           {"vulkan", obstacle_to([&] { try_translation(census); })},
                           {"hip", "it needs a kernel of your own, or a splice with a build command"}};
    }
    return all;
}

std::string census_text(const KernelCensus& census) {
    const ptx::KernelStatistics& statistics = census.statistics;
    const ptx::Function& kernel = *census.kernel;
    std::string lines = text("{} ({}{}{}, line {})\n", printable(demangled(std::string(kernel.name))), census.origin,
                             census.origin.empty() ? "" : ", ", printable(census.module->target), kernel.line);
    const auto add = [&lines](std::string_view heading, const std::string& value) {
        lines += text("  {:<12}{}\n", heading, value);
    };

    std::string parameters =
        text("{} in {}", counted(kernel.argument_bytes, "byte"), counted(kernel.parameters.size(), "parameter"));
    const auto roles = argument_roles(census);
    for (const std::string_view role : {"pointer", "texture", "surface"}) {
        std::string offsets;
        for (const auto& [offset, each] : roles) {
            offsets += each == role ? text("{}{}", offsets.empty() ? "" : ", ", offset) : "";
        }
        parameters += offsets.empty()
                          ? ""
                          : text("; {}{} at {}", role, offsets.find(',') != std::string::npos ? "s" : "", offsets);
    }
    add("arguments", parameters);
    std::string registers;
    for (const auto& [type, counts] : statistics.registers) {
        registers +=
            text("{}.{} {} ({})", registers.empty() ? "" : ", ", ptx::name_of(type), counts.named, counts.peak_live);
    }
    if (!registers.empty()) {
        add("registers", registers + ": virtual (most live at once)");
        add("", text("at most {} live, at line {}", counted(statistics.peak_live_words, "32-bit word"),
                     statistics.peak_line));
    }
    add("memory", text("{} shared{}, {} local", counted(statistics.shared_bytes, "byte"),
                       statistics.has_dynamic_shared ? " and dynamic" : "", statistics.local_bytes));
    add("barriers", text("{} of the block, {} of the warp", statistics.block_barriers, statistics.warp_barriers));
    for (const ptx::MatrixPhase& phase : statistics.phases) {
        const auto [first, last] = products_of(census, phase);
        const ptx::Instruction& product = kernel.instructions[phase.front()];
        add(first == 1 ? "mma phases" : "",
            text("{} {} to {}, lines {} to {}: {}", ptx::name_of(product.opcode), first, last, product.line,
                 kernel.instructions[phase.back()].line, product.mnemonic));
    }
    for (const BackendFitness& each : census.backends) {
        add(&each == census.backends.data() ? "back ends" : "",
            text("{}: {}", each.backend, each.obstacle.empty() ? "yes" : "no; " + printable(each.obstacle)));
    }
    if (const std::optional<ExecutedCounts>& executed = census.executed; executed && executed->launches != 0) {
        add("executed",
            text("in {}, the first with a grid of {} and a block of {}",
                 counted(executed->launches, "launch", "launches"), dimensions_text(executed->first_shape.grid),
                 dimensions_text(executed->first_shape.block)));
    }
    if (census.executed && !census.executed->obstacle.empty()) {
        add("not counted", printable(census.executed->obstacle));
    }
    return lines + mix_table(census);
}

Json census_json(const KernelCensus& census) {
    const ptx::KernelStatistics& statistics = census.statistics;
    const ptx::Function& kernel = *census.kernel;
    Json classes = Json::object();
    Json executed_classes = Json::object();
    const auto pair_json = [](ExecutedCounts::Pair pair) {
        return Json::object({{"warps", pair.warps}, {"threads", pair.threads}});
    };
    for (const auto& [family, count] : statistics.by_family) {
        classes.set(family == ptx::Family::invalid ? "unsupported" : ptx::name_of(family), count);
        if (census.executed && family != ptx::Family::invalid) {
            executed_classes.set(ptx::name_of(family), pair_json(executed_in(*census.executed, family)));
        }
    }
    Json mnemonics = Json::object();
    for (const auto& [mnemonic, count] : statistics.by_mnemonic) {
        mnemonics.set(mnemonic, count);
    }
    Json registers = Json::object();
    for (const auto& [type, counts] : statistics.registers) {
        registers.set(ptx::name_of(type), Json::object({{"virtual", counts.named}, {"peak_live", counts.peak_live}}));
    }
    const auto text_or_null = [](const std::string& words) { return words.empty() ? Json() : Json(words); };
    Json backends = Json::object();
    for (const BackendFitness& each : census.backends) {
        backends.set(each.backend,
                     Json::object({{"runs", each.obstacle.empty()}, {"reason", text_or_null(each.obstacle)}}));
    }
    const auto parameter_json = [&](const ptx::Operand& parameter) {
        const ptx::Variable& variable = census.module->variables[parameter.index];
        return Json::object({{"name", variable.name},
                             {"type", ptx::name_of(variable.type)},
                             {"offset", variable.argument_offset},
                             {"size", variable.size}});
    };
    const auto role_json = [](const auto& role) {
        return Json::object({{"offset", role.first}, {"kind", role.second}});
    };
    const auto phase_json = [&](const ptx::MatrixPhase& phase) {
        const auto [first, last] = products_of(census, phase);
        return Json::object({{"first", first},
                             {"last", last},
                             {"first_line", kernel.instructions[phase.front()].line},
                             {"last_line", kernel.instructions[phase.back()].line},
                             {"mnemonic", kernel.instructions[phase.front()].mnemonic}});
    };
    Json executed;
    if (census.executed) {
        executed = Json::object({{"launches", census.executed->launches},
                                 {"instructions", pair_json(executed_in(*census.executed, {}))},
                                 {"classes", executed_classes},
                                 {"not_counted", text_or_null(census.executed->obstacle)}});
    }
    return Json::object(
        {{"kernel", kernel.name},
         {"origin", text_or_null(census.origin)},
         {"target", census.module->target},
         {"line", kernel.line},
         {"argument_bytes", kernel.argument_bytes},
         {"parameters", Json::array_of(kernel.parameters, parameter_json)},
         {"sites", Json::array_of(argument_roles(census), role_json)},
         {"instructions", statistics.instructions},
         {"classes", classes},
         {"mnemonics", mnemonics},
         {"registers", registers},
         {"peak_live_words", statistics.peak_live_words},
         {"peak_line", statistics.peak_line},
         {"shared_bytes", statistics.shared_bytes},
         {"dynamic_shared", statistics.has_dynamic_shared},
         {"local_bytes", statistics.local_bytes},
         {"barriers", Json::object({{"block", statistics.block_barriers}, {"warp", statistics.warp_barriers}})},
         {"mma_phases", Json::array_of(statistics.phases, phase_json)},
         {"backends", backends},
         {"executed", executed}});
}

}  // namespace d4r::replay
