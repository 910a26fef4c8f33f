// What every subcommand of d4r-ptx reads: a file with PTX in it, and a choice of its kernels.
#include "commands/ptx_input.h"

#include <algorithm>
#include <charconv>

#include "formats/module/outline.h"
#include "formats/names.h"
#include "formats/output/terminal.h"
#include "formats/overwriting.h"
#include "ptx/parser.h"

namespace d4r {
namespace {

std::string some_of(const std::vector<std::string>& kernels) {
    constexpr std::size_t most_named = 8;
    std::string names;
    for (std::size_t index = 0; index < std::min(kernels.size(), most_named); ++index) {
        names += (index == 0 ? "" : ", ") + short_name(kernels[index], 40);
    }
    return kernels.size() > most_named ? text("{} and {} more", names, kernels.size() - most_named) : names;
}

}  // namespace

void PtxInput::declare(Command& command) {
    const auto take_target = [this](const std::string& word) {
        const std::string_view digits = std::string_view(word).substr(word.find('_') + 1);
        if (std::from_chars(digits.data(), digits.data() + digits.size(), compute_capability_).ec != std::errc()) {
            fail("--target {}: expected a target such as sm_89", word);
        }
    };
    command.positional("FILE", path_, "PTX, an archive, a fatbin, a cubin, a program, a shared library or a DLL");
    command.option("--kernel", "REGEX", pattern_, "The kernel of this name, or else those whose name contains a match");
    command.option("--target", "SM", take_target,
                   "Where a fatbin has PTX for several targets, take this device's (default: sm_89; in an archive, the "
                   "recorded one)");
}

std::string PtxInput::where(const inspect::PtxSource& source) const {
    return source.origin.empty() ? path_ : text("{} ({})", path_, source.origin);
}

std::vector<InputModule> PtxInput::load() const {
    protect_input(path_, "the input");
    inspect::PtxSources sources = inspect::ptx_sources_of(path_, false, compute_capability_);
    require_ptx(path_, sources);
    is_archive_ = sources.is_archive;
    const auto in_context = [this](const inspect::PtxSource& source, const auto& work) {
        try {
            work();
        } catch (const Error& error) {
            fail("{}: {}", where(source), error.what());
        }
    };

    // A library has hundreds of modules, so only their outlines are read until one is chosen.
    std::vector<std::string> names;
    std::vector<ModuleOutline> outlines;
    for (const inspect::PtxSource& source : sources.modules) {
        in_context(source, [&] { outlines.push_back(outline_ptx(source.text)); });
        for (const auto& kernel : outlines.back().kernels) {
            names.push_back(kernel.first);
        }
    }
    const bool is_whole_name = std::find(names.begin(), names.end(), pattern_) != names.end();
    const KernelPattern pattern =
        pattern_.empty() || is_whole_name ? KernelPattern() : KernelPattern(pattern_, "--kernel");
    const auto is_chosen = [&](const std::string& name) {
        return is_whole_name ? name == pattern_ : pattern.matches(name);
    };

    std::vector<InputModule> modules;
    for (std::size_t index = 0; index < sources.modules.size(); ++index) {
        inspect::PtxSource& source = sources.modules[index];
        if (std::none_of(outlines[index].kernels.begin(), outlines[index].kernels.end(),
                         [&](const auto& kernel) { return is_chosen(kernel.first); }) ||
            std::any_of(modules.begin(), modules.end(),
                        [&](const InputModule& earlier) { return earlier.source.text == source.text; })) {
            continue;
        }
        InputModule& added = modules.emplace_back(InputModule{std::move(source)});
        in_context(added.source, [&] { added.module = ptx::parse_module(added.source.text); });
        for (ptx::FunctionIndex function = 0; function < added.module.functions.size(); ++function) {
            const ptx::Function& candidate = added.module.functions[function];
            if (candidate.is_kernel && candidate.is_defined && is_chosen(std::string(candidate.name))) {
                added.kernels.push_back(function);
            }
        }
        if (added.kernels.empty()) {
            modules.pop_back();
        }
    }
    if (modules.empty()) {
        fail(
            "{}: {}", path_,
            names.empty() ? "its PTX has no kernel" : text("--kernel {} matches none of {}", pattern_, some_of(names)));
    }
    return modules;
}

void require_ptx(const std::string& path, const inspect::PtxSources& sources) {
    if (!sources.modules.empty()) {
        for (const std::string& damage : sources.damage) {
            print(stderr, text("d4r-ptx: {}: {}\n", printable(path), printable(damage)));
        }
    } else if (!sources.damage.empty()) {
        fail("{}: {}", path, sources.damage.front());
    } else if (sources.without_ptx != 0) {
        fail("{}: it has {} of machine code, and no PTX", path, counted(sources.without_ptx, "module"));
    } else {
        fail("{}: found no PTX (text that starts with .version and .target), fatbin or cubin in it", path);
    }
}

}  // namespace d4r
