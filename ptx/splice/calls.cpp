// Both sides of each call are written here, so that they cannot disagree.
#include "ptx/splice/calls.h"

#include <algorithm>

#include "ptx/splice/excerpt.h"

namespace d4r::ptx::splice {
namespace {

constexpr std::uint64_t most_static_shared_bytes = 48 * 1024;

Spelt spelt_register(const Function& function, const LocalNames& names, RegisterIndex index) {
    return {names.of_register(index), bits_of(function.registers[index].type)};
}

std::string load_parameter(Statements& statements, const Callee& callee, std::size_t index) {
    std::string loaded = statements.temporary(text("b{}", callee.parameters[index].bits));
    statements.add("ld.param.b{} {}, [{}]", callee.parameters[index].bits, loaded, parameter_name(index));
    return loaded;
}

void return_by_value(Statements& statements, const Callee& callee, const std::vector<Spelt>& values) {
    std::vector<std::string> wide;
    for (const Field& result : callee.results) {
        wide.push_back(statements.widened(values[wide.size()], result.bits));
    }
    const std::vector<std::uint32_t> offsets = callee.result_offsets();
    for (std::size_t index = 0; index < wide.size(); ++index) {
        statements.add("st.param.b{} [{}+{}], {}", callee.results[index].bits, result_name, offsets[index],
                       wide[index]);
    }
}

// The address of this thread's first result word.
std::string own_words(Statements& statements, const std::string& results) {
    std::string address = statements.temporary("b64");
    statements.add("mad.wide.u32 {}, {}, 4, {}", address, statements.thread_index(), results);
    return address;
}

void return_in_shared_memory(Statements& statements, const Callee& callee, const std::vector<Spelt>& values) {
    const std::string address = own_words(statements, load_parameter(statements, callee, callee.parameters.size() - 1));
    std::uint32_t word = 0;
    for (std::size_t index = 0; index < values.size(); ++index) {
        std::vector<std::string> words{statements.widened(values[index], callee.results[index].bits)};
        if (callee.results[index].bits == 64) {
            const std::string whole = words[0];
            words = {statements.temporary("b32"), statements.temporary("b32")};
            statements.add("mov.b64 {{{}, {}}}, {}", words[0], words[1], whole);
        }
        for (const std::string& each : words) {
            statements.add("st.b32 [{}+{}], {}", address, 4 * callee.shared_threads * word++, each);
        }
    }
}

class CutCall {
public:
    CutCall(const Module& module, const Function& kernel, FunctionPrinter& printer, const Cut& cut, const CutStep& step)
        : module_(module), kernel_(kernel), printer_(printer), cut_(cut), step_(step), statements_(printer.names()) {}

    CallSite write(std::string callee_name) {
        site_.callee.name = std::move(callee_name);
        pass_arguments_and_variables();
        for (const Crossing& input : cut_.inputs) {
            const std::size_t number = &input - cut_.inputs.data();
            pass(field_for(input.type, text("in{}", number), describe(input, "first read")),
                 spelt_register(kernel_, printer_.names(), input.reg));
        }
        for (const Crossing& output : cut_.outputs) {
            if (step_.results == ResultRoute::none) {
                fail(
                    "{} would be undefined after the splice: line {} writes it, later code reads it, and \"results\" "
                    "is \"none\"",
                    kernel_.registers[output.reg].name, kernel_.instructions[output.instruction].line);
            }
            site_.callee.results.push_back(
                field_for(output.type, text("out{}", site_.callee.results.size()), describe(output, "last written")));
        }
        const bool is_shared = step_.results == ResultRoute::shared && !cut_.outputs.empty();
        const std::vector<std::string> results =
            is_shared ? call_with_shared_results() : statements_.call(site_.callee, arguments_);
        // These read registers as they were before the range, so the results wait.
        for (const std::uint32_t index : cut_.kept) {
            statements_.add_text(text("\t{}\n", printer_.instruction(kernel_.instructions[index])));
        }
        for (std::size_t index = 0; index < results.size(); ++index) {
            statements_.assign(spelt_register(kernel_, printer_.names(), cut_.outputs[index].reg), results[index],
                               site_.callee.results[index].bits);
        }
        site_.code = statements_.scope() + (cut_.exit ? "" : "\tret;\n");
        keep_original(Excerpt(module_, kernel_, cut_));
        return std::move(site_);
    }

private:
    std::string describe(const Crossing& crossing, std::string_view access) const {
        const Instruction& instruction = kernel_.instructions[crossing.instruction];
        return text("{} (.{}), {} by {} on line {}", kernel_.registers[crossing.reg].name, name_of(crossing.type),
                    access, name_of(instruction.opcode), instruction.line);
    }

