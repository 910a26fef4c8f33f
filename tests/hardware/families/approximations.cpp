// The special-function unit: every .approx form and div.full, alone, in sweeps, and where ptxas folds or fuses them.
#include "ptx/instruction_table.h"
#include "tests/hardware/frame/case.h"

namespace d4r::hardware::approximations_family {
namespace {

using ptx::Opcode;
using ptx::Type;

std::vector<ptx::Form> approximate_forms() {
    std::vector<ptx::Form> forms;
    for (const Opcode opcode : {Opcode::div, Opcode::rcp, Opcode::sqrt, Opcode::rsqrt, Opcode::ex2, Opcode::lg2,
                                Opcode::sin, Opcode::cos, Opcode::tanh}) {
        for (ptx::Form& form : ptx::legal_forms(opcode)) {
            if (form.family == ptx::Family::approximation) {
                forms.push_back(std::move(form));
            }
        }
    }
    return forms;
}

template <typename Word>
std::vector<Word> edgy_floats(Random random, FloatFormat format, std::uint32_t count) {
    std::vector<Word> words;
    for (const std::uint64_t special : special_floats(format)) {
        words.push_back(static_cast<Word>(special));
    }
    while (words.size() < count) {
        words.push_back(
            static_cast<Word>(random.one_in(3) ? random.finite_float(format, -9, 8) : random.edgy_float(format)));
    }
    return words;
}

// Every 16-bit value in each half of a word.
std::vector<std::uint32_t> all_halves() {
    std::vector<std::uint32_t> words(1 << 16);
    for (std::uint32_t half = 0; half < words.size(); ++half) {
        words[half] = half | half * 40503U << 16;
    }
    return words;
}

// The statements compute %y from %x, %v and %w.
void add_f32_case(Cases& cases, const std::string& name, const std::vector<Data>& operands,
                  std::string_view statements) {
    const std::uint64_t bytes = operands[0].bytes().size();
    Case& added = cases.add(name, bytes / 4);
    added.arguments = {input("a", operands[0]), input("b", operands[1]), input("c", operands[2]), output("d", bytes)};
    added.body = item_prologue(added) + text(R"(.reg .f32 %x, %v, %w, %t, %u, %y;
        .reg .b32 %k;
        .reg .pred %p;
        ld.f32 %x, [%a]; ld.f32 %v, [%b]; ld.f32 %w, [%c];
        {}
        st.f32 [%d], %y;)",
                                             statements);
}

std::vector<Data> f32_operands(const Cases& cases, std::uint32_t count) {
    std::vector<std::uint32_t> first = edgy_floats<std::uint32_t>(cases.random("first"), f32_format, count);
    std::vector<std::uint32_t> second = edgy_floats<std::uint32_t>(cases.random("second"), f32_format, count);
    const std::vector<std::uint64_t> specials = special_floats(f32_format);
    for (std::size_t pair = 0; pair < specials.size() * specials.size() && pair < count / 2; ++pair) {
        first[pair] = static_cast<std::uint32_t>(specials[pair % specials.size()]);
        second[pair] = static_cast<std::uint32_t>(specials[pair / specials.size()]);
    }
    return {first, second, edgy_floats<std::uint32_t>(cases.random("third"), f32_format, count)};
}

void generate_forms(Cases& cases) {
    const std::uint32_t count = 8192 * cases.scale();
    const std::vector<Data> singles = f32_operands(cases, count);
    const Data doubles = edgy_floats<std::uint64_t>(cases.random("doubles"), f64_format, count);
    const Data halves = all_halves();
    for (const ptx::Form& form : approximate_forms()) {
        if (form.type() == Type::f32) {
            add_f32_case(cases, form.text, singles,
                         text("{} %y, %x{};", form.text, form.opcode == Opcode::div ? ", %v" : ""));
            continue;
        }
        const unsigned bits = ptx::bits_of(form.type());
        const Data& operand = bits == 64 ? doubles : halves;
        Case& added = cases.add(form.text, bits == 64 ? count : 1 << 16);
        added.arguments = {input("a", operand, bits / 8), output("d", added.items * bits / 8, bits / 8)};
        added.body = item_prologue(added) +
                     text(".reg .b{0} %x; ld.b{0} %x, [%a]; {1} %x, %x; st.b{0} [%d], %x;", bits, form.text);
    }
}

// One thread stores the results of the instruction for many constants.
void add_constants_case(Cases& cases, const ptx::Form& form) {
    constexpr std::uint32_t count = 64;
    const unsigned bits = ptx::bits_of(form.type());
    const FloatFormat format = bits == 64 ? f64_format : f32_format;
    Random random = cases.random("constants");
    const std::vector<std::uint64_t> constants = edgy_floats<std::uint64_t>(random, format, count);
    Case& added = cases.add(form.text + " of constants");
    added.arguments = {output("d", count * bits / 8, bits / 8)};
    added.body = item_prologue(added) + text(".reg .b{} %x, %y;\n", bits);
    for (std::uint32_t index = 0; index < count; ++index) {
        const std::uint64_t constant = form.type() == Type::f32 || bits == 64 ? constants[index] : random.bits(bits);
        const std::string dividend = text("0f{:08x}, ", random.finite_float(f32_format, -4, 4));
        added.body += text("mov.b{0} %x, {1:#x}; {2} %y, {3}%x; st.b{0} [%d+{4}], %y;\n", bits, constant, form.text,
                           form.opcode == Opcode::div ? dividend : "", index * bits / 8);
    }
}

void add_division_cases(Cases& cases, const ptx::Form& form, const std::vector<Data>& operands) {
    const std::string_view ftz = form.has(ptx::Modifier::ftz) ? ".ftz" : "";
    const auto add = [&](std::string_view name, const std::string& statements) {
        add_f32_case(cases, text("{} {}", form.text, name), operands, statements);
    };
    add("then add", text("{} %t, %x, %v; add{}.f32 %y, %t, %w;", form.text, ftz));
    add("then sub", text("{} %t, %x, %v; sub{}.f32 %y, %w, %t;", form.text, ftz));
    add("then add.rn", text("{} %t, %x, %v; add.rn{}.f32 %y, %t, %w;", form.text, ftz));
    add("then add of the other ftz",
        text("{} %t, %x, %v; add{}.f32 %y, %t, %w;", form.text, ftz.empty() ? ".ftz" : ""));
    add("plus a product", text("{0} %t, %x, %v; mul{1}.f32 %u, %w, %x; add{1}.f32 %y, %t, %u;", form.text, ftz));
    add("after a product", text("mul{1}.f32 %u, %w, %x; {0} %t, %x, %v; add{1}.f32 %y, %u, %t;", form.text, ftz));
    add("twice, added", text("{0} %t, %x, %v; {0} %u, %w, %v; add{1}.f32 %y, %t, %u;", form.text, ftz));
    add("of one", text("{} %y, 0f3f800000, %v;", form.text));
    add("of one, then add", text("{} %t, 0f3f800000, %v; add{}.f32 %y, %t, %w;", form.text, ftz));
    add("into its operand", text("mov.f32 %y, %v; {} %y, %x, %y;", form.text));
    add("guarded", text("mov.f32 %y, %w; setp.gt.f32 %p, %w, 0f00000000; @%p {} %y, %x, %v;", form.text));
    for (const std::uint32_t divisor :
         {0x42be0000U, 0xc4400000U, 0x3f800000U, 0x40000000U, 0x7f3e0000U, 0x0000e000U, 0U}) {
        add(text("by {:08x}", divisor), text("{} %y, %x, 0f{:08x};", form.text, divisor));
        add(text("by {:08x} in a register, then add", divisor),
            text("mov.b32 %k, {:#x}; {} %t, %x, %k; add{}.f32 %y, %t, %w;", divisor, form.text, ftz));
    }
}

void generate_contexts(Cases& cases) {
    const std::vector<Data> operands = f32_operands(cases, 2048 * cases.scale());
    for (const ptx::Form& form : approximate_forms()) {
        add_constants_case(cases, form);
        if (form.opcode == Opcode::div) {
            add_division_cases(cases, form, operands);
        } else if (form.type() == Type::f32) {
            const std::string_view ftz = form.has(ptx::Modifier::ftz) ? ".ftz" : "";
            add_f32_case(cases, form.text + " then add", operands,
                         text("{} %t, %x; add{}.f32 %y, %t, %w;", form.text, ftz));
            add_f32_case(cases, form.text + " plus a product", operands,
                         text("{0} %t, %x; mul{1}.f32 %u, %v, %w; add{1}.f32 %y, %t, %u;", form.text, ftz));
            add_f32_case(
                cases, form.text + " of a product, negated and scaled", operands,
                text("mul{1}.f32 %u, %x, 0f3fb8aa3b; neg{1}.f32 %u, %u; {0} %t, %u; mul{1}.f32 %y, %t, 0f3f317218;",
                     form.text, ftz));
        }
    }
}

// Each form takes the first 2^22 * scale multiples of an odd number, so a scale of 1024 covers all 32-bit inputs; for
// f64 they are the high words. A thread folds its results into one digest.
void generate_sweeps(Cases& cases) {
    constexpr std::uint32_t parts = 8;
    constexpr std::uint32_t threads = 2048;
    constexpr std::uint32_t step = 0x9e3779b1;
    const std::uint32_t turns = 256 * cases.scale();
    for (const ptx::Form& form : approximate_forms()) {
        if (form.opcode == Opcode::div || (form.type() != Type::f32 && !form.has(ptx::Modifier::ftz)) ||
            (form.type() != Type::f32 && form.type() != Type::f64)) {
            continue;
        }
        const std::string evaluate = form.type() == Type::f32
                                         ? text("{} %y, %x;", form.text)
                                         : text(
                                               "mov.b64 %wide, {{%left, %x}}; {} %wide, %wide; mov.b64 {{%low, %y}}, "
                                               "%wide; add.u32 %y, %y, %low;",
                                               form.text);
        for (std::uint32_t part = 0; part < parts; ++part) {
            Case& added = cases.add(text("{} part {}", form.text, part + 1), threads);
            added.arguments = {output("d", 4 * threads)};
            added.body = item_prologue(added) + text(R"(.reg .b32 %x, %y, %low, %left, %digest;
                .reg .b64 %wide;
                .reg .pred %more;
                add.u32 %x, %item, {0};
                mul.lo.u32 %x, %x, {1};
                mov.u32 %left, {2};
                mov.u32 %digest, 0;
                next:
                {3}
                xor.b32 %digest, %digest, %y;
                mul.lo.u32 %digest, %digest, 0x85ebca6b;
                shf.l.wrap.b32 %digest, %digest, %digest, 13;
                add.u32 %x, %x, {4};
                sub.u32 %left, %left, 1;
                setp.ne.u32 %more, %left, 0;
                @%more bra next;
                st.u32 [%d], %digest;)",
                                                     part * threads, step, turns, evaluate, parts * threads * step);
        }
    }
}

const Family forms_family("approximations", generate_forms);
const Family contexts_family("approximations_in_context", generate_contexts);
const Family sweeps_family("approximation_sweeps", generate_sweeps);

}  // namespace
}  // namespace d4r::hardware::approximations_family
