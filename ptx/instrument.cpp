// Each thread keeps a cursor into a log of its own, so probes need no atomics, no barriers and no branches.
#include "ptx/instrument.h"

#include <algorithm>
#include <set>

#include "ptx/analysis/approximations.h"
#include "ptx/analysis/fusion.h"
#include "ptx/analysis/liveness.h"
#include "ptx/printer.h"

namespace d4r::ptx {
namespace {

class Instrumenter {
public:
    Instrumenter(const ProbedKernel& kernel, FunctionIndex index)
        : kernel_(kernel), function_(kernel.function(index)), printer_(kernel.module(), function_) {}

    std::string print(std::span<const ProbePoint> points, std::span<const std::uint32_t> own) {
        make_roundings_explicit();
        if (own.empty()) {
            return printer_.print(insertions_);
        }
        declare_state();
        hand_over_cursor(true);
        for (const std::uint32_t index : own) {
            add_point(index, points[index]);
        }
        hand_over_cursor(false);
        // Declarations come before the first label, which may be that of a loop.
        insertions_.declarations += find_log() + counters_ + clear_unwritten(points, own);
        return printer_.print(insertions_);
    }

private:
    std::string declare(std::string_view type, std::string_view wanted) {
        std::string name = printer_.names().fresh(wanted);
        insertions_.declarations += text("\t.reg .{} {};\n", type, name);
        return name;
    }

    void declare_state() {
        chosen_ = declare("pred", "%probe_chosen");
        visits_ = declare("pred", "%probe_visits");
        fits_ = declare("pred", "%probe_fits");
        log_ = declare("b64", "%probe_log");
        cursor_ = declare("b64", "%probe_cursor");
        end_ = declare("b64", "%probe_end");
        wide_ = declare("b64", "%probe_wide");
        low_ = declare("b32", "%probe_low");
        high_ = declare("b32", "%probe_high");
        word_ = declare("b32", "%probe_word");
    }

    void make_roundings_explicit() {
        for (std::uint32_t index = 0; index < function_.instructions.size(); ++index) {
            Instruction instruction = function_.instructions[index];
            if (const std::optional<std::string> mnemonic = with_explicit_rounding(instruction)) {
                instruction.mnemonic = *mnemonic;
                insertions_.instead[index] = text("\t{}\n", printer_.instruction(instruction));
            }
        }
    }

    // word = x + size.x * (y + size.y * z)
    std::string flatten(std::string_view position, std::string_view size) const {
        return text(
            "\tmov.u32 {0}, %{3}.z;\n\tmov.u32 {1}, %{4}.y;\n\tmov.u32 {2}, %{3}.y;\n\tmad.lo.u32 {0}, {0}, {1}, {2};\n"
            "\tmov.u32 {1}, %{4}.x;\n\tmov.u32 {2}, %{3}.x;\n\tmad.lo.u32 {0}, {0}, {1}, {2};\n",
            word_, low_, high_, position, size);
    }

    std::string find_log() const {
        std::string code = text("\tmov.u64 {}, {};\n", log_, probe_variable) + flatten("ctaid", "nctaid");
        code += text(
            "\tld.global.u32 {0}, [{1}];\n"
            "\tsetp.lt.u32 {2}, {3}, {0};\n"
            "\tselp.u32 {3}, {3}, 0, {2};\n"
            "\tmad.wide.u32 {4}, {3}, 4, {1};\n"
            "\tld.global.u32 {3}, [{4}+{5}];\n"
            "\tsetp.ne.and.u32 {2}, {3}, 0, {2};\n"
            "\tsub.u32 {3}, {3}, 1;\n"
            "\tmov.u32 {0}, %ntid.x;\n\tmul.lo.u32 {3}, {3}, {0};\n"
            "\tmov.u32 {0}, %ntid.y;\n\tmul.lo.u32 {3}, {3}, {0};\n"
            "\tmov.u32 {0}, %ntid.z;\n\tmul.wide.u32 {4}, {3}, {0};\n",
            low_, log_, chosen_, word_, wide_, probe_table_offset * 4);
        code += flatten("tid", "ntid");
        code += text(
            "\tcvt.u32.u64 {0}, {4};\n"
            "\tadd.u32 {3}, {3}, {0};\n"
            "\tld.global.u32 {0}, [{2}+4];\n"
            "\tld.global.u32 {1}, [{2}+8];\n"
            "\tmad.lo.u32 {3}, {3}, {0}, {1};\n"
            "\tmad.wide.u32 {2}, {3}, 4, {2};\n"
            "\tmad.wide.u32 {5}, {0}, 4, {2};\n",
            low_, high_, log_, word_, wide_, end_);
        return code + load_cursor();
    }

