// Random programs of divergent branches, loops, guards, moves and calls; and recursion, function pointers and alloca.
#include "tests/hardware/frame/case.h"

namespace d4r::hardware::control_family {
namespace {

constexpr std::string_view header = ".version 8.3\n.target sm_89\n.address_size 64\n";

// Integer code over a few variables and many short-lived registers, with some blocks laid out far from their place.
class ProgramWriter {
public:
    explicit ProgramWriter(Random random) : random_(random) {}

    std::string write() {
        std::string body = "ld.v4.b32 {%v0, %v1, %v2, %v3}, [%a]; mov.b32 %v4, %item; mov.b32 %v5, 9;\n";
        body += statements(4, 10, true, {});
        body += "st.v4.b32 [%d], {%v0, %v1, %v2, %v3}; st.v2.b32 [%d+16], {%v4, %v5}; ret;\n";
        return text(".reg .b32 %v<6>, %t<{0}>; .reg .b64 %w<{0}>; .reg .pred %p<{0}>;\n", names_) + body + distant_;
    }

private:
    using Known = std::vector<std::string>;

    std::string fresh(std::string_view prefix) { return text("{}{}", prefix, names_++); }
    std::string variable() { return text("%v{}", random_.below(6)); }
    std::string operand(const Known& known) {
        return known.empty() || random_.one_in(3) ? variable() : random_.pick(known);
    }

    // Code that sets a new predicate, which it names.
    std::string test(const Known& known, std::string& predicate) {
        const std::string bits = fresh("%t");
        const std::string tested = operand(known);
        const std::uint32_t mask = (1U << random_.below(3)) * 2 - 1;
        predicate = fresh("%p");
        return text("and.b32 {0}, {1}, {2}; setp.eq.u32 {3}, {0}, 0;\n", bits, tested, mask << random_.below(12),
                    predicate);
    }

    std::string arithmetic(Known& known, const std::string& target) {
        constexpr std::string_view operations[] = {"add.u32", "sub.u32", "xor.b32", "max.s32"};
        const std::string first = operand(known);
        const std::string second = operand(known);
        if (random_.one_in(3)) {
            return text("mov.b32 {}, {};\n", target, first);
        }
        if (random_.one_in(3)) {
            return text("mad.lo.u32 {}, {}, {}, {};\n", target, first, random_.bits(20) | 1, second);
        }
        return text("{} {}, {}, {};\n", random_.pick(operations), target, first, second);
    }

    std::string simple(Known& known, bool converged) {
        const std::uint32_t kind = random_.below(10);
        if (kind < 3) {
            return arithmetic(known, variable());
        }
        if (kind < 5) {
            std::string predicate;
            std::string code = test(known, predicate);
            for (std::uint32_t count = 1 + random_.below(3); count > 0; --count) {
                code += text("@{}{} ", random_.one_in(3) ? "!" : "", predicate);
                code += arithmetic(known, variable());
            }
            return code;
        }
        const std::string result = fresh("%t");
        const std::string first = operand(known);
        std::string code;
        if (kind == 5) {
            const std::string wide = fresh("%w");
            const std::string high = fresh("%t");
            code = text("mul.wide.u32 {0}, {1}, 0x9e3779b9; mov.b64 {{{2}, {3}}}, {0};\n", wide, first, result, high);
            known.push_back(high);
        } else if (kind == 6 && converged) {
            code = text("shfl.sync.bfly.b32 {}, {}, {}, 31, -1;\n", result, first, random_.below(32));
        } else {
            code = arithmetic(known, result);
        }
        known.push_back(result);
        return code;
    }

    std::string choice(unsigned depth, const Known& known) {
        std::string predicate;
        std::string code = test(known, predicate);
        const std::string other = fresh("L");
        const std::string join = fresh("L");
        code += text("@{} bra {};\n", predicate, other);
        code += statements(depth, 3, false, known);
        const std::string second = text("{}:\n{}", other, statements(depth, 3, false, known));
        if (random_.one_in(2)) {
            distant_ += text("{}bra {};\n", second, join);
            return text("{}{}:\n", code, join);
        }
        return text("{0}bra {1};\n{2}{1}:\n", code, join, second);
    }