    void pass(Field field, const Spelt& value) {
        arguments_.push_back(statements_.widened(value, field.bits));
        site_.callee.parameters.push_back(std::move(field));
    }

    void pass_address(Space space, std::string_view variable, std::string name, std::string note) {
        const std::string address = statements_.temporary("b64");
        statements_.add("mov.u64 {}, {}", address, variable);
        statements_.add("cvta.{1}.u64 {0}, {0}", address, name_of(space));
        const bool is_constant = space == Space::param || space == Space::constant;
        pass({is_constant ? Field::Kind::constant_pointer : Field::Kind::pointer, 64, std::move(name), std::move(note)},
             {address, 64});
    }

    void pass_arguments_and_variables() {
        // References to images have no address, and no bytes among the arguments.
        const auto first = std::ranges::find_if(kernel_.parameters, [this](const Operand& parameter) {
            return !is_opaque(module_.variables[parameter.index].type);
        });
        if (first != kernel_.parameters.end()) {
            pass_address(Space::param, module_.variables[first->index].name, "arguments",
                         text("the kernel's {} of arguments", counted(kernel_.argument_bytes, "byte")));
        }
        first_variable_position_ = arguments_.size();
        for (const VariableIndex index : cut_.variables) {
            const Variable& variable = module_.variables[index];
            variable_positions_[index] = arguments_.size();
            pass_address(
                variable.space, printer_.names().of_variable(index),
                text("{}{}", variable.space == Space::constant ? "constant" : name_of(variable.space),
                     arguments_.size() - first_variable_position_),
                text("{}, {}", variable.name, variable.size == 0 ? "dynamic" : counted(variable.size, "byte")));
        }
    }

    std::uint32_t threads_in_block() const {
        const std::optional<Dimensions> declared =
            kernel_.required_block ? kernel_.required_block : kernel_.maximum_block;
        if (step_.threads == 0 && !declared) {
            fail("{} declares no block size, so results in shared memory need \"threads\"", kernel_.name);
        }
        return step_.threads != 0 ? step_.threads
                                  : static_cast<std::uint32_t>(std::min<std::uint64_t>(declared->volume(), 1024));
    }

    std::vector<std::string> call_with_shared_results() {
        Callee& callee = site_.callee;
        callee.shared_threads = threads_in_block();
        std::uint64_t words = 0;
        for (const Field& result : callee.results) {
            words += result.bits / 32;
        }
        const std::uint64_t bytes = 4 * words * callee.shared_threads;
        if (bytes > most_static_shared_bytes) {
            fail("{} for each of {} need {} bytes of shared memory, and a kernel may declare {}; return them by value",
                 counted(words, "result word"), counted(callee.shared_threads, "thread"), bytes,
                 most_static_shared_bytes);
        }
        const std::string variable = statements_.fresh_name("d4r_results");
        site_.declarations = text("\t.shared .align 16 .b8 {}[{}];\n", variable, bytes);
        pass_address(Space::shared, variable, "results", "in shared memory");
        const std::string is_outside = statements_.temporary("pred");
        statements_.add("setp.ge.u32 {}, {}, {}", is_outside, statements_.thread_index(), callee.shared_threads);
        statements_.add("@{} trap", is_outside);

        std::string barrier = "bar.sync 0";
        if (!step_.is_block_barrier) {
            const std::string lanes = statements_.temporary("b32");
            statements_.add("activemask.b32 {}", lanes);
            barrier = "bar.warp.sync " + lanes;
        }
        statements_.call(callee, arguments_);
        statements_.add("{}", barrier);
        const std::string address = own_words(statements_, arguments_.back());
        std::uint32_t word = 0;
        const auto load_word = [&] {
            std::string loaded = statements_.temporary("b32");
            statements_.add("ld.b32 {}, [{}+{}]", loaded, address, 4 * callee.shared_threads * word++);
            return loaded;
        };
        std::vector<std::string> results;
        for (const Field& result : callee.results) {
            const std::string low = load_word();
            results.push_back(result.bits == 64 ? statements_.temporary("b64") : low);
            if (result.bits == 64) {
                const std::string high = load_word();
                statements_.add("mov.b64 {}, {{{}, {}}}", results.back(), low, high);
            }
        }
        // In a loop, the next call must not write what another thread has yet to read.
        statements_.add("{}", barrier);
        return results;
    }