    std::string load_cursor() const {
        return text(
            "\tmov.u32 {0}, 0;\n\t@{1} ld.global.u32 {0}, [{2}];\n\tadd.u32 {0}, {0}, 1;\n"
            "\tmad.wide.u32 {3}, {0}, 4, {2};\n",
            word_, chosen_, log_, cursor_);
    }

    std::string store_cursor() const {
        return text(
            "\tsub.u64 {0}, {1}, {2};\n\tshr.u64 {0}, {0}, 2;\n\tmin.u64 {0}, {0}, 0x7fffffff;\n"
            "\tcvt.u32.u64 {3}, {0};\n\tsub.u32 {3}, {3}, 1;\n\t@{4} st.global.u32 [{2}], {3};\n",
            wide_, cursor_, log_, word_, chosen_);
    }

    // The cursor lives in memory across calls and returns: it is stored after the points before them, and loaded
    // before the points after them.
    void hand_over_cursor(bool loads) {
        const auto count = static_cast<std::uint32_t>(function_.instructions.size());
        for (std::uint32_t index = 0; index < count; ++index) {
            const Opcode opcode = function_.instructions[index].opcode;
            if (loads && opcode == Opcode::call) {
                insertions_.after[index] += load_cursor();
            } else if (!loads && (opcode == Opcode::call || opcode == Opcode::ret || opcode == Opcode::exit)) {
                insertions_.before[index] += store_cursor();
            }
        }
        if (!loads) {
            insertions_.before[count] += store_cursor();
        }
    }

    // A register that some path has not written would show whatever each back end had left in it, and so would all
    // that is computed from it. Triton's reductions do that in the lanes whose results they drop.
    std::string clear_unwritten(std::span<const ProbePoint> points, std::span<const std::uint32_t> own) const {
        const std::vector<RegisterIndex> live =
            compute_liveness(function_, build_control_flow(function_)).live_in.at(0);
        std::set<RegisterIndex> probed(live.begin(), live.end());
        for (const std::uint32_t index : own) {
            const ProbePoint& point = points[index];
            std::set<RegisterIndex> unwritten(point.registers.begin(), point.registers.end());
            if (point.place.after &&
                (point.under_guard || !function_.instructions[point.place.instruction].is_guarded())) {
                for_each_write(function_.instructions[point.place.instruction],
                               [&](RegisterIndex written) { unwritten.erase(written); });
            }
            probed.merge(unwritten);
        }
        std::string code;
        for (const RegisterIndex index : probed) {
            const unsigned bits = bits_of(function_.registers[index].type);
            const std::string& name = printer_.names().of_register(index);
            if (!printer_.names().is_formal(index) && bits <= 64) {
                code += bits == 1   ? text("\tmov.pred {}, 0;\n", name)
                        : bits == 8 ? text("\tcvt.u8.u32 {}, 0;\n", name)
                                    : text("\tmov.b{} {}, 0;\n", bits, name);
            }
        }
        return code;
    }

    std::string store_word(const std::string& at, std::uint32_t& offset, std::string_view value) const {
        return text("\t@{} st.global.b32 [{}+{}], {};\n", fits_, at, 4 * offset++, value);
    }

