// One case for every arithmetic form in the instruction table, with register and with immediate operands.
#include <algorithm>
#include <map>
#include <set>

#include "ptx/instruction_table.h"
#include "tests/hardware/families/arithmetic_inputs.h"

namespace d4r::hardware::arithmetic_family {
namespace {

using ptx::Form;
using ptx::Modifier;
using ptx::Opcode;

// One way to write a form.
struct Variant {
    explicit Variant(const Form& chosen) : form(&chosen) {
        for (const ptx::OperandForm& operand : chosen.operands) {
            operands.push_back({.type = operand.type, .name = std::string(1, "dabcef"[operands.size()])});
        }
    }

    struct Operand {
        Type type = Type::none;  // of its register
        std::string name;
        std::string prefix;
        std::string suffix;
        std::string literal;  // in place of the register
    };

    const Form* form;
    std::vector<Operand> operands;
    bool second_predicate = false;

    std::string statement(std::string_view sigil) const {
        std::string result = form->text;
        for (const Operand& operand : operands) {
            const bool first = &operand == &operands.front();
            result +=
                text("{}{}{}{}", first ? " " : ", ", operand.prefix,
                     operand.literal.empty() ? text("{}{}", sigil, operand.name) : operand.literal, operand.suffix);
            result += first && second_predicate ? text("|{}q", sigil) : "";
        }
        return result;
    }
};

std::string load_text(const std::string& name, Type type) {
    if (type == Type::pred) {
        return text(".reg .pred %r{0};\n.reg .b32 %t{0};\nld.global.u8 %t{0}, [%{0}];\nsetp.ne.u32 %r{0}, %t{0}, 0;\n",
                    name);
    }
    return text(".reg .b{1} %r{0};\nld.global.b{1} %r{0}, [%{0}];\n", name, 8 * stored_bytes(type));
}

std::string declaration_text(const std::string& name, Type type) {
    return type == Type::pred ? text(".reg .pred %r{};\n", name)
                              : text(".reg .b{} %r{};\n", 8 * stored_bytes(type), name);
}

std::string store_text(const std::string& name, Type type) {
    if (type == Type::pred) {
        return text(".reg .b32 %t{0};\nselp.u32 %t{0}, 1, 0, %r{0};\nst.global.u8 [%{0}], %t{0};\n", name);
    }
    return text("st.global.b{1} [%{0}], %r{0};\n", name, 8 * stored_bytes(type));
}

class Generator {
public:
    Generator(Cases& cases, std::uint32_t items, Draw draw = draw_item)
        : cases_(cases), items_(items * cases.scale()), draw_(draw) {}

    void add(const Variant& variant, std::string_view remark = {}) {
        const Form& form = *variant.form;
        const std::string name = variant.statement("") + std::string(remark);
        if (!names_.insert(name).second) {
            return;
        }
        std::vector<std::pair<std::string, Type>> sources;
        for (const Variant::Operand& operand : std::span(variant.operands).subspan(1)) {
            if (operand.literal.empty() && (sources.empty() || sources.back().first != operand.name)) {
                sources.emplace_back(operand.name, operand.type);
            }
        }
        std::vector<std::pair<std::string, Type>> results{{"d", variant.operands[0].type}};
        std::string statements = variant.statement("%r") + ";\n";
        if (variant.second_predicate) {
            results.emplace_back("q", Type::pred);
        }
        if (form.opcode == Opcode::addc || form.opcode == Opcode::subc || form.opcode == Opcode::madc) {
            sources.emplace_back("carry", Type::pred);
            statements = "add.cc.u32 %tcarry, %tcarry, 0xffffffff;\n" + statements;
        }
        if (form.has(Modifier::cc)) {
            results.emplace_back("carried", Type::u32);
            statements += "addc.u32 %rcarried, 0, 0;\n";
        }
        add_case(name, sources, results, statements);
    }

private:
    using Registers = std::vector<std::pair<std::string, Type>>;

