// Steps never change the function itself, only the text that is printed around and in place of its instructions. So
// the indices that one step has found stay right for the others.
#include "ptx/splice/function_splice.h"

#include <algorithm>

#include "formats/words.h"
#include "ptx/register_list.h"
#include "ptx/splice/rounding.h"
#include "ptx/splice/slot_dump.h"
#include "ptx/storage.h"

namespace d4r::ptx::splice {
namespace {

bool is_fp8(Type type) {
    return type == Type::e4m3x2 || type == Type::e5m2x2;
}

class FunctionSplicer {
public:
    FunctionSplicer(const ProbedKernel& kernel, FunctionIndex index, const Recipe& recipe, Outcome& outcome)
        : kernel_(kernel),
          module_(kernel.module()),
          index_(index),
          written_(module_.functions[index]),
          function_(kernel.function(index)),
          recipe_(recipe),
          outcome_(outcome),
          printer_(module_, function_),
          removed_by_(function_.instructions.size()) {
        function_.storage.push_back(storage_);
    }

    std::optional<std::string> run() {
        const bool is_kernel = index_ == kernel_.kernel();
        if (is_kernel) {
            for_each_step<DumpStep>(&FunctionSplicer::find_dump);
        }
        if (recipe_.keeps_fusions) {
            settle_roundings();
        }
        if (is_kernel) {
            for_each_step<CutStep>(&FunctionSplicer::cut);
            for_each_step<DumpStep>(&FunctionSplicer::write_dump);
        }
        for_each_step<RewriteStep>(&FunctionSplicer::rewrite);
        for (auto& [index, code] : calls_) {
            insertions_.instead[index] = std::move(code);
        }
        if (!is_kernel && !is_rewritten_) {
            return std::nullopt;
        }
        return printer_.print(insertions_);
    }

private:
    struct Dump {
        Place place;
        std::vector<RegisterIndex> registers;
    };

    template <typename Action>
    void for_each_step(void (FunctionSplicer::*apply)(const Step&, const Action&)) {
        for (const Step& step : recipe_.steps) {
            try {
                if (const Action* const action = std::get_if<Action>(&step.action)) {
                    (this->*apply)(step, *action);
                }
            } catch (const Error& error) {
                fail("{}: {}", step.name, error.what());
            }
        }
    }

    // The instruction before which a place lies, in the function as it runs.
    std::uint32_t boundary(Place written) const {
        const Place place = kernel_.place_as_run(index_, written);
        return place.instruction + (place.after ? 1 : 0);
    }

    std::string callee_name(const Step& step) const {
        return words::replaced(step.callee, "{kernel}", module_.functions[kernel_.kernel()].name);
    }

    void find_dump(const Step& step, const DumpStep& action) {
        const Place place = find_place(module_, written_, action.where);
        Dump& dump = dumps_[&step];
        dump.place = kernel_.place_as_run(index_, place);
        RegisterFinder finder(written_);
        for (const std::string& word :
             action.registers.empty() ? std::vector{finder.suitable_word(place)} : action.registers) {
            const std::vector<RegisterIndex> found = finder.find(word, place);
            dump.registers.insert(dump.registers.end(), found.begin(), found.end());
        }
    }

    // A call ends a basic block and a dump stores a product, and either changes what ptxas fuses. So all that it would
    // have fused is written out, and the rest forbidden. The products that are then unread must not cross a cut.
    void settle_roundings() {
        std::vector<bool> is_read(function_.registers.size());
        for (const Instruction& instruction : function_.instructions) {
            for_each_read(instruction, [&](RegisterIndex reg) { is_read[reg] = true; });
        }
        for (const Operand& result : function_.results) {
            for_each_register(result, [&](const Operand& found) { is_read[found.index] = true; });
        }
        for (const auto& dump : dumps_) {
            for (const RegisterIndex reg : dump.second.registers) {
                is_read[reg] = true;
            }
        }
        for (std::uint32_t index = 0; index < function_.instructions.size(); ++index) {
            Instruction& instruction = function_.instructions[index];
            const std::optional<std::string> mnemonic = with_explicit_rounding(instruction);
            if (mnemonic && instruction.operands[0].is_register() && !is_read[instruction.operands[0].index]) {
                instruction.operands = {};
                instruction.guard = no_index;
                insertions_.instead[index] = "";
            } else if (mnemonic) {
                instruction.mnemonic = storage_->keep_name(*mnemonic);
            }
        }
    }