    std::string store_register(const std::string& at, std::uint32_t& offset, RegisterIndex index) const {
        const std::string& name = printer_.names().of_register(index);
        switch (bits_of(function_.registers[index].type)) {
            case 1: return text("\tselp.u32 {}, 1, 0, {};\n", word_, name) + store_word(at, offset, word_);
            case 8: return text("\tcvt.u32.u8 {}, {};\n", word_, name) + store_word(at, offset, word_);
            case 16: return text("\tmov.b32 {}, {{{}, 0}};\n", word_, name) + store_word(at, offset, word_);
            case 32: return store_word(at, offset, name);
            default: break;
        }
        const std::string low = store_word(at, offset, low_);
        return text("\tmov.b64 {{{}, {}}}, {};\n", low_, high_, name) + low + store_word(at, offset, high_);
    }

    void add_point(std::uint32_t index, const ProbePoint& point) {
        std::string& code = (point.place.after ? insertions_.after : insertions_.before)[point.place.instruction];
        std::string visits = chosen_;
        if (point.under_guard && function_.instructions.at(point.place.instruction).is_guarded()) {
            // The instruction may overwrite its own guard.
            const Instruction& instruction = function_.instructions[point.place.instruction];
            visits = declare("pred", "%probe_guard");
            insertions_.before[point.place.instruction] +=
                text("\t{}.pred {}, {};\n\tand.pred {}, {}, {};\n", instruction.guard_negated ? "not" : "mov", visits,
                     printer_.names().of_register(instruction.guard), visits, visits, chosen_);
        }
        const bool counts = has_execution_word(kernel_, point);
        const std::uint32_t bytes = 4 * ((counts ? 2 : 1) + value_words(kernel_, point));
        std::string count;
        std::string at = cursor_;
        std::string advances = visits;
        if (counts) {
            count = declare("b32", "%probe_count");
            counters_ += text("\tmov.u32 {}, 0;\n", count);
            code += text("\t@{0} add.u32 {1}, {1}, 1;\n", visits, count);
            advances = visits_;
        }
        if (counts && point.executions.only_final) {
            // Later visits overwrite the first one's record.
            at = declare("b64", "%probe_record");
            counters_ += text("\tmov.u64 {}, 0;\n", at);
            code += text("\tsetp.eq.and.u32 {0}, {1}, 1, {2};\n\t@{0} mov.u64 {3}, {4};\n", visits_, count, visits, at,
                         cursor_);
        } else if (counts) {
            code += text("\tsetp.ge.and.u32 {0}, {1}, {3}, {2};\n\tsetp.le.and.u32 {0}, {1}, {4}, {0};\n", visits_,
                         count, visits, point.executions.first, point.executions.last);
            visits = visits_;
        }
        code += text("\tadd.u64 {0}, {1}, {2};\n\tsetp.le.and.u64 {3}, {0}, {4}, {5};\n", wide_, at, bytes, fits_, end_,
                     visits);
        std::uint32_t offset = 0;
        code += store_word(at, offset, std::to_string(index));
        code += counts ? store_word(at, offset, count) : "";
        for (const RegisterIndex each : point.registers) {
            code += store_register(at, offset, each);
        }
        // No thread of an unchosen block stores, so its cursor may run on.
        code += advances == chosen_ ? text("\tmov.u64 {}, {};\n", cursor_, wide_)
                                    : text("\t@{} mov.u64 {}, {};\n", advances, cursor_, wide_);
    }

