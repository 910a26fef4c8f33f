// Copies each callee into its caller.
#include "replay/translate/inlining.h"

#include <map>

#include "formats/error.h"
#include "ptx/analysis/approximations.h"
#include "ptx/analysis/fusion.h"
#include "ptx/storage.h"

namespace d4r::translate {
namespace {

using ptx::Instruction;
using ptx::Opcode;
using ptx::Operand;
using ptx::OperandKind;

class Inliner {
public:
    Inliner(const ptx::Module& module, bool optimises) : module_(module), optimises_(optimises) {}

    ptx::Function run(const ptx::Function& kernel) {
        const ptx::Function& prepared = prepare(kernel);
        const auto is_call = [](const Instruction& instruction) { return instruction.opcode == Opcode::call; };
        if (std::none_of(prepared.instructions.begin(), prepared.instructions.end(), is_call)) {
            return prepared;
        }
        result_ = prepared;
        result_.registers.clear();
        result_.instructions.clear();
        result_.labels.clear();
        result_.storage.push_back(storage_);
        copy_body(open_frame(prepared), ptx::no_index);
        for (Operand* const label : label_operands_) {
            label->value = result_.labels[label->index].instruction;
        }
        return std::move(result_);
    }

private:
    static constexpr std::size_t most_instructions = 2'000'000;
    static constexpr std::size_t most_parts = 10'000'000;
    static constexpr std::size_t deepest_call = 200;

    struct Frame {
        const ptx::Function& function;
        std::uint32_t first_register = 0;
        std::uint32_t first_label = 0;
        std::map<ptx::VariableIndex, ptx::VariableIndex> aliases;
    };

    const ptx::Function& prepare(const ptx::Function& function) {
        const auto [place, is_new] = prepared_.try_emplace(&function);
        if (is_new) {
            place->second =
                optimises_ ? ptx::fuse_multiply_adds(module_, ptx::expand_approximations(module_, function)) : function;
            result_.storage.insert(result_.storage.end(), place->second.storage.begin(), place->second.storage.end());
        }
        return place->second;
    }

    // A function of few instructions, or none, may still have many of these, and each call copies them.
    void count_parts(std::size_t count) {
        if (parts_ += count; parts_ > most_parts) {
            fail(
                "the kernel is too large for vulkan once its calls are written out: it has more than {} operands, "
                "registers and labels",
                most_parts);
        }
    }

    Frame open_frame(const ptx::Function& function) {
        count_parts(function.registers.size() + function.labels.size());
        Frame frame{function, static_cast<std::uint32_t>(result_.registers.size()),
                    static_cast<std::uint32_t>(result_.labels.size())};
        result_.registers.insert(result_.registers.end(), function.registers.begin(), function.registers.end());
        result_.labels.insert(result_.labels.end(), function.labels.begin(), function.labels.end());
        return frame;
    }

    std::span<Operand> moved(const Frame& frame, std::span<const Operand> operands) {
        count_parts(operands.size());
        const std::span<Operand> copies = storage_->keep(operands);
        for (Operand& operand : copies) {
            if (operand.is_register()) {
                operand.index += frame.first_register;
            } else if (operand.kind == OperandKind::label) {
                operand.index += frame.first_label;
                label_operands_.push_back(&operand);
            } else if (operand.kind == OperandKind::variable && frame.aliases.contains(operand.index)) {
                operand.index = frame.aliases.at(operand.index);
            } else if (!operand.elements.empty()) {
                operand.elements = moved(frame, operand.elements);
            }
        }
        return copies;
    }

    Instruction& add_like(const Instruction& model, std::string_view mnemonic, std::span<const Operand> operands) {
        Instruction& added = result_.instructions.emplace_back(model);
        static_cast<ptx::Mnemonic&>(added) = ptx::find_form(mnemonic).form;
        added.operands = operands;
        return added;
    }

    Instruction& add_branch(const Instruction& model, std::uint32_t label) {
        const std::span<Operand> target = storage_->keep({Operand{.kind = OperandKind::label, .index = label}});
        label_operands_.push_back(target.data());
        return add_like(model, "bra", target);
    }

    std::uint32_t add_label(std::string_view name, std::uint32_t line) {
        count_parts(1);
        result_.labels.push_back({name, 0, line});
        return result_.labels.size() - 1;
    }

    void copy_body(const Frame& frame, std::uint32_t return_label) {
        std::vector<std::uint32_t> places;
        for (Instruction instruction : frame.function.instructions) {
            places.push_back(result_.instructions.size());
            instruction.operands = moved(frame, instruction.operands);
            instruction.guard += instruction.is_guarded() ? frame.first_register : 0;
            if (instruction.opcode == Opcode::call) {
                copy_call(instruction);
            } else if (instruction.opcode == Opcode::ret && return_label != ptx::no_index) {
                add_branch(instruction, return_label);
            } else {
                result_.instructions.push_back(instruction);
            }
        }
        places.push_back(result_.instructions.size());
        for (std::size_t index = 0; index < frame.function.labels.size(); ++index) {
            result_.labels[frame.first_label + index].instruction = places[frame.function.labels[index].instruction];
        }
    }