    // The function with each dump's registers as operands of the instruction beside it, for liveness.
    Function with_dumps_read(std::uint32_t begin, std::uint32_t end) const {
        Function function = function_;
        for (const auto& [step, dump] : dumps_) {
            const std::uint32_t reader = dump.place.instruction + (dump.place.after ? 1 : 0);
            if (reader < function.instructions.size() && (reader < begin || reader >= end)) {
                Instruction& instruction = function.instructions[reader];
                std::vector<Operand> operands(instruction.operands.begin(), instruction.operands.end());
                for (const RegisterIndex reg : dump.registers) {
                    operands.push_back(read_operand(reg, function.registers[reg].type));
                }
                instruction.operands = storage_->keep(operands);
            }
        }
        return function;
    }

    Cut find_cut(const CutStep& action, InstructionRange& range) const {
        range.end = static_cast<std::uint32_t>(written_.instructions.size());
        if (action.extent == CutStep::Extent::range) {
            const InstructionRange named = find_range(module_, written_, action.where);
            range = {outside_calls(written_, named.begin), outside_calls(written_, named.end)};
            if (range.begin == range.end) {
                fail("the cut runs through a call, and holds only its arguments or its results; take in the call");
            }
            const InstructionRange as_run{boundary({range.begin}), boundary({range.end})};
            return cut_range(module_, with_dumps_read(as_run.begin, as_run.end), as_run);
        }
        if (action.extent == CutStep::Extent::tail) {
            const Place place = find_place(module_, written_, action.where);
            range.begin = outside_calls(written_, place.instruction + (place.after ? 1 : 0));
        }
        if (range.begin >= range.end) {
            fail("no instruction is left to replace");
        }
        Cut found = cut_tail(module_, function_, boundary({range.begin}));
        if (action.extent == CutStep::Extent::body) {
            // In the order of their declarations, and whether the old body used them or not.
            for (const VariableIndex index : function_.variables) {
                if (module_.variables[index].space == Space::shared) {
                    found.variables.push_back(index);
                }
            }
            std::sort(found.variables.begin(), found.variables.end());
            found.variables.erase(std::unique(found.variables.begin(), found.variables.end()), found.variables.end());
        }
        return found;
    }

    void check_expectations(const Step& step, const Cut& found, InstructionRange range) const {
        for (const Expectation& expectation : step.expectations) {
            if (expectation.what == "inputs" || expectation.what == "results") {
                check_count(expectation, (expectation.what == "inputs" ? found.inputs : found.outputs).size(),
                            "the call");
                continue;
            }
            const std::vector<std::uint32_t> all = instructions_of_kind(written_, expectation.what);
            const auto is_inside = [range](std::uint32_t index) { return index >= range.begin && index < range.end; };
            check_count(expectation, std::count_if(all.begin(), all.end(), is_inside), "the replaced code");
        }
    }

    void cut(const Step& step, const CutStep& action) {
        InstructionRange range;
        Cut found = find_cut(action, range);
        check_expectations(step, found, range);
        const auto is_dropped = [this](std::uint32_t index) {
            return function_.instructions[index].operands.empty() && insertions_.instead.contains(index);
        };
        std::erase_if(found.moved, is_dropped);
        for (const std::uint32_t index : found.removed) {
            if (removed_by_[index] != nullptr) {
                fail("line {} is replaced by {} too", function_.instructions[index].line, removed_by_[index]->name);
            }
            removed_by_[index] = &step;
            insertions_.instead[index] = "";
        }
        CallSite site = call_for_cut(module_, function_, printer_, found, action, callee_name(step));
        const std::string lines = text("lines {} to {} of {}", written_.instructions[range.begin].line,
                                       written_.instructions[range.end - 1].line, written_.name);
        site.callee.purpose = text("Stands for {}.", lines);
        outcome_.account[&step] = text(
            "{} became a call to {} with {} and {}{}", lines, site.callee.name, counted(found.inputs.size(), "input"),
            counted(found.outputs.size(), "result"),
            found.kept.empty() ? "" : text("; kept {} that later code needs", counted(found.kept.size(), "statement")));
        insertions_.declarations += site.declarations;
        calls_[found.entry] = std::move(site.code);
        outcome_.callees.push_back(std::move(site.callee));
    }