    void set_address(Statements& prologue, const Excerpt::Address& address, const Spelt& destination) const {
        const Variable& variable = module_.variables[address.variable];
        const std::size_t position = variable.is_kernel_parameter ? 0 : variable_positions_.at(address.variable);
        const std::string pointer = load_parameter(prologue, site_.callee, position);
        if (!address.is_generic) {
            prologue.add("cvta.to.{1}.u64 {0}, {0}", pointer, name_of(variable.space));
        }
        if (const std::int64_t offset = address.offset + variable.argument_offset; offset != 0) {
            prologue.add("add.s64 {0}, {0}, {1}", pointer, offset);
        }
        prologue.assign(destination, pointer, 64);
    }

    void keep_original(const Excerpt& excerpt) {
        for (const Excerpt::Address& address : excerpt.addresses()) {
            // Such a parameter is not among the arguments that the function is given.
            if (const Variable& variable = module_.variables[address.variable]; is_opaque(variable.type)) {
                site_.callee.why_no_original = text("only {} itself can name its .{} parameter {} (line {})",
                                                    kernel_.name, name_of(variable.type), variable.name, variable.line);
                return;
            }
        }
        site_.callee.original_body = original_body(excerpt);
    }

    std::string original_body(const Excerpt& excerpt) const {
        const Callee& callee = site_.callee;
        Function function = excerpt.function();
        function.results.clear();
        function.body.begin = function.text.begin;
        FunctionPrinter printer(module_, function);
        const auto spelt = [&](RegisterIndex index) { return spelt_register(function, printer.names(), index); };

        Statements prologue(printer.names());
        for (const Excerpt::Address& address : excerpt.addresses()) {
            set_address(prologue, address, spelt(address.reg));
        }
        std::size_t position = first_variable_position_ + cut_.variables.size();
        for (const Crossing& input : cut_.inputs) {
            prologue.assign(spelt(excerpt.copy_of(input.reg)), load_parameter(prologue, callee, position),
                            callee.parameters[position].bits);
            ++position;
        }
        if (excerpt.entry() != 0) {
            prologue.add("bra {}", printer.names().of_label(excerpt.entry_label()));
        }

        Statements epilogue(printer.names());
        std::vector<Spelt> values;
        for (const Crossing& output : cut_.outputs) {
            values.push_back(spelt(excerpt.copy_of(output.reg)));
        }
        (callee.shared_threads != 0 ? return_in_shared_memory : return_by_value)(epilogue, callee, values);
        epilogue.add("ret");
        // The prologue comes before the first label, which may be that of a loop.
        return printer.print({.declarations = prologue.declarations() + epilogue.declarations() + prologue.code(),
                              .before = {{static_cast<std::uint32_t>(function.instructions.size()), epilogue.code()}}});
    }

