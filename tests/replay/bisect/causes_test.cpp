// One small kernel for each way in which a cause can hide from a search.
#include <gmock/gmock.h>

#include <algorithm>

#include "tests/replay/bisect/rig.h"

namespace d4r::test {
namespace {

using compare::DivergenceCause;
using Edits = std::vector<std::pair<std::string, std::string>>;

// %f1 is the thread's source, and %out the address of its result.
std::string kernel_with(const std::string& body, const std::string& functions = "") {
    return ".version 8.0\n.target sm_89\n.address_size 64\n" + functions + R"(
.visible .entry k(.param .u64 source, .param .u64 result, .param .u32 count) {
.reg .pred %p<4>; .reg .b32 %r<12>, %thread, %index; .reg .f32 %f<12>; .reg .b64 %rd<4>, %in, %base, %out;
.shared .align 4 .b8 tile[1024];
ld.param.u64 %in, [source];
ld.param.u64 %base, [result];
mov.u32 %thread, %tid.x;
mov.u32 %r0, %ctaid.x;
mad.lo.s32 %index, %r0, 64, %thread;
mad.wide.u32 %in, %index, 4, %in;
mad.wide.u32 %out, %index, 4, %base;
ld.global.f32 %f1, [%in];
)" + body + "\nret;\n}\n";
}

const std::string loop_kernel = kernel_with(R"(
mov.f32 %f2, 0f00000000;
mov.u32 %r1, 0;
again:
add.s32 %r2, %r1, %thread;
and.b32 %r3, %r2, 3;
setp.eq.s32 %p1, %r3, 0;
@%p1 bra skip;
cvt.rn.f32.s32 %f3, %r1;
fma.rn.f32 %f2, %f3, %f1, %f2;
skip:
add.s32 %r1, %r1, 1;
setp.lt.s32 %p2, %r1, 9;
@%p2 bra again;
setp.gt.f32 %p3, %f1, 0f00000000;
@%p3 st.global.f32 [%out], %f2;)");

const std::string shared_kernel = kernel_with(R"(
mul.rn.f32 %f2, %f1, 0f40400000;
mov.u32 %r1, tile;
mad.lo.s32 %r2, %thread, 4, %r1;
st.shared.f32 [%r2], %f2;
bar.sync 0;
xor.b32 %r3, %thread, 32;
mad.lo.s32 %r4, %r3, 4, %r1;
ld.shared.f32 %f3, [%r4];
shfl.sync.bfly.b32 %f4, %f3, 5, 31, -1;
min.f32 %f5, %f4, 0f3F800000;
st.global.f32 [%out], %f5;)");

}  // namespace

class Causes : public testing::Test {
protected:
    compare::FirstDivergence bisect(const std::string& ptx, const Edits& edits) {
        ptx_ = ptx;
        std::string edited = ptx;
        for (const auto& [from, to] : edits) {
            edited.replace(edited.find(from), from.size(), to);
        }
        const ScratchFolder folder;
        record_kernel(folder / "run.d4r", ptx, "k", {.grid = {blocks_}, .block = {64}});
        const compare::LaunchResult result = bisect_copy(folder / "run.d4r", 1, edited, std::chrono::seconds(0));
        EXPECT_TRUE(result.divergence) << name_of(result.verdict) << ": " << result.message;
        return result.divergence.value_or(compare::FirstDivergence());
    }

    void expect_cause(const compare::FirstDivergence& found, std::string_view statement, DivergenceCause cause) const {
        const std::string_view before = std::string_view(ptx_).substr(0, ptx_.find(statement));
        EXPECT_EQ(found.instruction.line, 1 + std::ranges::count(before, '\n'))
            << found.instruction.text << testing::PrintToString(found.notes);
        EXPECT_EQ(name_of(found.cause), name_of(cause)) << statement;
    }

    std::string ptx_;
    std::uint32_t blocks_ = 20;
};

TEST_F(Causes, AValueIsFollowedThroughAShuffleAndSharedMemoryToItsThread) {
    const auto found = bisect(shared_kernel, {{"0f40400000", "0f40400001"}});
    expect_cause(found, "mul.rn.f32 %f2", DivergenceCause::changed);
    EXPECT_EQ(found.register_name, "%f2");
    EXPECT_EQ(found.confirmed, true);
    const unsigned writer = std::stoul(found.symptom.substr(std::string("offset ").size())) / 4;
    EXPECT_EQ(found.thread.x, writer ^ 5 ^ 32);
    ASSERT_EQ(found.operands.size(), 1U);
    const auto source = std::bit_cast<float>(static_cast<std::uint32_t>(found.operands[0].expected.value()));
    EXPECT_EQ(found.result.expected, std::bit_cast<std::uint32_t>(source * 3));
    EXPECT_EQ(found.result.actual, std::bit_cast<std::uint32_t>(source * 0x1.800002p1F));
}