    void write_dump(const Step& step, const DumpStep& action) {
        const Dump& dump = dumps_.at(&step);
        const std::uint32_t next = dump.place.instruction + (dump.place.after ? 1 : 0);
        if (next > 0 && next < removed_by_.size() && removed_by_[next] != nullptr && !calls_.contains(next)) {
            fail("its place is within the code that {} replaces", removed_by_[next]->name);
        }
        (dump.place.after ? insertions_.after : insertions_.before)[dump.place.instruction] +=
            slot_dump(module_, function_, printer_, action.slots, dump.registers);
        outcome_.account[&step] =
            text("{} dumps {} {} line {}", written_.name, counted(dump.registers.size(), "register"),
                 dump.place.after ? "after" : "before",
                 function_.instructions[std::min<std::size_t>(dump.place.instruction, removed_by_.size() - 1)].line);
    }

    std::vector<std::uint32_t> find_rewritten(const RewriteStep& action) const {
        if (action.kind == RewriteStep::Kind::rounding) {
            return find_rounding_idioms(function_);
        }
        const bool stores = action.kind == RewriteStep::Kind::surface_stores;
        std::vector<std::uint32_t> found =
            instructions_of_kind(function_, !action.only.empty() ? action.only : (stores ? "sust" : "cvt"));
        std::erase_if(found, [&](std::uint32_t index) {
            const Instruction& each = function_.instructions[index];
            return stores ? each.family != Family::surface || !each.mnemonic.starts_with("sust")
                          : each.opcode != Opcode::cvt || !(is_fp8(each.types[0]) || is_fp8(each.types[1]));
        });
        return found;
    }

    void rewrite(const Step& step, const RewriteStep& action) {
        for (const std::uint32_t index : find_rewritten(action)) {
            // An earlier step has taken it.
            if (insertions_.instead.contains(index)) {
                continue;
            }
            const Instruction& instruction = function_.instructions[index];
            if (action.kind == RewriteStep::Kind::rounding) {
                insertions_.instead[index] = sum_in_default_rounding(printer_, instruction);
            } else {
                const std::string form =
                    words::replaced(words::replaced(std::string(instruction.mnemonic), ".", "_"), "::", "_");
                CallSite site = call_for_instruction(module_, function_, printer_, instruction,
                                                     words::replaced(callee_name(step), "{form}", form));
                insertions_.instead[index] = std::move(site.code);
                outcome_.callees.push_back(std::move(site.callee));
            }
            ++outcome_.rewritten[&step];
            is_rewritten_ = true;
        }
    }

    const ProbedKernel& kernel_;
    const Module& module_;
    FunctionIndex index_;
    const Function& written_;
    Function function_;
    const Recipe& recipe_;
    Outcome& outcome_;
    std::shared_ptr<Storage> storage_ = std::make_shared<Storage>();
    FunctionPrinter printer_;
    Insertions insertions_;
    std::vector<const Step*> removed_by_;
    std::map<std::uint32_t, std::string> calls_;  // by the instruction that each cut starts at
    std::map<const Step*, Dump> dumps_;
    bool is_rewritten_ = false;
};

}  // namespace

std::optional<std::string> splice_function(const ProbedKernel& kernel, FunctionIndex index, const Recipe& recipe,
                                           Outcome& outcome) {
    return FunctionSplicer(kernel, index, recipe, outcome).run();
}

void check_count(const Expectation& expectation, std::uint64_t count, std::string_view holder) {
    const auto [least, most] = expectation.count;
    if (count < least || count > most) {
        fail("\"{}\" is expected to be {}, and {} has {}; the recipe was written for another kernel", expectation.what,
             least == most ? text("{}", least)
                           : (most == UINT64_MAX ? text("{} or more", least) : text("{} to {}", least, most)),
             holder, count);
    }
}

}  // namespace d4r::ptx::splice
