// What --lean stores, and what it only names.
#include "capture/writing/lean_policy.h"
#include "formats/archive/verify.h"
#include "formats/lean.h"
#include "tests/capture/captured_run.h"

namespace d4r::test {
namespace {

// Whether any chunk is only named. Each chunk must be the full recording's, or its digest.
bool is_regenerated(const CapturedRun& lean, const Lean& marks, const Content& named, const Bytes& expected) {
    const std::vector<ChunkId> chunks = lean.archive().chunks_of(named);
    bool is_any_absent = false;
    for (std::uint64_t index = 0; index < chunks.size(); ++index) {
        const ByteView bytes = chunk_of(ByteView(expected), index);
        const bool is_stored = lean.archive().has_chunk(chunks[index]);
        EXPECT_EQ(chunks[index], is_stored ? chunk_id_of(bytes) : lean_digest_of(bytes, marks.seed));
        is_any_absent |= !is_stored;
    }
    return is_any_absent;
}

// A word for each launch of `scale`: for its output, input and history, before and after, `s` if stored and else `d`.
std::string storage_of(const CapturedRun& lean, const CapturedRun& full) {
    EXPECT_THAT(verify_archive(lean.path(), {}).damage, testing::IsEmpty());
    const std::vector<Launch> expected = full.launches();
    std::string words;
    for (const Launch& launch : lean.launches()) {
        std::string word;
        for (std::size_t index = 0; index < launch.resources.size(); ++index) {
            for (const auto state : {&ResourceUse::before, &ResourceUse::after}) {
                const Bytes bytes = full.archive().read(expected.at(launch.index - 1).resources.at(index).*state);
                word += is_regenerated(lean, launch.lean.value(), launch.resources[index].*state, bytes) ? 'd' : 's';
            }
        }
        words += launch.kernel == "scale" ? word + " " : "";
    }
    return words;
}

std::string cause_in(const std::string& body, const std::string& functions = "") {
    return capture::find_order_dependence(functions + ".entry other() { red.add.f64 [%rd1], %fd1; }\n" +
                                          ".visible .entry kernel(.param .u64 p) .maxntid 32, 1, 1 {" + body + "}")
        .at("kernel");
}

}  // namespace

TEST_P(Capture, LeanStoresInputsAndFullStatesAndNamesTheRest) {
    const CapturedRun full = record("frames_with_history");
    std::set<std::uint64_t> seeds;
    for (const char* place : {"device", "host"}) {
        const CapturedRun lean = record("frames_with_history", {"--lean", "--lean-keep", "none", "--full-state-every",
                                                                "4", "--frame-start", "advance", "--scan", place});
        EXPECT_EQ(storage_of(lean, full), "sdssss ddssdd ddssdd ddssdd sdssss ddssdd ") << place;
        EXPECT_EQ(lean.launches().at(7).lean->full_state, 1U);
        EXPECT_EQ(lean.launches().at(8).lean->full_state, 9U);
        seeds.insert(lean.launches().at(0).lean->seed);
    }
    EXPECT_EQ(seeds.size(), 2U);
}

TEST_P(Capture, LeanBeginsAFullStateAfterFramesThatWereLeftOut) {
    const CapturedRun lean = record("frames_with_history", {"--lean", "--lean-keep", "none", "--frames", "1-2,5-6",
                                                            "--frame-start", "advance", "--scan", "device"});
    EXPECT_EQ(storage_of(lean, record("frames_with_history")), "sdssss ddssdd sdssss ddssdd ");
}

TEST_P(Capture, LeanFollowsStreamsThatOvertakeEachOther) {
    const CapturedRun lean = record("large_and_overtaken", {"--lean", "--lean-keep", "none", "--scan", "device"});
    EXPECT_EQ(storage_of(lean, record("large_and_overtaken")), "");
    EXPECT_EQ(lean.launches().size(), 5U);
}

TEST(LeanCapture, OutputsOfAnotherDriverAreKept) {
    const CapturedRun lean("cpu", scenario("frames_with_history"), {"--lean"});
    EXPECT_THAT(storage_of(lean, {"cpu", scenario("frames_with_history")}), testing::Not(testing::HasSubstr("d")));
    EXPECT_EQ(lean.launches().at(0).lean->kept_because, "the driver is not NVIDIA's");
}

TEST(LeanCapture, OutputsAreKeptForTheCausesThatTheUserLeavesOn) {
    const auto reason = [](const char* keep, std::string_view image) {
        const capture::Settings settings({.lean = "Yes", .lean_keep = keep});
        const std::array images{bytes_of(image)};
        return capture::LeanPolicy(settings, 1)
            .decide({.index = 1, .frame = 1, .kernel = "sum"}, images, {.driver_kind = DriverKind::nvidia})
            .kept_because;
    };
    const std::string_view summing = ".version 8.0\n.entry sum() { red.global.add.f32 [%rd1], %f1; }";
    const std::string_view machine_code = "\177ELF";
    EXPECT_EQ(reason("", summing), "its kernel uses red.global.add.f32");
    EXPECT_EQ(reason("No-PTX, driver,", summing), "");
    EXPECT_EQ(reason("", machine_code), "its kernel has no PTX");
    EXPECT_EQ(reason("atomics", machine_code), "");
    EXPECT_EQ(reason("", ".version 8.0\n.entry sum() { ret; }"), "");
}

TEST(LeanCapture, OnlyAtomicsWhoseOrderShowsCount) {
    EXPECT_EQ(cause_in("red.global.add.u32 [%rd1], 1; red.global.max.noftz.f16 [%rd1], %h1;"), "");
    EXPECT_EQ(cause_in("atom.global.add.u32 %r1, [%rd1], 1; atom.or.b32 _, [%rd1], 1; // atom.exch %r1\n"), "");
    EXPECT_EQ(cause_in("{ atom.shared.add.u32 %r1, [%rd1], 1; } st.u32 [%rd2], %r1;"),
              "the result of atom.shared.add.u32");
    EXPECT_EQ(cause_in("@%p atom.global.add.noftz.bf16x2 %r1, [%rd1], %r2;"), "atom.global.add.noftz.bf16x2");
    EXPECT_EQ(cause_in("atom.cas.b32 %r1, [%rd1], 0, 1;"), "atom.cas.b32");
    EXPECT_EQ(cause_in("mov.u64 %rd1, %clock64;"), "%clock64");
    const std::string functions =
        ".func inner(); .func (.param .b32 r) outer() { call inner; } .func inner() { atom.exch.b32 _, [%rd1], 1; }";
    EXPECT_EQ(cause_in("ret;", functions), "");
    EXPECT_EQ(cause_in("call.uni (r), outer, ();", functions), "atom.exch.b32");
    EXPECT_EQ(cause_in("shape: .callprototype _ (); call %rd1, (), shape;", functions), "atom.exch.b32");
}

}  // namespace d4r::test
