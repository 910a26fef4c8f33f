// Applies a recipe to each kernel, settles what its callees are, and checks the module that results.
#include "ptx/splice/splice.h"

#include <algorithm>

#include "ptx/analysis/liveness.h"
#include "ptx/parser.h"
#include "ptx/splice/function_splice.h"
#include "ptx/splice/link.h"

namespace d4r::ptx::splice {
namespace {

void check_kernel(const Module& module, const Function& kernel, const Recipe& recipe) {
    for (const Expectation& expectation : recipe.expectations) {
        std::uint64_t count = kernel.argument_bytes;
        if (expectation.what != "argument_bytes") {
            count = instructions_of_kind(kernel, expectation.what).size();
        }
        check_count(expectation, count, "the kernel");
    }
    if (module.address_bits != 64) {
        fail("a module with 32-bit addresses cannot be spliced");
    }
}

std::string account_of(const Step& step, const Function& kernel, Outcome& outcome) {
    if (!std::holds_alternative<RewriteStep>(step.action)) {
        return outcome.account[&step];
    }
    const std::uint64_t count = outcome.rewritten[&step];
    if (step.expectations.empty() && count == 0) {
        fail("{}: it finds nothing to rewrite; \"expect\": {{\"count\": [0, null]}} allows that", step.name);
    }
    for (const Expectation& expectation : step.expectations) {
        try {
            check_count(expectation, count, "the kernel");
        } catch (const Error& error) {
            fail("{}: {}", step.name, error.what());
        }
    }
    return text("rewrote {} of {}", counted(count, "instruction"), kernel.name);
}

// The registers that a thread may read before it has written them.
std::vector<RegisterIndex> unwritten_registers(const Function& function) {
    const ControlFlow flow = build_control_flow(function);
    return compute_liveness(function, flow).live_in.front();
}

// Compilers leave some registers unwritten on paths that cannot be taken, so only new ones are faults.
void check_defined(const Function& written, const Function& spliced) {
    std::set<std::string_view> were_defined;
    for (const Register& each : written.registers) {
        were_defined.insert(each.name);
    }
    for (const RegisterIndex index : unwritten_registers(written)) {
        were_defined.erase(written.registers[index].name);
    }
    for (const RegisterIndex index : unwritten_registers(spliced)) {
        if (const std::string_view name = spliced.registers[index].name; were_defined.contains(name)) {
            fail("{}: {} may be read before it is written after the splice", written.name, name);
        }
    }
}

class ModuleSplicer {
public:
    ModuleSplicer(const Module& module, const Recipe& recipe) : module_(module), recipe_(recipe), linker_(module) {}

    Spliced run(std::span<const FunctionIndex> kernels) {
        for (const LinkedCode& code : recipe_.linked) {
            linker_.add(code);
        }
        for (const FunctionIndex index : kernels) {
            try {
                splice_kernel(module_.functions[index]);
            } catch (const Error& error) {
                fail("{}: {}", module_.functions[index].name, error.what());
            }
        }
        // Definitions go last, where they can name all that the module declares.
        std::string prototypes;
        std::string originals;
        const FunctionIndex first = first_spliced();
        for (const Callee& callee : spliced_.callees) {
            settle_callee(callee, module_.functions[first], prototypes, originals);
        }
        definitions_.at(first).insert(0, prototypes);
        spliced_.ptx =
            linker_.with_header(replace_functions(module_, definitions_)) + "\n" + linker_.added_text() + originals;
        check_result(kernels);
        return std::move(spliced_);
    }

private:
    void splice_kernel(const Function& written) {
        check_kernel(module_, written, recipe_);
        const ProbedKernel kernel(module_, written.name, recipe_.keeps_fusions);
        Outcome outcome;
        for (const auto& function : kernel.functions()) {
            if (std::optional<std::string> definition = splice_function(kernel, function.first, recipe_, outcome)) {
                definitions_[function.first] = std::move(*definition);
            }
        }
        for (const Step& step : recipe_.steps) {
            spliced_.account.push_back(account_of(step, written, outcome));
        }
        for (Callee& callee : outcome.callees) {
            add_callee(std::move(callee));
        }
    }

    void add_callee(Callee callee) {
        const auto [position, is_new] = callee_positions_.try_emplace(callee.name, spliced_.callees.size());
        if (is_new) {
            spliced_.callees.push_back(std::move(callee));
            return;
        }
        const Callee* const known = &spliced_.callees[position->second];
        const bool needs_original = recipe_.keeps_originals && !linker_.find(callee.name);
        const bool is_other_form = callee.is_instruction && callee.purpose != known->purpose;
        if (!known->has_signature_of(callee) || is_other_form ||
            (needs_original && !callee.is_instruction && callee.original_body != known->original_body)) {
            fail("{} would stand for two different things; put {} in its name, or give each a step of its own. {} {}",
                 callee.name, callee.is_instruction ? "{form}" : "{kernel}", known->purpose, callee.purpose);
        }
    }

    void settle_callee(const Callee& callee, const Function& first, std::string& prototypes, std::string& originals) {
        if (const std::optional<Linker::Definition> found = linker_.find(callee.name)) {
            callee.check_definition(*found->module, *found->function);
            if (found->module != &module_ || found->function->text.begin > first.text.begin) {
                const Function& function = *found->function;
                prototypes += text("{};\n", found->module->text_of({function.text.begin, function.body.begin}));
            }
        } else if (linker_.is_declared(callee.name)) {
            fail("the name {} is taken, and no linked file defines a function of it", callee.name);
        } else if (recipe_.keeps_originals) {
            if (!callee.why_no_original.empty()) {
                fail("the original code cannot become {}: {}; cut round its uses, or link a function of your own",
                     callee.name, callee.why_no_original);
            }
            prototypes += callee.ptx_header() + ";\n";
            originals += text("\n// {}\n{}\n{}\n", callee.purpose, callee.ptx_header(), callee.original_body);
        } else {
            prototypes += text(".extern {};\n", callee.ptx_header());
            spliced_.undefined.push_back(callee.name);
        }
    }

    // In the module's text, where the prototypes go.
    FunctionIndex first_spliced() const {
        const auto position = [this](const auto& definition) { return module_.functions[definition.first].text.begin; };
        return std::ranges::min_element(definitions_, {}, position)->first;
    }

    void check_result(std::span<const FunctionIndex> kernels) const {
        const Module result = parse_module(spliced_.ptx);
        for (const FunctionIndex index : kernels) {
            const Function& written = module_.functions[index];
            const Function& spliced = *result.find_kernel(written.name);
            if (const std::optional<Problem> problem = first_problem(result, spliced)) {
                fail("{}: line {} of the spliced PTX: {}", written.name, problem->line, problem->message);
            }
            check_defined(written, spliced);
        }
    }

    const Module& module_;
    const Recipe& recipe_;
    Linker linker_;
    std::map<FunctionIndex, std::string> definitions_;
    std::map<std::string, std::size_t> callee_positions_;  // in spliced_.callees
    Spliced spliced_;
};

}  // namespace

Spliced apply_recipe(const Module& module, std::span<const FunctionIndex> kernels, const Recipe& recipe) {
    return ModuleSplicer(module, recipe).run(kernels);
}

}  // namespace d4r::ptx::splice
