// --bisect and --explain as a user runs them, mostly on recordings of an H100.
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "formats/archive/reader.h"
#include "formats/files.h"
#include "formats/module/image.h"
#include "formats/packed_formats.h"
#include "replay/explain/place.h"
#include "tests/replay/bisect/rig.h"
#include "tests/support/gpu.h"
#include "tests/support/process.h"
#include "tests/support/recording.h"

namespace d4r::test {
namespace {

using testing::AnyOf;
using testing::HasSubstr;
using testing::StartsWith;

std::string recording(const std::string& name) {
    return source_path("tests/hardware/recordings/" + name + ".d4r");
}

ProcessResult run_replay(const std::string& archive, std::vector<std::string> options) {
    options.insert(options.begin(), {build_path("bin/d4r-replay"), archive});
    return run_process(options);
}

nlohmann::json divergence_of(const std::string& archive, std::vector<std::string> options) {
    options.insert(options.end(), {"--bisect", "--json", "-"});
    const ProcessResult result = run_replay(archive, options);
    EXPECT_EQ(result.status, 1) << result.errors;
    return nlohmann::json::parse(result.output).at("first_divergence");
}

std::string words_of(const nlohmann::json& value) {
    return value.is_string() ? value.get<std::string>() : value.dump();
}

void expect_mma_or_approximation(const nlohmann::json& found) {
    EXPECT_THAT(words_of(found.at("text")), AnyOf(StartsWith("mma."), HasSubstr(".approx"))) << found;
    EXPECT_EQ(found.at("cause"), "result");
    EXPECT_NE(found.at("expected"), found.at("actual"));
    for (const nlohmann::json& operand : found.at("operands")) {
        EXPECT_EQ(operand.at("expected"), operand.at("actual"));
    }
}

const std::string reversal_ptx = R"(.version 8.0
.target sm_89
.address_size 64
.file 1 "reverse.cu"
.visible .entry reverse(.param .u64 source, .param .u64 result, .param .u32 count) {
.reg .b32 %r<6>; .reg .f32 %f<5>; .reg .b64 %rd<3>;
.shared .align 4 .b8 tile[256];
ld.param.u64 %rd0, [source];
ld.param.u64 %rd1, [result];
mov.u32 %r0, %tid.x;
mad.wide.u32 %rd0, %r0, 4, %rd0;
ld.global.f32 %f0, [%rd0];
.loc 1 7 3
mul.rn.f32 %f1, %f0, 0f40000000;
mov.u32 %r1, tile;
mad.lo.s32 %r2, %r0, 4, %r1;
st.shared.f32 [%r2], %f1;
bar.sync 0;
mad.lo.s32 %r3, %r0, -4, %r1;
ld.shared.f32 %f2, [%r3+252];
shfl.sync.down.b32 %f3, %f2, 2, 31, -1;
mad.wide.u32 %rd1, %r0, 4, %rd1;
st.global.f32 [%rd1], %f3;
ret;
})";

}  // namespace

TEST(BisectCommand, APassHasNoDivergence) {
    const ProcessResult result =
        run_replay(recording("example"), {"--backend", "cpu", "--launch", "1", "--bisect", "--json", "-"});
    EXPECT_EQ(result.status, 0);
    EXPECT_TRUE(nlohmann::json::parse(result.output).at("first_divergence").is_null());
}

TEST(BisectCommand, AnEditedCopyIsReportedWithBothLinesAndItsSource) {
    const ScratchFolder folder;
    record_kernel(folder / "run.d4r", reversal_ptx, "reverse", {.block = {64}});
    std::string edited = "// tuned\n\n" + reversal_ptx;
    edited.replace(edited.find("0f40000000"), 10, "0f40000001");
    const std::string engine = write_engine(folder, edited);
    for (const std::vector<std::string>& backend :
         {std::vector<std::string>{"--backend", "cpu"}, {"--backend", "cuda", "--driver", "cpu"}}) {
        std::vector<std::string> options = backend;
        options.insert(options.end(), {"--engine", engine});
        const nlohmann::json found = divergence_of(folder / "run.d4r", options);
        EXPECT_EQ(found.at("launch"), 1);
        EXPECT_EQ(found.at("kernel"), "reverse");
        EXPECT_EQ(found.at("line"), 14);
        EXPECT_EQ(found.at("register"), "%f1");
        EXPECT_EQ(found.at("edited").at("line"), 16);
        EXPECT_EQ(found.at("source").at("line"), 7);
        EXPECT_EQ(found.at("thread").at(0), 61);
        EXPECT_EQ(found.at("context").at(8).at("line"), 14);
    }
    const ProcessResult shown = run_replay(folder / "run.d4r", {"--backend", "cpu", "--engine", engine, "--bisect"});
    EXPECT_THAT(shown.output, HasSubstr("First divergence: launch 1 (reverse), line 14"));
    EXPECT_THAT(shown.output, HasSubstr("from reverse.cu:7:3"));
}

