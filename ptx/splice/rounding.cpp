// Rounds the sum to nearest, finds out exactly whether that went away from zero, and if so steps back.
#include "ptx/splice/rounding.h"

#include "ptx/analysis/values.h"

namespace d4r::ptx::splice {

std::vector<std::uint32_t> find_rounding_idioms(const Function& function) {
    const Values values(function, build_control_flow(function));
    std::vector<bool> is_truncated(values.size());
    std::vector<bool> has_other_use(values.size());
    for (std::uint32_t index = 0; index < function.instructions.size(); ++index) {
        const Instruction& user = function.instructions[index];
        const bool truncates = user.opcode == Opcode::cvt && user.has(Modifier::rzi) && user.types[1] == Type::f32;
        for (const ValueIndex value : values.reads_of(index)) {
            (truncates ? is_truncated : has_other_use)[value] = true;
        }
    }
    for (ValueIndex value = 0; value < values.size(); ++value) {
        for (const ValueIndex input : values[value].inputs) {
            has_other_use[input] = true;
        }
        if (values[value].previous != no_index) {
            has_other_use[values[value].previous] = true;
        }
    }
    for (const ValueIndex value : values.returned()) {
        has_other_use[value] = true;
    }

    std::vector<std::uint32_t> idioms;
    for (std::uint32_t index = 0; index < function.instructions.size(); ++index) {
        const Instruction& addition = function.instructions[index];
        const std::span<const ValueIndex> sums = values.writes_of(index);
        if (addition.opcode == Opcode::add && addition.type() == Type::f32 && addition.has(Modifier::rz) &&
            !addition.has(Modifier::sat) && sums.size() == 1 && is_truncated[sums[0]] && !has_other_use[sums[0]]) {
            idioms.push_back(index);
        }
    }
    return idioms;
}

std::string sum_in_default_rounding(FunctionPrinter& printer, const Instruction& addition) {
    Statements statements(printer.names());
    // The same flushing throughout, since that is a mode too.
    const std::string_view type = addition.has(Modifier::ftz) ? "ftz.f32" : "f32";
    const std::string left = printer.operand(addition.operands[1]);
    const std::string right = printer.operand(addition.operands[2]);
    const std::string larger = statements.temporary("f32");
    const std::string smaller = statements.temporary("f32");
    const std::string sum = statements.temporary("b32");
    const std::string above = statements.temporary("pred");
    const std::string below = statements.temporary("pred");

    statements.add("abs.{} {}, {}", type, larger, left);
    statements.add("abs.{} {}, {}", type, smaller, right);
    statements.add("setp.ge.{} {}, {}, {}", type, above, larger, smaller);
    statements.add("selp.f32 {}, {}, {}, {}", larger, left, right, above);
    statements.add("selp.f32 {}, {}, {}, {}", smaller, right, left, above);
    statements.add("add.rn.{} {}, {}, {}", type, sum, larger, smaller);
    // This difference is exact: it is what the sum took in of the smaller term.
    statements.add("sub.rn.{0} {1}, {2}, {1}", type, larger, sum);
    statements.add("setp.ge.{} {}, {}, 0f3F800000", type, above, sum);
    statements.add("setp.gt.and.{0} {1}, {2}, {3}, {1}", type, above, larger, smaller);
    statements.add("setp.le.{} {}, {}, 0fBF800000", type, below, sum);
    statements.add("setp.lt.and.{0} {1}, {2}, {3}, {1}", type, below, larger, smaller);
    statements.add("or.pred {0}, {0}, {1}", above, below);
    statements.add("@{0} sub.u32 {1}, {1}, 1", above, sum);
    const std::string guard = addition.is_guarded() ? text("@{}{} ", addition.guard_negated ? "!" : "",
                                                           printer.names().of_register(addition.guard))
                                                    : "";
    statements.add("{}mov.b32 {}, {}", guard, printer.operand(addition.operands[0]), sum);
    return statements.scope();
}

}  // namespace d4r::ptx::splice