TEST_F(Causes, AddressesOfLoadsAndStores) {
    expect_cause(bisect(shared_kernel, {{"[%r2]", "[%r2+4]"}}), "st.shared", DivergenceCause::address);
    expect_cause(bisect(shared_kernel, {{"[%r4]", "[%r2]"}}), "ld.shared", DivergenceCause::operand);
    expect_cause(bisect(shared_kernel, {{"%thread, 32", "%thread, 33"}}), "xor.b32", DivergenceCause::changed);
    expect_cause(bisect(shared_kernel, {{"[%out]", "[%out+8192]"}}), "st.global", DivergenceCause::address);
}

TEST_F(Causes, DataThatHasOnlyMovedInSharedMemoryIsNoDifference) {
    const auto found = bisect(shared_kernel, {{"%r1, tile", "%r1, tile+64"}, {"0f40400000", "0f40400001"}});
    expect_cause(found, "mul.rn.f32 %f2", DivergenceCause::changed);
}

TEST_F(Causes, RemovedAndInsertedInstructions) {
    expect_cause(bisect(shared_kernel, {{"min.f32 %f5, %f4, 0f3F800000;", ""}, {"[%out], %f5", "[%out], %f4"}}),
                 "min.f32", DivergenceCause::removed);
    const auto found = bisect(shared_kernel, {{"shfl.sync", "abs.f32 %f3, %f3;\nshfl.sync"}});
    expect_cause(found, "shfl.sync", DivergenceCause::inserted);
    EXPECT_EQ(found.edited.text, "abs.f32 %f3, %f3;");
}

TEST_F(Causes, ARegisterThatIsLeftUnwrittenNamesTheMissingInstruction) {
    expect_cause(bisect(shared_kernel, {{"shfl.sync.bfly.b32 %f4, %f3, 5, 31, -1;", ""}}), "shfl.sync",
                 DivergenceCause::removed);
}

TEST_F(Causes, RemovedAndInsertedStores) {
    expect_cause(bisect(shared_kernel, {{"st.global.f32 [%out], %f5;", ""}}), "st.global", DivergenceCause::removed);
    expect_cause(bisect(shared_kernel, {{"st.shared.f32 [%r2], %f2;", ""}}), "st.shared", DivergenceCause::removed);
    const auto found = bisect(shared_kernel, {{"bar.sync 0;", "bar.sync 0;\nst.global.f32 [%out+8192], %f1;"}});
    expect_cause(found, "bar.sync", DivergenceCause::inserted);
    EXPECT_EQ(found.edited.text, "st.global.f32 [%out+8192], %f1;");
}

TEST_F(Causes, AWrongCarryNamesTheSumThatSetIt) {
    for (const char* const use_of_sum : {"", "\nst.shared.u32 [tile], %r1;"}) {
        const std::string body = R"(
add.cc.u32 %r1, %index, 0xffffff80;
addc.u32 %r2, 5, 0;
st.global.u32 [%out], %r2;)";
        const auto found = bisect(kernel_with(body + use_of_sum), {{"0xffffff80", "0xffffff81"}});
        expect_cause(found, "add.cc", DivergenceCause::changed);
        EXPECT_NE(found.confirmed, false);
    }
}

TEST_F(Causes, AMissingBarrierShowsAtTheLoadThatComesTooEarly) {
    expect_cause(bisect(shared_kernel, {{"bar.sync 0;", ""}}), "ld.shared", DivergenceCause::order);
}

TEST_F(Causes, AFaultIsFollowedBackToItsAddress) {
    const auto found = bisect(shared_kernel, {{"%r3, 4, %r1", "%r3, 40000, %r1"}});
    expect_cause(found, "mad.lo.s32 %r4", DivergenceCause::changed);
    EXPECT_EQ(found.symptom, "the fault");
    expect_cause(bisect(shared_kernel, {{"[%r4]", "[%r4+2]"}}), "ld.shared", DivergenceCause::fault);
}

TEST_F(Causes, BranchesGuardsAndLoops) {
    expect_cause(bisect(loop_kernel, {{"%r2, 3", "%r2, 7"}}), "and.b32", DivergenceCause::changed);
    expect_cause(bisect(loop_kernel, {{"@%p1 bra", "@!%p1 bra"}}), "@%p1 bra", DivergenceCause::branch);
    expect_cause(bisect(loop_kernel, {{"@%p3 st", "st"}}), "@%p3 st", DivergenceCause::guard);
    expect_cause(bisect(loop_kernel, {{"@%p1 bra skip", "@%p1 bra end"}, {"setp.gt.f32", "end:\nsetp.gt.f32"}}),
                 "@%p1 bra", DivergenceCause::branch);
    const auto found = bisect(loop_kernel, {{"%r1, 9", "%r1, 8"}});
    expect_cause(found, "setp.lt.s32", DivergenceCause::changed);
    EXPECT_EQ(found.execution, 8U);
}