    // One of the two is a register, or a vector of them.
    void pass(const Instruction& call, Operand to, Operand from, std::uint64_t offset = 0) {
        const bool is_load = from.kind == OperandKind::variable;
        const Operand& held = to.kind == OperandKind::variable ? from : to;
        for (std::size_t index = 0; index < held.elements.size(); ++index) {
            const auto part = [index](const Operand& whole) {
                return whole.elements.empty() ? whole : whole.elements[index];
            };
            pass(call, part(to), part(from), index * ptx::bits_of(held.elements[index].type) / 8);
        }
        if (!held.elements.empty() || to.kind == OperandKind::sink) {
            return;
        }
        const ptx::Type type =
            held.is_register() ? result_.registers[held.index].type : module_.variables[to.index].type;
        const std::string suffix = type == ptx::Type::pred ? "pred" : text("b{}", ptx::bits_of(type));
        to.type = from.type = type;
        to.written = to.is_register();
        from.written = false;
        const auto address = [&](const Operand& variable) {
            return Operand{.kind = OperandKind::address, .value = offset, .elements = storage_->keep({variable})};
        };
        if (to.kind == OperandKind::variable) {
            add_like(call, "st.param." + suffix, storage_->keep({address(to), from}));
        } else {
            add_like(call, (is_load ? "ld.param." : "mov.") + suffix,
                     storage_->keep({to, is_load ? address(from) : from}));
        }
    }

    void copy_call(Instruction call) {
        if (call.operands[1].kind != OperandKind::function) {
            fail("line {}: a call through a pointer is not supported on vulkan", call.line);
        }
        const ptx::Function& declared = module_.functions[call.operands[1].index];
        if (!declared.is_defined && declared.name == "__assertfail") {
            add_like(call, "trap", {});
            return;
        }
        if (!declared.is_defined && declared.name == "vprintf") {
            return;
        }
        if (!declared.is_defined) {
            fail("line {}: a call of {}, which its module does not define, is not supported on vulkan", call.line,
                 declared.name);
        }
        if (std::count(callers_.begin(), callers_.end(), &declared) != 0) {
            fail("line {}: the recursive call of {} is not supported on vulkan", call.line, declared.name);
        }
        if (result_.instructions.size() > most_instructions || callers_.size() > deepest_call) {
            fail("line {}: the kernel is too large for vulkan once its calls are written out", call.line);
        }
        const std::uint32_t after = add_label("after_call", call.line);
        if (call.is_guarded()) {
            add_branch(call, after).guard_negated = !call.guard_negated;
            call.guard = ptx::no_index;
        }
        callers_.push_back(&declared);
        copy_callee(call, prepare(declared));
        callers_.pop_back();
        result_.labels[after].instruction = result_.instructions.size();
    }

    void copy_callee(const Instruction& call, const ptx::Function& callee) {
        Frame frame = open_frame(callee);
        const auto connect = [&](std::span<const Operand> formals, std::span<const Operand> actuals, auto copy) {
            for (std::size_t index = 0; index < std::min(formals.size(), actuals.size()); ++index) {
                if (formals[index].kind == OperandKind::variable && actuals[index].kind == OperandKind::variable) {
                    frame.aliases[formals[index].index] = actuals[index].index;
                } else {
                    copy(moved(frame, formals.subspan(index, 1))[0], actuals[index]);
                }
            }
        };
        std::vector<std::pair<Operand, Operand>> results;
        connect(callee.parameters, call.operands[2].elements,
                [&](const Operand& formal, const Operand& actual) { pass(call, formal, actual); });
        connect(callee.results, call.operands[0].elements,
                [&](const Operand& formal, const Operand& actual) { results.emplace_back(actual, formal); });
        const std::uint32_t returned = add_label("returned", call.line);
        copy_body(frame, returned);
        result_.labels[returned].instruction = result_.instructions.size();
        for (const auto& [actual, formal] : results) {
            pass(call, actual, formal);
        }
    }

    const ptx::Module& module_;
    bool optimises_;
    std::map<const ptx::Function*, ptx::Function> prepared_;
    std::shared_ptr<ptx::Storage> storage_ = std::make_shared<ptx::Storage>();
    ptx::Function result_;
    std::vector<Operand*> label_operands_;
    std::vector<const ptx::Function*> callers_;
    std::size_t parts_ = 0;
};

}  // namespace

ptx::Function inline_calls(const ptx::Module& module, const ptx::Function& kernel, bool optimises) {
    return Inliner(module, optimises).run(kernel);
}

}  // namespace d4r::translate