    std::string table(unsigned depth, const Known& known) {
        const std::string index = fresh("%t");
        const std::string name = fresh("L");
        std::string code = text("rem.u32 {0}, {1}, 3;\n{2}: .branchtargets {2}_0, {2}_1, {2}_2;\nbrx.idx {0}, {2};\n",
                                index, operand(known), name);
        for (unsigned target = 0; target < 3; ++target) {
            code += text("{}_{}:\n{}", name, target, statements(depth, 2, false, known));
            code += random_.one_in(3) ? "" : text("bra {}_end;\n", name);
        }
        return text("{}{}_end:\n", code, name);
    }

    std::string loop(unsigned depth, const Known& known) {
        const std::string count = fresh("%t");
        const std::string name = fresh("L");
        const std::string again = fresh("%p");
        std::string code = text("and.b32 {}, {}, 3;\n{}:\n", count, operand(known), name);
        code += statements(depth, 2, false, known);
        std::string predicate;
        code += test(known, predicate);
        code += text("@{} bra {}_{};\n", predicate, name, random_.one_in(2) ? "next" : "end");
        code += statements(depth, 2, false, known);
        return code + text("{0}_next: sub.u32 {1}, {1}, 1; setp.ge.s32 {2}, {1}, 0; @{2} bra {0};\n{0}_end:\n", name,
                           count, again);
    }

    std::string statements(unsigned depth, unsigned count, bool converged, Known known) {
        std::string code;
        for (unsigned index = 0; index < count; ++index) {
            const std::uint32_t kind = depth == 0 ? 9 : random_.below(8);
            if (kind == 0) {
                code += choice(depth - 1, known);
            } else if (kind == 1) {
                code += random_.one_in(3) ? table(depth - 1, known) : loop(depth - 1, known);
            }
            code += simple(known, converged);
        }
        const std::string last = operand(known);
        return code + text("mad.lo.u32 {0}, {0}, 5, {1};\n", variable(), last);
    }

    Random random_;
    unsigned names_ = 1;
    std::string distant_;
};

void add_module(Cases& cases, const std::string& name, std::string_view functions, std::string_view statements) {
    constexpr std::uint32_t items = 256;
    Random random = cases.random(name);
    Case& added = cases.add(name, items);
    added.arguments = {input("a", random.bytes(4 * items)), output("d", 4 * items)};
    added.ptx = text(
        "{}{}\n.visible .entry test(.param .u64 a, .param .u64 d) {{\n{}"
        ".reg .b32 %v, %r, %t; .reg .b64 %f; .reg .pred %p;\nld.b32 %v, [%a];\n{}\nst.b32 [%d], %r;\n}}",
        header, functions, item_prologue(added), statements);
}

void add_calls(Cases& cases) {
    add_module(cases, "recursion in registers", R"(.func (.reg .b32 %sum) fibonacci(.reg .b32 %n) {
.reg .b32 %less, %first; .reg .pred %p;
mov.b32 %sum, %n; setp.lt.u32 %p, %n, 2; @%p ret;
sub.u32 %less, %n, 1; call (%first), fibonacci, (%less);
sub.u32 %less, %n, 2; call (%sum), fibonacci, (%less); add.u32 %sum, %sum, %first; ret;
})",
               "rem.u32 %t, %v, 9; call (%r), fibonacci, (%t);");