    const ProbedKernel& kernel_;
    const Function& function_;
    FunctionPrinter printer_;
    Insertions insertions_;
    std::string counters_;
    std::string chosen_;  // whether the thread's block has logs
    std::string visits_;
    std::string fits_;
    std::string log_;
    std::string cursor_;
    std::string end_;
    std::string wide_;
    std::string low_;
    std::string high_;
    std::string word_;
};

}  // namespace

std::optional<std::string> with_explicit_rounding(const Instruction& instruction) {
    const bool may_fuse =
        instruction.opcode == Opcode::mul || instruction.opcode == Opcode::add || instruction.opcode == Opcode::sub;
    if (!may_fuse || !is_float(instruction.type()) || instruction.rounding() != Modifier::none) {
        return std::nullopt;
    }
    const std::string_view opcode = name_of(instruction.opcode);
    return text("{}.rn{}", opcode, instruction.mnemonic.substr(opcode.size()));
}

ProbedKernel::ProbedKernel(const Module& module, std::string_view kernel, bool fused) : module_(module) {
    const Function* found = module_.find_kernel(kernel);
    if (found == nullptr) {
        fail("the module has no kernel named {}", kernel);
    }
    if (const std::optional<Problem> problem = first_problem(module_, *found)) {
        fail("line {}: {}", problem->line, problem->message);
    }
    kernel_ = static_cast<FunctionIndex>(found - module_.functions.data());
    for (const FunctionIndex index : reachable_functions(module_, *found)) {
        if (const Function& written = module_.functions[index]; written.is_defined) {
            functions_.emplace(index,
                               fused ? fuse_multiply_adds(module_, expand_approximations(module_, written)) : written);
        }
    }
}

// What a pass makes of an instruction carries that instruction's text, and stays in its place.
Place ProbedKernel::place_as_run(FunctionIndex index, Place written) const {
    const std::vector<Instruction>& original = module_.functions.at(index).instructions;
    const std::vector<Instruction>& rewritten = function(index).instructions;
    const std::uint32_t position =
        written.instruction < original.size() ? original[written.instruction].text.begin : UINT32_MAX;
    const auto end = std::partition_point(rewritten.begin(), rewritten.end(), [&](const Instruction& each) {
        return written.after ? each.text.begin <= position : each.text.begin < position;
    });
    return {static_cast<std::uint32_t>(end - rewritten.begin()) - (written.after ? 1 : 0), written.after};
}

// A register cannot count visits from one call to the next.
bool has_execution_word(const ProbedKernel& kernel, const ProbePoint& point) {
    return !point.executions.is_all() && point.function == kernel.kernel();
}

std::uint32_t value_words(const ProbedKernel& kernel, const ProbePoint& point) {
    std::uint32_t words = 0;
    for (const RegisterIndex index : point.registers) {
        const Register& each = kernel.function(point.function).registers.at(index);
        if (bits_of(each.type) > 64) {
            fail("{} has more than 64 bits, so it cannot be probed", each.name);
        }
        words += bits_of(each.type) > 32 ? 2 : 1;
    }
    return words;
}

std::string instrument(const ProbedKernel& kernel, std::span<const ProbePoint> points, std::uint64_t variable_words) {
    const Module& module = kernel.module();
    if (module.address_bits != 64 || std::any_of(module.variables.begin(), module.variables.end(),
                                                 [](const Variable& each) { return each.name == probe_variable; })) {
        fail("a module with 32-bit addresses, or with a variable named {}, cannot be probed", probe_variable);
    }
    std::map<FunctionIndex, std::vector<std::uint32_t>> by_function;
    for (std::uint32_t index = 0; index < points.size(); ++index) {
        by_function[points[index].function].push_back(index);
    }
    std::map<FunctionIndex, std::string> definitions;
    FunctionIndex first_in_text = kernel.kernel();
    for (const auto& [index, function] : kernel.functions()) {
        definitions[index] = Instrumenter(kernel, index).print(points, by_function[index]);
        first_in_text = function.text.begin < module.functions[first_in_text].text.begin ? index : first_in_text;
    }
    definitions[first_in_text].insert(
        0, text(".visible .global .align 16 .b32 {}[{}];\n", probe_variable, variable_words));
    return replace_functions(module, definitions);
}

}  // namespace d4r::ptx
