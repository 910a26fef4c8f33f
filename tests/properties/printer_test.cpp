// Printed PTX means what its source meant, whatever names its scopes hide and however its constants were spelt.
#include "ptx/printer.h"

#include "tests/properties/property.h"
#include "tests/ptx/modules.h"

namespace d4r::test {
namespace {

// Among them are the names that the printer would give to a second `t`.
std::string any_register() {
    return one_of({"t", "t_2", "t_3", "%r1", "%r2"});
}

std::string any_integer() {
    const std::uint64_t value = any_bits();
    return one_of({text("{}", value >> 1), text("-{}", value >> 1), text("{:#x}U", value), text("0{:o}", value >> 1),
                   text("({} << 2 | 1)", value >> 8)});
}

std::string any_statement(int depth) {
    const std::string guard = one_of({"", "", "@%p0 ", "@!%p1 "});
    const std::string target = any_register();
    const std::string source = any_number(1) == 0 ? any_register() : any_integer();
    switch (any_number(depth < 3 ? 9 : 6)) {
        case 0: return text("{}add.s32 {}, {}, {};", guard, target, any_register(), source);
        case 1:
            return text("{}fma.rn.f32 {}, 0f{:08X}, {}.5e-3, %f1;", guard, target, any_bits() & UINT32_MAX,
                        any_number(99));
        case 2:
            return text("{}ld.global.v2.b32 {{{}, _}}, [%d0+{}];", guard, target, one_of({"0", "-8", "2147483640"}));
        case 3: return text("{}st.shared.b32 [s+{}], {};", guard, 4 * any_number(3), source);
        case 4: return text("{}setp.lt.and.s32 %p0|%p1, {}, {}, !%p2;", guard, target, source);
        case 5: return text("{}bra {};", guard, one_of({"x", "x_2"}));
        case 6: return text("{}mov.f64 %d1, 0d{:016X};", guard, any_bits());
        default: break;
    }
    std::string scope = text("{{ .reg .b32 {}; {}", target, one_of({"", ".shared .b32 s[5];"}));
    for (std::uint64_t count = any_number(3); count > 0; --count) {
        scope += any_statement(depth + 1) + one_of({"", "\n", " /* ; */ ", " // }\n"});
    }
    return scope + one_of({"}", "x: }", "x_2: }"});
}

// All but the names: registers and variables are numbered as they first occur.
class Meaning {
public:
    Meaning(const ptx::Module& module, const ptx::Function& function) : module_(module) {
        for (const ptx::Instruction& instruction : function.instructions) {
            description += text("\n{} {} {}", instruction.mnemonic, instruction.guard_negated,
                                instruction.is_guarded() ? number_of(ptx::OperandKind::reg, instruction.guard) : -1);
            add(instruction.operands);
        }
    }

    std::string description;

private:
    int number_of(ptx::OperandKind kind, std::uint32_t index) {
        return numbers_.try_emplace({kind, index}, numbers_.size()).first->second;
    }

    void add(std::span<const ptx::Operand> operands) {
        for (const ptx::Operand& operand : operands) {
            const bool is_variable = operand.kind == ptx::OperandKind::variable;
            description +=
                text(" ({} {} {} {} {} {}", raw(operand.kind), raw(operand.type), operand.negated, operand.value,
                     is_variable || operand.is_register() ? number_of(operand.kind, operand.index) : -1,
                     is_variable ? module_.variables[operand.index].size : 0);
            add(operand.elements);
            description += ')';
        }
    }

    const ptx::Module& module_;
    std::map<std::pair<ptx::OperandKind, std::uint32_t>, int> numbers_;
};

TEST(PrinterProperties, APrintedKernelHasTheSameInstructionsOverTheSameValues) {
    EXPECT_TRUE(holds([] {
        std::string statements = ".reg .b32 t, t_2, t_3; x: ";
        for (std::uint64_t count = any_number(12); count > 0; --count) {
            statements += any_statement(0);
        }
        RC_LOG() << statements;
        const ptx::ParsedKernel written(statements + " x_2: ret;", ".shared .b32 s[4];");
        const ptx::Module printed = ptx::parse_module(print_module(written.module));
        const ptx::Function& kernel = *printed.find_kernel("k");
        RC_ASSERT(kernel.problems.empty());
        RC_ASSERT(Meaning(printed, kernel).description == Meaning(written.module, written.kernel).description);
    }));
}

}  // namespace
}  // namespace d4r::test