    add_module(cases, "mutual recursion with frames", R"(.func (.param .b32 out) odd(.param .b64 above, .param .b32 n);
.func (.param .b32 out) even(.param .b64 above, .param .b32 n) {
.local .align 4 .b32 own; .reg .b32 %n, %r, %t; .reg .b64 %above, %own; .reg .pred %p;
ld.param.b32 %n, [n]; ld.param.b64 %above, [above]; ld.b32 %r, [%above]; mad.lo.u32 %r, %r, 3, %n;
st.local.b32 [own], %r; setp.eq.u32 %p, %n, 0; @%p bra DONE; cvta.local.u64 %own, own;
{ .param .b64 first; .param .b32 second; .param .b32 result;
st.param.b64 [first], %own; st.param.b32 [second], %n; call (result), odd, (first, second); ld.param.b32 %r, [result]; }
DONE: ld.local.b32 %t, [own]; xor.b32 %r, %r, %t; add.u32 %r, %r, %n; st.b32 [%above], %r; st.param.b32 [out], %r; ret;
}
.func (.param .b32 out) odd(.param .b64 above, .param .b32 n) {
.reg .b32 %n, %r; .reg .b64 %above;
ld.param.b32 %n, [n]; ld.param.b64 %above, [above]; sub.u32 %n, %n, 1;
{ .param .b64 first; .param .b32 second; .param .b32 result;
st.param.b64 [first], %above; st.param.b32 [second], %n; call (result), even, (first, second); ld.param.b32 %r, [result]; }
mad.lo.u32 %r, %r, 7, %n; st.param.b32 [out], %r; ret;
})",
               R"(st.b32 [%d], %v; and.b32 %t, %v, 3;
{ .param .b64 first; .param .b32 second; .param .b32 result;
st.param.b64 [first], %d; st.param.b32 [second], %t; call (result), even, (first, second); ld.param.b32 %r, [result]; })");

    add_module(
        cases, "function pointers and a struct", R"(.func (.param .b32 out) sum(.param .align 8 .b8 pair[16]) {
.reg .b32 %x, %y; ld.param.b32 %x, [pair]; ld.param.s8 %y, [pair+9]; add.u32 %x, %x, %y; st.param.b32 [out], %x; ret;
}
.func (.param .b32 out) product(.param .align 8 .b8 pair[16]) {
.reg .b32 %x, %y; ld.param.b32 %x, [pair]; ld.param.b32 %y, [pair+8]; mul.lo.u32 %x, %x, %y; st.param.b32 [out], %x; ret;
}
.global .align 8 .u64 table[2] = {sum, product};)",
        R"(and.b32 %t, %v, 8; cvt.u64.u32 %f, %t; { .reg .b64 %table; mov.u64 %table, table; add.u64 %f, %f, %table; }
ld.global.u64 %f, [%f]; setp.lt.s32 %p, %v, 0; @%p mov.u64 %f, sum;
{ .param .align 8 .b8 pair[16]; .param .b32 result; st.param.b32 [pair], %item; st.param.b32 [pair+8], %v;
shape: .callprototype (.param .b32 _) _ (.param .align 8 .b8 _[16]);
call (result), %f, (pair), shape; ld.param.b32 %r, [result]; })");

    add_module(cases, "a shuffle, a barrier and an exit in a function", R"(.func (.reg .b32 %out) trade(.reg .b32 %in) {
.reg .pred %p; .reg .b32 %t;
shfl.sync.bfly.b32 %out, %in, 5, 31, -1; barrier.sync 0; and.b32 %t, %out, 7; setp.eq.u32 %p, %t, 0; @%p exit; ret;
})",
               R"(setp.lt.s32 %p, %v, 0; @%p bra OTHER; call (%r), trade, (%v); bra JOIN;
OTHER: call (%r), trade, (%item); not.b32 %r, %r; JOIN:)");

    add_module(cases, "alloca", R"(.func (.reg .b32 %out) spread(.reg .b32 %in) {
.reg .b32 %count, %i; .reg .b64 %size, %array, %at, %saved; .reg .pred %p;
and.b32 %count, %in, 15; add.u32 %count, %count, 1; mul.wide.u32 %size, %count, 4;
stacksave.u64 %saved; alloca.u64 %array, %size, 16; mov.b32 %i, 0;
FILL: mad.wide.u32 %at, %i, 4, %array; mul.lo.u32 %out, %i, %in; st.local.b32 [%at], %out;
add.u32 %i, %i, 1; setp.lt.u32 %p, %i, %count; @%p bra FILL;
shr.u32 %i, %in, 8; rem.u32 %i, %i, %count; mad.wide.u32 %at, %i, 4, %array; ld.local.b32 %out, [%at];
stackrestore.u64 %saved; ret;
})",
               "call (%t), spread, (%v); add.u32 %t, %t, %item; call (%r), spread, (%t);");
}

void generate(Cases& cases) {
    constexpr std::uint32_t items = 128;
    for (std::uint32_t index = 0; index < 60 * cases.scale(); ++index) {
        const std::string name = text("random control flow {}", index);
        Random random = cases.random(name);
        Case& added = cases.add(name, items);
        added.arguments = {input("a", random.bytes(16 * items)), output("d", 32 * items)};
        added.body = item_prologue(added) + ProgramWriter(random).write();
    }
    add_calls(cases);
}

const Family family("control", generate);

}  // namespace
}  // namespace d4r::hardware::control_family
