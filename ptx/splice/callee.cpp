// A function that a spliced kernel calls: its signature, in PTX and in C, and the statements that call it.
#include "ptx/splice/callee.h"

#include <algorithm>

namespace d4r::ptx::splice {
namespace {

std::string_view c_type_of(const Field& field) {
    switch (field.kind) {
        case Field::Kind::pointer: return "void*";
        case Field::Kind::constant_pointer: return "const void*";
        case Field::Kind::real: return field.bits == 64 ? "double" : "float";
        case Field::Kind::bits: break;
    }
    return field.bits == 64 ? "unsigned long long" : "unsigned";
}

// nvcc returns a structure as bytes, and anything else as a scalar.
std::string result_declaration(const Callee& callee, std::string_view name) {
    if (callee.results.size() == 1) {
        return text(".param .b{} {}", callee.results[0].bits, name);
    }
    const bool is_wide =
        std::any_of(callee.results.begin(), callee.results.end(), [](const Field& each) { return each.bits == 64; });
    return text(".param .align {} .b8 {}[{}]", is_wide ? 8 : 4, name, callee.result_offsets().back());
}

std::string commented(const std::string& code, const std::string& note) {
    constexpr std::size_t comment_column = 36;
    return note.empty() ? code + "\n" : text("{:<{}}  // {}\n", code, comment_column, note);
}

std::string results_in_c(const Callee& callee) {
    std::string lines;
    if (callee.shared_threads != 0) {
        lines = text("// It writes word W of thread T's results to ((unsigned*)results)[W * {} + T]:\n",
                     callee.shared_threads);
        unsigned word = 0;
        for (const Field& result : callee.results) {
            lines += text("//   {}{}: {}\n", word, result.bits == 64 ? text(" and {}", word + 1) : "", result.note);
            word += result.bits / 32;
        }
    } else if (callee.results.size() == 1) {
        lines = text("// It returns {}.\n", callee.results[0].note);
    } else if (!callee.results.empty()) {
        lines = text("struct {}_results {{\n", callee.name);
        for (const Field& result : callee.results) {
            lines += commented(text("    {} {};", c_type_of(result), result.name), result.note);
        }
        lines += "};\n";
    }
    return lines;
}

}  // namespace

Field field_for(Type type, std::string name, std::string note) {
    if (bits_of(type) > 64) {
        fail("{} has more than 64 bits, so it cannot cross a cut", note);
    }
    const bool is_real = type == Type::f32 || type == Type::f64;
    return {is_real ? Field::Kind::real : Field::Kind::bits, bits_of(type) == 64 ? 64U : 32U, std::move(name),
            std::move(note)};
}

std::string parameter_name(std::size_t index) {
    return text("d4r_parameter_{}", index);
}

bool Callee::has_signature_of(const Callee& other) const {
    const auto agree = [](const std::vector<Field>& left, const std::vector<Field>& right) {
        return std::equal(left.begin(), left.end(), right.begin(), right.end(),
                          [](const Field& one, const Field& another) { return one.bits == another.bits; });
    };
    return agree(parameters, other.parameters) && agree(results, other.results) &&
           shared_threads == other.shared_threads;
}

std::vector<std::uint32_t> Callee::result_offsets() const {
    std::vector<std::uint32_t> offsets;
    std::uint64_t end = 0;
    std::uint64_t alignment = 4;
    for (const Field& result : results) {
        alignment = std::max<std::uint64_t>(alignment, result.bits / 8);
        offsets.push_back(round_up(end, result.bits / 8));
        end = offsets.back() + result.bits / 8;
    }
    offsets.push_back(round_up(end, alignment));
    return offsets;
}

std::string Callee::ptx_header() const {
    std::string header = returns_value() ? text(".func ({}) {}(", result_declaration(*this, result_name), name)
                                         : text(".func {}(", name);
    for (std::size_t index = 0; index < parameters.size(); ++index) {
        header += text("{}\n\t.param .b{} {}", index == 0 ? "" : ",", parameters[index].bits, parameter_name(index));
    }
    return header + ")";
}

std::string Callee::c_declaration() const {
    const std::string returned = !returns_value()      ? "void"
                                 : results.size() == 1 ? std::string(c_type_of(results[0]))
                                                       : name + "_results";
    std::string lines = text("// {}\n{}extern \"C\" __device__ {} {}({}\n", purpose, results_in_c(*this), returned,
                             name, parameters.empty() ? ");" : "");
    for (const Field& parameter : parameters) {
        lines += commented(
            text("    {} {}{}", c_type_of(parameter), parameter.name, &parameter == &parameters.back() ? ");" : ","),
            parameter.note);
    }
    return lines;
}

void Callee::check_definition(const Module& module, const Function& definition) const {
    const auto reject = [this](const std::string& fault) {
        fail("{} {}; `d4r-ptx splice --header` writes the declaration that it must have", name, fault);
    };
    const auto variable_of = [&](const Operand& formal) {
        if (formal.kind != OperandKind::variable) {
            reject("takes or returns a .reg, where the kernel passes a .param");
        }
        return &module.variables[formal.index];
    };
    if (definition.is_kernel) {
        reject("is a kernel, not a device function");
    }
    if (definition.parameters.size() != parameters.size()) {
        reject(text("takes {}, and the kernel passes {}", counted(definition.parameters.size(), "parameter"),
                    parameters.size()));
    }
    for (std::size_t index = 0; index < parameters.size(); ++index) {
        const Variable* const formal = variable_of(definition.parameters[index]);
        if (formal->is_array || formal->size * 8 != parameters[index].bits) {
            reject(text("must take {} as parameter {} ({})", c_type_of(parameters[index]), index + 1,
                        parameters[index].note));
        }
    }
    const Variable* const returned = definition.results.empty() ? nullptr : variable_of(definition.results[0]);
    const std::uint64_t bytes = returned != nullptr ? returned->size : 0;
    if (const std::uint64_t wanted = returns_value() ? result_offsets().back() : 0; bytes != wanted) {
        reject(text("returns {}, and the kernel needs {}", counted(bytes, "byte"), wanted));
    }
    if (returned != nullptr && returned->is_array != (results.size() > 1)) {
        reject(results.size() > 1 ? "must return a structure" : "must return a scalar");
    }
}

std::string Statements::temporary(std::string_view type) {
    std::string name = names_.fresh("%splice");
    declarations_ += text("\t.reg .{} {};\n", type, name);
    return name;
}

std::string Statements::widened(const Spelt& value, unsigned bits) {
    if (value.bits == bits && !value.is_constant) {
        return value.text;
    }
    std::string wide = temporary(text("b{}", bits));
    if (value.is_constant) {
        add("mov.b{} {}, {}", bits, wide, value.text);
    } else if (value.bits == 1) {
        add("selp.u32 {}, 1, 0, {}", wide, value.text);
    } else if (value.bits == 16) {
        // A register declared .f16 is no operand for an integer cvt.
        add("mov.b32 {}, {{{}, 0}}", wide, value.text);
    } else {
        add("cvt.u{}.u{} {}, {}", bits, value.bits, wide, value.text);
    }
    return wide;
}

void Statements::assign(const Spelt& destination, const std::string& source, unsigned source_bits) {
    if (destination.bits == source_bits) {
        add("mov.b{} {}, {}", source_bits, destination.text, source);
    } else if (destination.bits == 1) {
        add("setp.ne.u32 {}, {}, 0", destination.text, source);
    } else if (destination.bits == 16) {
        add("mov.b32 {{{}, _}}, {}", destination.text, source);
    } else {
        add("cvt.u{}.u{} {}, {}", destination.bits, source_bits, destination.text, source);
    }
}

std::string Statements::thread_index() {
    std::string index = temporary("b32");
    const std::string size = temporary("b32");
    const std::string position = temporary("b32");
    add("mov.u32 {}, %tid.z", index);
    for (const char axis : {'y', 'x'}) {
        add("mov.u32 {}, %ntid.{}", size, axis);
        add("mov.u32 {}, %tid.{}", position, axis);
        add("mad.lo.u32 {0}, {0}, {1}, {2}", index, size, position);
    }
    return index;
}

std::vector<std::string> Statements::call(const Callee& callee, const std::vector<std::string>& arguments) {
    std::string list;
    for (std::size_t index = 0; index < arguments.size(); ++index) {
        const std::string parameter = fresh_name("argument");
        declarations_ += text("\t.param .b{} {};\n", callee.parameters[index].bits, parameter);
        add("st.param.b{} [{}], {}", callee.parameters[index].bits, parameter, arguments[index]);
        list += (index == 0 ? "" : ", ") + parameter;
    }
    if (!callee.returns_value()) {
        add("call {}, ({})", callee.name, list);
        return {};
    }
    const std::string returned = fresh_name("returned");
    declarations_ += text("\t{};\n", result_declaration(callee, returned));
    add("call ({}), {}, ({})", returned, callee.name, list);
    const std::vector<std::uint32_t> offsets = callee.result_offsets();
    std::vector<std::string> results;
    for (const Field& result : callee.results) {
        const std::uint32_t offset = offsets[results.size()];
        results.push_back(temporary(text("b{}", result.bits)));
        add("ld.param.b{} {}, [{}+{}]", result.bits, results.back(), returned, offset);
    }
    return results;
}

std::string c_header(const std::vector<Callee>& callees) {
    std::string header = "// The functions that the spliced PTX calls. Written by d4r-ptx splice.\n#pragma once\n";
    for (const Callee& callee : callees) {
        header += "\n" + callee.c_declaration();
    }
    return header;
}

}  // namespace d4r::ptx::splice