TEST_F(Causes, ABlockThatRunsTooLongIsSearchedInItsFirstPart) {
    blocks_ = 1;
    const auto found = bisect(loop_kernel, {{"%r1, 9", "%r1, 200000"}});
    expect_cause(found, "setp.lt.s32", DivergenceCause::changed);
    EXPECT_THAT(found.notes, testing::Contains(testing::HasSubstr("too long")));
}

TEST_F(Causes, AnEarlierDifferenceThatIsMaskedIsNotTheCause) {
    const std::string ptx = kernel_with(R"(
or.b32 %r1, %index, 4096;
and.b32 %r2, %r1, 255;
add.s32 %r3, %r2, 10;
st.global.u32 [%out], %r3;)");
    expect_cause(bisect(ptx, {{"4096", "8192"}, {"%r2, 10", "%r2, 11"}}), "add.s32", DivergenceCause::changed);
}

// The first two sums differ, and feed the wrong byte, but cancel.
TEST_F(Causes, ADifferenceThatCancelsIsToldFromTheCauseByMendingEach) {
    const std::string ptx = kernel_with(R"(
add.s32 %r1, %index, 100;
sub.s32 %r2, %thread, 100;
mul.lo.s32 %r3, %index, 3;
mad.lo.s32 %r4, %r3, 1, %r1;
add.s32 %r5, %r4, %r2;
st.global.u32 [%out], %r5;)");
    const auto found =
        bisect(ptx, {{"%index, 100", "%index, 150"}, {"%thread, 100", "%thread, 150"}, {"%index, 3", "%index, 5"}});
    expect_cause(found, "mul.lo.s32", DivergenceCause::changed);
    EXPECT_EQ(found.confirmed, true);
}

TEST_F(Causes, FusedMultiplyAdds) {
    const std::string ptx = kernel_with(R"(
mul.f32 %f2, %f1, 0f3FAAAAAB;
sub.f32 %f3, %f2, %f1;
st.global.f32 [%out], %f3;)");
    expect_cause(bisect(ptx, {{"0f3FAAAAAB", "0f3FAAAAAC"}}), "mul.f32", DivergenceCause::changed);
    expect_cause(bisect(ptx, {{"mul.f32", "mul.rn.f32"}}), "mul.f32", DivergenceCause::changed);
    // A product that is also stored is not fused.
    expect_cause(bisect(ptx, {{"sub.f32", "st.shared.f32 [tile], %f2;\nsub.f32"}}), "sub.f32", DivergenceCause::fusion);
}

// Block 13 alone adds a wrong number, and the last block to arrive publishes the sum.
TEST_F(Causes, BlocksThatMeetThroughAtomics) {
    const std::string ptx = kernel_with(R"(
setp.eq.s32 %p1, %r0, 13;
selp.b32 %r1, 1000, 1, %p1;
red.global.add.u32 [%base+16], %r1;
atom.global.add.u32 %r2, [%base+32], 1;
setp.ne.s32 %p2, %r2, 1279;
@%p2 ret;
atom.global.exch.b32 %r3, [%base+16], 0;
st.global.u32 [%base], %r3;)");
    const auto found = bisect(ptx, {{"1000", "1001"}});
    expect_cause(found, "selp.b32", DivergenceCause::changed);
    EXPECT_EQ(found.block.x, 13U);
}

TEST_F(Causes, ArgumentsAndResultsOfCalls) {
    const std::string ptx = kernel_with(R"(
add.rn.f32 %f2, %f1, 0f3F800000;
call (%f3), in_registers, (%f2);
{ .param .f32 given; .param .f32 taken;
st.param.f32 [given], %f3;
call (taken), in_frames, (given);
ld.param.f32 %f4, [taken]; }
st.global.f32 [%out], %f4;)",
                                        R"(
.func (.reg .f32 %y) in_registers(.reg .f32 %x) {
mul.rn.f32 %y, %x, 0f40400000;
ret;
}
.func (.param .f32 y) in_frames(.param .f32 x) {
.reg .f32 %v;
ld.param.f32 %v, [x];
sub.rn.f32 %v, %v, 0f40A00000;
st.param.f32 [y], %v;
ret;
})");
    expect_cause(bisect(ptx, {{"0f3F800000", "0f3F900000"}}), "add.rn.f32", DivergenceCause::changed);
    const auto found = bisect(ptx, {{"0f40400000", "0f40500000"}});
    expect_cause(found, "mul.rn.f32", DivergenceCause::changed);
    EXPECT_EQ(found.function, "in_registers");
    expect_cause(bisect(ptx, {{"0f40A00000", "0f40B00000"}}), "sub.rn.f32", DivergenceCause::changed);
}

}  // namespace d4r::test
