// Control flow, liveness, value numbering, and the shape of fused code. The hardware tests check what is fused.
#include "ptx/analysis/fusion.h"
#include "ptx/analysis/liveness.h"
#include "ptx/analysis/values.h"
#include "tests/ptx/modules.h"

namespace d4r::ptx {
namespace {

using testing::ElementsAre;

// Blocks: entry (0-2), loop head (3), skipped part (4), loop tail (5-6), after (7), end.
constexpr std::string_view looping_statements =
    "mov.u32 %r0, 0; mov.u32 %r1, 1; mov.u32 %r2, 2;"
    "head: @%p0 bra tail; add.u32 %r0, %r0, %r1; tail: @%p0 mov.u32 %r2, 3; @%p1 bra head;"
    "add.u32 %r3, %r0, %r2;";

TEST(ControlFlow, FindsBlocksEdgesAndDominators) {
    const ControlFlow flow = build_control_flow(ParsedKernel(looping_statements).kernel);
    EXPECT_THAT(flow.block_of, ElementsAre(0, 0, 0, 1, 2, 3, 3, 4, 5));
    EXPECT_THAT(flow.blocks[1].predecessors, ElementsAre(0, 3));
    EXPECT_THAT(flow.blocks[3].successors, ElementsAre(4, 1));
    EXPECT_THAT(reverse_postorder(flow), ElementsAre(0, 1, 2, 3, 4, 5));
    EXPECT_THAT(immediate_dominators(flow), ElementsAre(no_index, 0, 1, 1, 3, 4));
    EXPECT_THAT(immediate_post_dominators(flow), ElementsAre(1, 3, 3, 4, 5, no_index));
}

TEST(ControlFlow, FollowsIndexedBranchesAndExits) {
    const ControlFlow flow =
        build_control_flow(ParsedKernel("t: .branchtargets a, b, a; brx.idx %r0, t; a: exit; trap; b: bra b;").kernel);
    EXPECT_THAT(flow.blocks[0].successors, ElementsAre(1, 3));
    EXPECT_THAT(flow.blocks[1].successors, ElementsAre(4));
    EXPECT_EQ(immediate_dominators(flow)[2], no_index);
    EXPECT_EQ(immediate_post_dominators(flow)[3], no_index);
    EXPECT_EQ(build_control_flow(ParsedKernel("").kernel).blocks.size(), 1U);
}

TEST(Liveness, LastsAroundLoopsAndThroughGuardedWrites) {
    const ParsedKernel parsed(looping_statements);
    const ControlFlow flow = build_control_flow(parsed.kernel);
    const Liveness liveness = compute_liveness(parsed.kernel, flow);
    const auto range = [&](std::string_view name) {
        const LiveRange& found = liveness.ranges[parsed.register_named(name)];
        return std::pair(found.first, found.last);
    };
    EXPECT_EQ(range("%r1"), std::pair(1U, 6U));
    EXPECT_EQ(range("%r3"), std::pair(7U, 7U));
    const RegisterIndex guarded = parsed.register_named("%r2");
    EXPECT_THAT(live_before(parsed.kernel, flow, liveness, 3), testing::Contains(guarded));
    EXPECT_THAT(live_before(parsed.kernel, flow, liveness, 2), testing::Not(testing::Contains(guarded)));
    EXPECT_THAT(live_before(parsed.kernel, flow, liveness, 7), ElementsAre(parsed.register_named("%r0"), guarded));
}

TEST(Values, MergesOnlyWhatDiffers) {
    const ParsedKernel parsed(looping_statements);
    const Values values(parsed.kernel, build_control_flow(parsed.kernel));
    const RegisterIndex sum = parsed.register_named("%r0");
    EXPECT_EQ(values.read_by(4, parsed.register_named("%r1")), values.writes_of(1)[0]);
    const ValueIndex at_head = values.read_by(4, sum);
    const ValueIndex at_tail = values.read_by(7, sum);
    EXPECT_THAT(values[at_head].inputs, ElementsAre(values.written_by(0, sum), at_tail));
    EXPECT_THAT(values[at_tail].inputs, ElementsAre(at_head, values.written_by(4, sum)));
    EXPECT_EQ(values[values[values.writes_of(5)[0]].previous].kind, Value::Kind::merge);
}

constexpr std::string_view fusable_statements =
    "ld.v4.f32 {%f0, %f1, %f2, %f3}, [%d0];\n"
    "again: mul.f32 %f0, %f0, %f1;\n"
    "sub.f32 %f0, %f0, %f2;\n"
    "@%p0 bra again; st.f32 [%d0], %f0;";

TEST(Fusion, KeepsLinesNamesAndLabels) {
    const ParsedKernel parsed(fusable_statements);
    const Function fused = fuse_multiply_adds(parsed.module, parsed.kernel);
    std::vector<std::string> listing;
    listing.reserve(fused.instructions.size());
    for (const Instruction& instruction : fused.instructions) {
        listing.push_back(
            text("{} {}{}", instruction.line, instruction.mnemonic, instruction.synthetic ? " added" : ""));
    }
    EXPECT_THAT(listing, ElementsAre("4 ld.v4.f32", "5 mov.b32 added", "5 mul.f32", "6 neg.f32 added", "6 fma.rn.f32",
                                     "7 bra", "7 st.f32"));
    const Instruction& fma = fused.instructions.at(4);
    EXPECT_EQ(parsed.module.text_of(fma.text), "sub.f32 %f0, %f0, %f2;");
    EXPECT_EQ(fused.registers[fma.operands[0].index].name, "%f0");
    EXPECT_EQ(fma.operands[1].index, fused.instructions[1].operands[0].index);
    EXPECT_EQ(fused.instructions[5].operands[0].value, 1U);
    EXPECT_EQ(fused.labels[0].instruction, 1U);
}

TEST(Fusion, LeavesADebugModuleAlone) {
    ParsedKernel parsed(fusable_statements);
    parsed.module.is_debug = true;
    EXPECT_EQ(fuse_multiply_adds(parsed.module, parsed.kernel).instructions.at(2).opcode, Opcode::sub);
}

}  // namespace
}  // namespace d4r::ptx
