// Which argument words are proven to be addresses and handles, and when the analysis admits that it cannot tell.
#include "ptx/analysis/provenance.h"

#include "tests/ptx/modules.h"

namespace d4r::ptx {
namespace {

// %d0 to %d3 hold the parameters. Words with no use are left out of the summary.
std::string traced(std::string_view statements, std::string_view declarations = "") {
    const ParsedKernel parsed(
        text("ld.param.u64 %d0, [p0]; ld.param.u64 %d1, [p1]; ld.param.u64 %d2, [p2]; ld.param.u64 %d3, [p3];\n{}",
             statements),
        declarations);
    const ArgumentProvenance provenance = trace_arguments(parsed.module, parsed.kernel);
    std::string summary;
    for (const ArgumentUse& use : provenance.uses) {
        const std::string roles =
            text("{}{}{}{}{}", use.address ? " address" : "", use.maybe_address ? " maybe" : "",
                 use.texture ? " texture" : "", use.surface ? " surface" : "", use.data ? " data" : "");
        summary += roles.empty() ? "" : text("{}{}; ", use.offset, roles);
    }
    for (const auto& [line, what] : {std::pair{provenance.loaded_address_line, "loaded address"},
                                     std::pair{provenance.loaded_handle_line, "loaded handle"},
                                     std::pair{provenance.untracked_line, "untracked"}}) {
        summary += line == 0 ? "" : text("{} at {}; ", what, line);
    }
    return summary.substr(0, summary.rfind(';'));
}

TEST(Provenance, TellsBasesFromOffsets) {
    EXPECT_EQ(traced("shl.b64 %d4, %d1, 2; add.u64 %d5, %d4, %d0; st.u64 [%d5], %d2;"), "0 address; 8 data; 16 data");
    EXPECT_EQ(traced("mad.lo.s64 %d4, %d1, 4, %d0; ld.global.u32 %r0, [%d4];"), "0 address; 8 data");
    EXPECT_EQ(traced("add.u64 %d4, %d0, %d1; ld.u8 %h0, [%d4];"), "0 maybe; 8 maybe");
    EXPECT_EQ(traced("cvta.to.global.u64 %d4, %d1; add.u64 %d4, %d0, %d4; ld.global.u8 %h0, [%d4];"),
              "0 data; 8 address");
    EXPECT_EQ(traced("add.u64 %d4, %d0, %d1; ld.u8 %h0, [%d4]; ld.u8 %h0, [%d0];"), "0 address; 8 data");
    EXPECT_EQ(traced("cp.async.ca.shared.global [%d0], [%d1], 4;"), "0 data; 8 address");
    EXPECT_EQ(traced("mov.u64 %d4, table; add.u64 %d4, %d4, %d0; ld.global.u8 %h0, [%d4];", ".global .u8 table[9];"),
              "0 data");
}

TEST(Provenance, FollowsLoopsSelectionsAndReusedRegisters) {
    EXPECT_EQ(traced("loop: ld.u32 %r0, [%d0]; add.u64 %d0, %d0, 4; setp.lt.u64 %p0, %d0, %d1; @%p0 bra loop;"),
              "0 address; 8 address");
    EXPECT_EQ(traced("selp.b64 %d4, %d0, %d1, %p0; @%p1 mov.b64 %d4, %d2; st.u32 [%d4], 1;"),
              "0 address; 8 address; 16 address");
    EXPECT_EQ(traced("mov.b64 %d4, %d0; st.u64 [%d1], %d4; mov.b64 %d4, %d2; ld.u32 %r0, [%d4];"),
              "0 data; 8 address; 16 address");
}

TEST(Provenance, TestsThatAMoveCannotChangeAreNotData) {
    EXPECT_EQ(traced("setp.eq.u64 %p0, %d0, 0; cvt.u32.u64 %r0, %d0; and.b32 %r1, %r0, 15; st.u32 [%d0], %r1;"),
              "0 address");
    EXPECT_EQ(traced("sub.u64 %d4, %d1, %d0; st.u64 [%d0], %d4;"), "0 address; 8 address");
    EXPECT_EQ(traced("cvt.u32.u64 %r0, %d0; st.u32 [%d0], %r0;"), "0 address data");
    EXPECT_EQ(traced("setp.lt.u64 %p0, %d0, 4096; @%p0 st.u64 [%d0], 1;"), "0 address data");
}

TEST(Provenance, FindsHandlesAndWhatComesFromMemory) {
    EXPECT_EQ(traced("tex.1d.v4.f32.s32 {%f0, %f1, %f2, %f3}, [%d0, {%r0}]; sust.b.1d.b32.zero [%d1, {%r0}], %f0;"
                     "txq.width.b32 %r0, [%d2];"),
              "0 texture; 8 surface; 16 texture");
    EXPECT_EQ(traced("ld.v2.u64 {%d4, %d5}, [%d0];\nst.u32 [%d4+8], 1;\nsuq.width.b32 %r0, [%d5];"),
              "0 address; loaded address at 6; loaded handle at 7");
    EXPECT_EQ(traced("ld.u64 %d4, [%d0]; mad.lo.u64 %d5, %d4, 4, %d1; st.u32 [%d5], 1;"), "0 address; 8 address");
}

TEST(Provenance, ReadsParametersThroughRegistersAndInHalves) {
    EXPECT_EQ(traced("mov.b64 %d4, p1; add.s64 %d4, %d4, 32; ld.param.u64 %d5, [%d4+-32]; st.u32 [%d5], 1;"),
              "8 address");
    EXPECT_EQ(traced("ld.param.v2.u32 {%r0, %r1}, [p2]; mov.b64 %d4, {%r0, %r1}; st.u32 [%d4], 1;"), "16 address");
    EXPECT_EQ(traced("mov.b64 {%r0, %r1}, %d3; mov.b64 %d4, {%r0, %r1}; st.u32 [%d4], 1;"), "24 address");
    EXPECT_EQ(traced("ld.param.u32 %r0, [p1+4]; st.u32 [%d0], %r0;"), "0 address; 8 data");
}

TEST(Provenance, AdmitsWhatItCannotFollow) {
    EXPECT_EQ(traced("mov.b64 %d4, p0; mad.wide.u32 %d4, %r0, 8, %d4;\nld.param.u64 %d5, [%d4]; st.u32 [%d5], 1;"),
              "loaded address at 6; untracked at 5");
    EXPECT_EQ(traced("xor.b64 %d4, %d0, %d1; st.u32 [%d4], 1;"), "0 data; 8 data; untracked at 5");
    EXPECT_EQ(traced("add.u64 %d4, %d0, 1; txq.width.b32 %r0, [%d4];"), "0 data; untracked at 5");
}

TEST(Provenance, FollowsCallsAndTheStack) {
    EXPECT_EQ(traced("{ .param .b64 in; .param .b64 out; st.param.b64 [in], %d1; call (out), next, (in);"
                     "ld.param.b64 %d4, [out]; } call store, (%d4, %d2);",
                     ".func (.param .b64 r) next(.param .b64 a) { .reg .b64 x; ld.param.b64 x, [a]; add.u64 x, x, 4;"
                     "st.param.b64 [r], x; } .func store(.reg .b64 at, .reg .b64 value) { st.u64 [at], value; }"),
              "8 address; 16 data");
    const std::string spill =
        ".local .b64 stack[2]; cvta.local.u64 %d4, stack; st.u64 [%d4], %d0; st.u64 [%d4+8], %d1;"
        "ld.u64 %d5, [%d4+8]; st.u32 [%d5], 1;";
    EXPECT_EQ(traced(spill), "8 address");
    EXPECT_EQ(traced(spill + "call outside, (%d4);", ".extern .func outside(.reg .b64 at);"),
              "0 data; 8 address data; loaded address at 5");
}

}  // namespace
}  // namespace d4r::ptx