    const Module& module_;
    const Function& kernel_;
    FunctionPrinter& printer_;
    const Cut& cut_;
    const CutStep& step_;
    Statements statements_;
    CallSite site_;
    std::vector<std::string> arguments_;
    std::map<VariableIndex, std::size_t> variable_positions_;  // among the arguments
    std::size_t first_variable_position_ = 0;
};

// Copies an operand, with each register or constant in it replaced by what `replace` makes of it.
template <typename Replace>
Operand with_scalars(const Operand& operand, Storage& storage, Replace&& replace) {
    if (operand.elements.empty()) {
        return operand.kind == OperandKind::sink ? operand : replace(operand);
    }
    std::vector<Operand> elements;
    for (const Operand& element : operand.elements) {
        elements.push_back(with_scalars(element, storage, replace));
    }
    Operand copy = operand;
    copy.elements = storage.keep(elements);
    return copy;
}

}  // namespace

CallSite call_for_cut(const Module& module, const Function& kernel, FunctionPrinter& printer, const Cut& cut,
                      const CutStep& step, std::string callee_name) {
    return CutCall(module, kernel, printer, cut, step).write(std::move(callee_name));
}

CallSite call_for_instruction(const Module& module, const Function& function, FunctionPrinter& printer,
                              const Instruction& instruction, std::string callee_name) {
    CallSite site{{.name = std::move(callee_name),
                   .purpose = text("Stands for {}.", instruction.mnemonic),
                   .is_instruction = true}};
    Callee& callee = site.callee;
    Statements statements(printer.names());
    std::vector<std::string> arguments;
    std::vector<Spelt> destinations;

    // The callee's original is the instruction alone, with a register for each operand.
    Storage storage;
    Function alone;
    std::vector<Operand> operands;
    for (const Operand& operand : instruction.operands) {
        operands.push_back(with_scalars(operand, storage, [&](const Operand& scalar) {
            if (!scalar.is_register() && !scalar.is_immediate()) {
                fail("line {}: {} names a variable, which a call cannot stand for", instruction.line,
                     instruction.mnemonic);
            }
            std::vector<Field>& fields = scalar.written ? callee.results : callee.parameters;
            fields.push_back(field_for(scalar.type, text("{}{}", scalar.written ? "out" : "in", fields.size()),
                                       text("operand {} (.{})", operands.size() + 1, name_of(scalar.type))));
            const Spelt value = scalar.is_register() ? spelt_register(function, printer.names(), scalar.index)
                                                     : Spelt{printer.operand(scalar), 0, true};
            if (scalar.written) {
                destinations.push_back(value);
            } else {
                arguments.push_back(statements.widened(value, fields.back().bits));
            }
            const unsigned bits = std::max(bits_of(scalar.type), 16U);
            alone.registers.push_back({storage.keep_name("%" + fields.back().name), type_named(text("b{}", bits))});
            Operand named = read_operand(static_cast<RegisterIndex>(alone.registers.size() - 1), scalar.type);
            named.written = scalar.written;
            return named;
        }));
    }
    const std::vector<std::string> results = statements.call(callee, arguments);
    for (std::size_t index = 0; index < results.size(); ++index) {
        statements.assign(destinations[index], results[index], callee.results[index].bits);
    }
    site.code = statements.scope();
    if (instruction.is_guarded()) {
        // The stores and loads that pass values to a call cannot have a guard.
        site.code = text("\t@{0}{1} bra {2};\n{3}{2}:\n", instruction.guard_negated ? "" : "!",
                         printer.names().of_register(instruction.guard), printer.names().fresh("$skip"), site.code);
    }

    Instruction& copy = alone.instructions.emplace_back(instruction);
    copy.guard = no_index;
    copy.operands = storage.keep(operands);
    FunctionPrinter callee_printer(module, alone);
    Statements prologue(callee_printer.names());
    std::vector<Spelt> values;
    std::size_t position = 0;
    for (const Operand& operand : operands) {
        for_each_register(operand, [&](const Operand& found) {
            const Spelt named = spelt_register(alone, callee_printer.names(), found.index);
            if (found.written) {
                values.push_back(named);
            } else {
                prologue.assign(named, load_parameter(prologue, callee, position), callee.parameters[position].bits);
                ++position;
            }
        });
    }
    Statements epilogue(callee_printer.names());
    return_by_value(epilogue, callee, values);
    epilogue.add("ret");
    callee.original_body = callee_printer.print({.declarations = prologue.declarations() + epilogue.declarations(),
                                                 .before = {{0, prologue.code()}, {1, epilogue.code()}}});
    return site;
}

}  // namespace d4r::ptx::splice