TEST(BisectCommand, OtherNumericsPartFromTheRecordingAtATensorCore) {
    const nlohmann::json found = divergence_of(recording("example"), {"--numerics", "ada", "--launch", "1-6"});
    EXPECT_EQ(found.at("launch"), 5);
    EXPECT_THAT(words_of(found.at("text")), StartsWith("mma."));
    expect_mma_or_approximation(found);
}

TEST(BisectCommand, AReplayedArchiveStandsForItsNumerics) {
    const ScratchFolder folder;
    run_replay(recording("example"), {"--numerics", "ieee", "--launch", "5", "-o", folder / "ieee.d4r"});
    const nlohmann::json found =
        divergence_of(recording("example"), {"--numerics", "ada", "--launch", "5", "--reference", folder / "ieee.d4r"});
    EXPECT_THAT(words_of(found.at("expected_from")), HasSubstr("ieee numerics"));
    expect_mma_or_approximation(found);
}

TEST(BisectCommand, ProbesOnTheCudaBackEndNameWhatTracesName) {
    const nlohmann::json probed = divergence_of(
        recording("example"),
        {"--backend", "cuda", "--driver", "cpu", "--reference", "cpu", "--numerics", "ieee", "--launch", "8"});
    expect_mma_or_approximation(probed);
    EXPECT_THAT(words_of(probed.at("actual_from")), HasSubstr("through probes"));
    EXPECT_GT(probed.at("compile_seconds"), 0);
}

TEST(BisectCommand, AMultiplyAddThatPtxasFusedOtherwiseIsFoundWithoutTheGpu) {
    // The recording that a GPU would have made, had ptxas fused one product more.
    const ScratchFolder folder;
    const ArchiveReader archive(recording("science_fast_math"));
    std::string ptx = ptx_for(archive.read(archive.module(archive.modules().front()).image), 90).value();
    const std::string sum = "add.ftz.f32 %f53, %f50, %f9;";
    ptx.replace(ptx.find(sum, ptx.find(".entry _Z9ray_marchIf")), sum.size(),
                "fma.rn.ftz.f32 %f53, %f52, 0f3DCCCCCD, %f50;");
    write_file(folder / "fused.ptx", bytes_of(ptx));
    write_file(folder / "engine.json", bytes_of(R"({"kernels": [{"match": ".*", "file": "fused.ptx"}]})"));
    run_replay(recording("science_fast_math"),
               {"--backend", "cpu", "--launch", "8", "--engine", folder / "engine.json", "-o", folder / "fused.d4r"});

    const nlohmann::json found = divergence_of(folder / "fused.d4r", {"--backend", "cpu"});
    EXPECT_EQ(found.at("line"), 1744);
    EXPECT_EQ(found.at("cause"), "fusion") << found;
    EXPECT_THAT(words_of(found.at("text")), AnyOf(StartsWith("add."), StartsWith("sub.")));
}

TEST(BisectCommand, AShaderEndsAtTheStageOfItsPlantedFault) {
    const ProcessResult result =
        run_replay(recording("example"), {"--backend", "cpu", "--launch", "25", "--bisect", "--json", "-", "--engine",
                                          source_path("examples/engines/faulty/engine.json")});
    if (result.status == 2 && result.errors.find("vulkan") != std::string::npos) {
        GTEST_SKIP() << result.errors;
    }
    const nlohmann::json found = nlohmann::json::parse(result.output).at("first_divergence");
    EXPECT_EQ(found.at("depth"), "stage") << found;
    EXPECT_EQ(found.at("stage"), "stored");
    EXPECT_EQ(found.at("ulps"), 1);
}

