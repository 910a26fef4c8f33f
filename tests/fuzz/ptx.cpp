// PTX text: outlined, parsed, analysed, printed and parsed again.
#include "formats/module/outline.h"
#include "ptx/analysis/alignment.h"
#include "ptx/analysis/approximations.h"
#include "ptx/analysis/fusion.h"
#include "ptx/analysis/liveness.h"
#include "ptx/analysis/provenance.h"
#include "ptx/analysis/statistics.h"
#include "ptx/analysis/uncertainty.h"
#include "ptx/parser.h"
#include "ptx/printer.h"
#include "tests/fuzz/mutation.h"
#include "tests/fuzz/seeds.h"

namespace d4r::fuzz {
namespace {

void analyse(const ptx::Module& module, const ptx::Function& function) {
    if (function.is_kernel) {
        ptx::measure_kernel(module, function);
    }
    if (first_problem(module, function)) {
        return;
    }
    if (function.is_kernel) {
        ptx::trace_arguments(module, function);
    }
    const ptx::ControlFlow flow = build_control_flow(function);
    immediate_post_dominators(flow);
    ptx::find_uncertainty(function);
    const ptx::Function fused = fuse_multiply_adds(module, expand_approximations(module, function));
    ptx::FunctionPrinter(module, fused).print();
    ptx::align(module, function, module, fused);
}

void check_printing(const ptx::Module& module) {
    const std::string printed = print_module(module);
    ptx::Module again;
    try {
        again = ptx::parse_module(printed);
    } catch (const Error& error) {
        require(false, text("printed PTX parses: {}\n{}", error.what(), printed));
    }
    require(again.functions.size() == module.functions.size(), "printed PTX has the same functions");
    for (std::size_t index = 0; index < module.functions.size(); ++index) {
        const ptx::Function& before = module.functions[index];
        const ptx::Function& after = again.functions[index];
        if (before.problems.empty() && !after.problems.empty()) {
            require(false, text("a printed function is sound: line {}: {}\n{}", after.problems[0].line,
                                after.problems[0].message, printed));
        }
        require(!before.problems.empty() || after.instructions.size() == before.instructions.size(),
                "a printed function has the same instructions");
    }
}

void run_ptx(std::string_view input) {
    attempt([&] { outline_ptx(input); });
    const ptx::Module module = ptx::parse_module(input);
    for (const ptx::Function& function : module.functions) {
        if (function.is_defined) {
            attempt([&] { analyse(module, function); });
        }
    }
    check_printing(module);
}

Inputs ptx_seeds() {
    constexpr std::size_t most_bytes = 8192;
    Inputs seeds = files_under("tests", ".ptx", most_bytes);
    for (const char* folder : {"tests/ptx", "tests/replay/cpu", "tests/formats/module"}) {
        for (const std::string& literal : literals_under(folder)) {
            if (literal.find(".version") != std::string::npos) {
                seeds.push_back(literal);
            } else if (literal.find(';') != std::string::npos) {
                const bool is_outer = literal.find(".func") != std::string::npos || literal.starts_with(".global");
                seeds.push_back(
                    text(".version 8.7 .target sm_89 .address_size 64\n{}\n"
                         ".entry k(.param .u64 p0, .param .u64 p1) {{\n.reg .pred %p<10>; .reg .b16 %h<10>;"
                         " .reg .b32 %r<10>; .reg .b64 %d<10>, %rd<10>; .reg .f32 %f<10>;\n{}\n}}\n",
                         is_outer ? literal : "", is_outer ? "ret;" : literal));
            }
        }
    }
    return seeds;
}

Inputs ptx_vocabulary() {
    return files_under("ptx", ".def", SIZE_MAX);
}

}  // namespace

const Target ptx_target{"ptx", run_ptx, ptx_seeds, mutate_text, ptx_vocabulary};

}  // namespace d4r::fuzz