    void add_case(const std::string& name, const Registers& sources, const Registers& results,
                  const std::string& statements) {
        Case& added = cases_.add(name, items_);
        const std::vector<Data>& columns = columns_for(sources);
        std::string before;
        std::string after;
        for (std::size_t index = 0; index < sources.size(); ++index) {
            const auto& [source, type] = sources[index];
            added.arguments.push_back(input(source, columns[index], stored_bytes(type)));
            before += load_text(source, type);
        }
        for (const auto& [result, type] : results) {
            added.arguments.push_back(output(result, std::uint64_t{items_} * stored_bytes(type), stored_bytes(type)));
            before += declaration_text(result, type);
            after += store_text(result, type);
        }
        added.body = item_prologue(added) + before + statements + after;
    }

    const std::vector<Data>& columns_for(const Registers& sources) {
        std::vector<Type> types;
        std::string signature;
        for (const auto& source : sources) {
            types.push_back(source.second);
            signature += text(".{}", ptx::name_of(source.second));
        }
        std::vector<Data>& columns = columns_[signature];
        if (columns.empty() && !types.empty()) {
            columns = draw_operands(cases_.random(signature), draw_, types, items_);
        }
        return columns;
    }

    Cases& cases_;
    std::uint32_t items_;
    Draw draw_;
    std::set<std::string> names_;
    std::map<std::string, std::vector<Data>> columns_;
};

std::vector<Form> forms_of(ptx::Family family) {
    std::vector<Form> forms;
    for (const Opcode opcode : ptx::all_opcodes()) {
        // The opcodes between these have thousands of forms, and no arithmetic.
        if (opcode <= Opcode::cvt_pack || opcode >= Opcode::vadd) {
            std::vector<Form> legal = ptx::legal_forms(opcode);
            std::copy_if(legal.begin(), legal.end(), std::back_inserter(forms),
                         [&](const Form& form) { return form.family == family; });
        }
    }
    return forms;
}

void add_plain(Generator& generator, Random random, const Form& form) {
    Variant variant(form);
    while (form.operands[variant.operands.size() - 1].optional) {
        variant.operands.pop_back();
    }
    if (form.opcode == Opcode::lop3) {
        variant.second_predicate = variant.operands.size() > 5;
        for (int table = 0; table < 256; table += variant.second_predicate ? 17 : 1) {
            variant.operands[4].literal = text("{}", table);

            generator.add(variant);
        }
        return;
    }
    if (form.opcode == Opcode::set || form.opcode == Opcode::setp) {
        const bool packed = element_bits(form.type()) < ptx::bits_of(form.type());
        variant.second_predicate = form.operands[0].pairs && (packed || random.one_in(2));
        variant.operands.back().prefix = variant.operands.size() == 4 && random.one_in(2) ? "!" : "";
    }
    generator.add(variant);
}

template <ptx::Family Chosen, std::uint32_t Items>
void generate_plain(Cases& cases) {
    Generator generator(cases, Items);
    for (const Form& form : forms_of(Chosen)) {
        add_plain(generator, cases.random(form.text), form);
    }
}

void generate_ranges(Cases& cases) {
    Generator ordinary(cases, 512, draw_ordinary_item);
    for (const Form& form : forms_of(ptx::Family::floating)) {
        if (form.type() == Type::f64) {
            ordinary.add(Variant(form));
        }
    }
    Generator near_underflow(cases, 512, draw_item_near_underflow);
    for (const Form& form : forms_of(ptx::Family::conversion)) {
        if (form.types[1] == Type::f64 && (form.type() == Type::f32 || form.type() == Type::bf16)) {
            near_underflow.add(Variant(form));
        }
    }
}

// Conversions whose registers are wider than their types.
void generate_wide_registers(Cases& cases) {
    Generator generator(cases, 256);
    for (const Form& form : forms_of(ptx::Family::conversion)) {
        const Modifier rounding = form.rounding();
        const auto is_plain = [](Type type) { return !ptx::is_float(type) || type == Type::f16 || type >= Type::f32; };
        if (form.opcode != Opcode::cvt || !is_plain(form.types[0]) || !is_plain(form.types[1]) ||
            form.has(Modifier::ftz) || form.has(Modifier::relu) || form.has(Modifier::satfinite) ||
            (rounding != Modifier::none && rounding != Modifier::rn && rounding != Modifier::rzi)) {
            continue;
        }
        for (const Type wide : {Type::b32, Type::b64}) {
            for (std::size_t index = 0; index < 2; ++index) {
                Variant variant(form);
                if (ptx::bits_of(variant.operands[index].type) < ptx::bits_of(wide)) {
                    variant.operands[index].type = wide;
                    generator.add(variant, text(" ({} is .{})", variant.operands[index].name, ptx::name_of(wide)));
                }
            }
        }
    }
}

std::string float_literal(Type type, std::uint64_t bits) {
    return type == Type::f32 ? text("0f{:08X}", bits) : text("0d{:016X}", bits);
}

// Empty for a type that has no literals.
std::string literal_for(Random& random, Type type) {
    if (type == Type::f32 || type == Type::f64) {
        const FloatFormat format = type == Type::f32 ? f32_format : f64_format;
        constexpr std::array usual{0.0, -0.0, 1.0, -1.0, 2.0, 0.5, 0.25, 3.0, 0.1, 255.0};
        return float_literal(type,
                             random.one_in(2) ? encode_float(format, random.pick(usual)) : random.edgy_float(format));
    }
    if (ptx::is_float(type) || type == Type::pred || type == Type::u16x2 || type == Type::s16x2) {
        return {};
    }
    return text("0x{:x}", random.edgy_integer(static_cast<int>(ptx::bits_of(type))));
}

// The compiler picks other instructions for constants, and the executor other handlers.
void generate_immediates(Cases& cases) {
    Generator generator(cases, 256);
    for (const ptx::Family family :
         {ptx::Family::integer, ptx::Family::bits, ptx::Family::floating, ptx::Family::comparison}) {
        for (const Form& form : forms_of(family)) {
            if (form.opcode == Opcode::lop3 || form.opcode == Opcode::set ||
                form.which({Modifier::and_, Modifier::or_, Modifier::xor_}) != Modifier::none) {
                continue;
            }
            Random random = cases.random(form.text);
            for (std::size_t turn = 0; turn < (family == ptx::Family::bits ? 12 : 4); ++turn) {
                Variant variant(form);
                const std::size_t sources = variant.operands.size() - 1;
                Variant::Operand& operand = variant.operands[sources - turn % sources];
                operand.literal = literal_for(random, operand.type);
                // Constant limits of a bit field must fit a byte.
                if (form.opcode == Opcode::bfe || form.opcode == Opcode::bfi) {
                    variant.operands[sources - 1].literal = turn % 3 == 1 ? "" : text("{}", random.below(70));
                    variant.operands[sources].literal = turn % 3 == 2 ? "" : text("{}", random.below(70));
                }
                if (!operand.literal.empty() && sources > 1) {
                    generator.add(variant);
                }
            }
        }
    }
}

// Operands for which the compiler might drop the instruction or compute it itself.
void generate_identities(Cases& cases) {
    Generator generator(cases, 128);
    for (const Form& form : forms_of(ptx::Family::floating)) {
        if (form.which({Modifier::rz, Modifier::rp, Modifier::sat}) != Modifier::none || form.opcode == Opcode::mad) {
            continue;
        }
        for (std::size_t index = 1; index < form.operands.size(); ++index) {
            for (const double number : {0.0, -0.0, 1.0, -1.0, 2.0}) {
                Variant variant(form);
                variant.operands[index].literal = float_literal(
                    form.type(), encode_float(form.type() == Type::f32 ? f32_format : f64_format, number));
                generator.add(variant);
            }
        }
    }
    for (const ptx::Family family : {ptx::Family::floating, ptx::Family::half}) {
        for (const Form& form : forms_of(family)) {
            if (form.operands.size() == 3) {
                Variant variant(form);
                variant.operands[2].name = "a";
                generator.add(variant);
            }
        }
    }
}

void generate_constant_conversions(Cases& cases) {
    Generator generator(cases, 1);
    for (const Form& form : forms_of(ptx::Family::conversion)) {
        Random random = cases.random(form.text);
        Variant variant(form);
        for (std::size_t index = 1; index < variant.operands.size(); ++index) {
            variant.operands[index].literal = literal_for(random, variant.operands[index].type);
        }
        if (!variant.operands[1].literal.empty()) {
            generator.add(variant);
        }
    }
}

void choose_scalar_selectors(Random& random, Variant& variant) {
    constexpr std::array parts{"", "", ".b0", ".b1", ".b2", ".b3", ".h0", ".h1"};
    const Form& form = *variant.form;
    variant.operands[1].suffix = random.pick(parts);
    variant.operands[2].suffix = random.pick(parts);
    if (form.opcode == Opcode::vmad) {
        // The product or the addend can be negated, but not both.
        const unsigned negated = form.has(Modifier::po) ? 0 : random.pick(std::array{0U, 1U, 2U, 3U, 4U, 7U});
        for (unsigned index = 0; index < 3; ++index) {
            variant.operands[index + 1].prefix = (negated >> index & 1) != 0 ? "-" : "";
        }
    } else if (form.which({Modifier::add, Modifier::min, Modifier::max}) == Modifier::none) {
        variant.operands[0].suffix = random.pick(parts);
        variant.operands.resize(variant.operands[0].suffix.empty() ? 3 : 4, {.type = Type::u32, .name = "c"});
    }
}

void choose_packed_selectors(Random& random, Variant& variant, unsigned lanes) {
    const std::string letter = lanes == 2 ? ".h" : ".b";
    const unsigned mask = random.between(1, (1 << lanes) - 1);
    for (std::size_t index = 0; index < 3; ++index) {
        if (random.one_in(3)) {
            continue;
        }
        std::string& suffix = variant.operands[index].suffix = letter;
        for (unsigned lane = lanes; lane-- > 0;) {
            if (index > 0 || (mask >> lane & 1) != 0) {
                suffix += text("{}", index == 0 ? lane : random.below(2 * lanes));
            }
        }
    }
}

void generate_video(Cases& cases) {
    Generator generator(cases, 256);
    for (const Form& form : forms_of(ptx::Family::video)) {
        Random random = cases.random(form.text);
        const char last = ptx::name_of(form.opcode).back();
        const bool secondary = form.which({Modifier::add, Modifier::min, Modifier::max}) != Modifier::none;
        for (int turn = 0; turn < (secondary ? 2 : 4); ++turn) {
            Variant variant(form);
            for (Variant::Operand& operand : variant.operands) {
                operand.type = Type::u32;
            }
            if (last == '2' || last == '4') {
                choose_packed_selectors(random, variant, last - '0');
            } else {
                choose_scalar_selectors(random, variant);
            }
            generator.add(variant);
        }
    }
}

const Family integer("integer", generate_plain<ptx::Family::integer, 1024>);
const Family bits("bits", generate_plain<ptx::Family::bits, 1024>);
const Family floating("floating", generate_plain<ptx::Family::floating, 2048>);
const Family half("half", generate_plain<ptx::Family::half, 2048>);
const Family comparison("comparison", generate_plain<ptx::Family::comparison, 1024>);
const Family conversion("conversion", generate_plain<ptx::Family::conversion, 2048>);
const Family wide_registers("conversion_wide", generate_wide_registers);
const Family immediates("immediates", generate_immediates);
const Family ranges("floating_ranges", generate_ranges);
const Family identities("identities", generate_identities);
const Family constant_conversions("conversion_constant", generate_constant_conversions);
const Family video("video", generate_video);

}  // namespace
}  // namespace d4r::hardware::arithmetic_family