TEST(GpuBisect, CudaPartsFromIeeeNumericsAtAnMmaOrAnApproximation) {
    if (!has_nvidia_gpu()) {
        GTEST_SKIP() << "no NVIDIA GPU";
    }
    for (const char* launch : {"5", "8"}) {
        expect_mma_or_approximation(divergence_of(recording("example"), {"--backend", "cuda", "--reference", "cpu",
                                                                         "--numerics", "ieee", "--launch", launch}));
    }
}

TEST(ExplainCommand, FollowsAShuffleAndSharedMemoryBackToALoad) {
    const ScratchFolder folder;
    record_kernel(folder / "run.d4r", reversal_ptx, "reverse", {.block = {64}});
    const ProcessResult result = run_replay(folder / "run.d4r", {"--explain", "2:0x15", "--json", "-"});
    ASSERT_EQ(result.status, 0) << result.errors;
    const nlohmann::json steps = nlohmann::json::parse(result.output).at("steps");
    std::vector<std::pair<int, int>> lines_and_threads;
    for (const nlohmann::json& step : steps) {
        lines_and_threads.emplace_back(step.at("line"), step.at("thread").at(0));
    }
    const std::vector<std::pair<int, int>> expected = {{23, 5}, {21, 5}, {20, 7}, {17, 56}, {14, 56}, {12, 56}};
    EXPECT_EQ(lines_and_threads, expected);
    EXPECT_EQ(steps.back().at("memory"), "offset 224 of resource 1");

    const ProcessResult shallow = run_replay(folder / "run.d4r", {"--explain", "2:21", "--explain-depth", "2"});
    EXPECT_THAT(shallow.output, HasSubstr("was written by launch 1 (reverse)"));
    EXPECT_THAT(shallow.output, HasSubstr("in thread (7, 0, 0)"));
    EXPECT_THAT(shallow.output, testing::Not(HasSubstr("st.shared")));
}

TEST(ExplainCommand, AChannelIsFoundWhereItsFormatKeepsIt) {
    const ScratchFolder folder;
    Recording made(folder / "run.d4r", reversal_ptx);
    made.launch("reverse", {{made.image({{vulkan_format::bgra8, 4}, 2, 1})},
                            {made.image({{vulkan_format::rg11_b10, 4}, 2, 1})},
                            {made.image({{ChannelFormat::float16, 4}, 2, 1})}});
    made.writer.finish();
    const ArchiveReader archive(folder / "run.d4r");
    for (const auto& [place, offset] : {std::pair("1:1,0,r", 6), {"1:1,0,b", 4}, {"2:1,0,b", 6}, {"3:1,0,b", 12}}) {
        EXPECT_EQ(replay::find_byte(archive, place).offset, offset) << place;
    }
}

TEST(ExplainCommand, AReportThatItWouldNotWriteIsRefused) {
    const ScratchFolder folder;
    const ProcessResult result = run_replay(recording("example"), {"--explain", "12:0", "--html", folder / "a.html"});
    EXPECT_EQ(result.status, 2);
    EXPECT_THAT(result.errors, HasSubstr("leave out --html"));
}

TEST(ExplainCommand, BadPlacesAreRefusedWithTheReason) {
    const ScratchFolder folder;
    record_kernel(folder / "run.d4r", reversal_ptx, "reverse", {.block = {64}});
    for (const auto& [place, reason] :
         {std::pair("2", "expected RESOURCE:OFFSET"), std::pair("2:x", "expected RESOURCE:OFFSET"),
          std::pair("9:0", "d4r-archive info"), std::pair("2:1,1", "has no pixels"), std::pair("2:131072", "has only"),
          std::pair("2:256", "no recorded launch")}) {
        const ProcessResult result = run_replay(folder / "run.d4r", {"--explain", place});
        EXPECT_EQ(result.status, 2) << place;
        EXPECT_THAT(result.errors, HasSubstr(reason));
    }
}

}  // namespace d4r::test
