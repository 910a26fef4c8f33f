// Translation as a user meets it, on the example's H100 recording and on the differential tester's stored answers.
#include <gmock/gmock.h>

#include <cstdlib>
#include <sstream>
#include <thread>

#include "formats/files.h"
#include "tests/support/gpu.h"
#include "tests/support/paths.h"
#include "tests/support/process.h"
#include "tests/support/recording.h"

namespace d4r::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using Words = std::vector<std::string>;

constexpr const char* image_kernels = "exposure|adapt|prepare|features|guide|reconstruct|sharpen";

class TranslationCommands : public testing::Test {
protected:
    // Returns all that it printed.
    std::string run(int status, const std::string& program, Words words) const {
        words.insert(words.begin(), build_path(program));
        const ProcessResult result = run_process(words, {"D4R_CACHE=" + folder / "cache"});
        EXPECT_EQ(result.status, status) << result.output << result.errors;
        return result.output + result.errors;
    }

    std::string replay(int status, Words options) const {
        options.insert(options.begin(), recording);
        return run(status, "bin/d4r-replay", options);
    }

    // Gives each family's row: its cases, and those refused, exact, known to be inexact, and failing.
    std::map<std::string, std::array<unsigned, 5>> differential(Words options) const {
        options.insert(options.begin(),
                       {"compare", "--vulkan", "--threads", "1", "--answers", source_path("tests/hardware/answers")});
        const std::string output = run(0, "tests/bin/d4r-hardware", options);
        std::istringstream rows(output.substr(output.rfind("failing\n") + 8));
        std::map<std::string, std::array<unsigned, 5>> counts;
        for (std::string family; rows >> family;) {
            for (unsigned& count : counts[family]) {
                rows >> count;
            }
        }
        return counts;
    }

    std::string contents(const std::string& name) const { return std::string(characters_of(read_file(folder / name))); }

    const ScratchFolder folder;
    const std::string recording = source_path("tests/hardware/recordings/example.d4r");
};

TEST_F(TranslationCommands, TheExamplesImageKernelsAreExact) {
    EXPECT_THAT(replay(0, {"--backend", "vulkan", "--kernel", image_kernels}), HasSubstr("replayed on vulkan"));
}

TEST_F(TranslationCommands, TheExamplesFirstEncoderIsExact) {
    replay(0, {"--backend", "vulkan", "--kernel", "encoder0", "--frames", "2"});
}

TEST_F(TranslationCommands, TheExamplesOtherLayersAreExact) {
    if (std::getenv("D4R_SLOW_TESTS") == nullptr) {
        GTEST_SKIP() << "lavapipe takes minutes to compile them; set D4R_SLOW_TESTS=1";
    }
    replay(0, {"--backend", "vulkan", "--kernel", "coder|bottleneck"});
}

TEST_F(TranslationCommands, ArithmeticGivesTheH100sAnswersAndNoneIsRefused) {
    auto counts = differential({"integer", "bits", "floating", "half", "warp", "atomics", "--shard", "7/70"});
    counts.merge(differential({"comparison", "conversion", "immediates", "--shard", "7/600"}));
    EXPECT_EQ(counts.size(), 9);
    for (const auto& [family, row] : counts) {
        EXPECT_EQ(row[2], row[0]) << family;
    }
}

TEST_F(TranslationCommands, OtherFamiliesGiveTheH100sAnswers) {
    const auto counts = differential({"approximations", "barriers", "control", "memory", "texture_filtering",
                                      "texture_levels", "surface_*", "--shard", "1/120"});
    EXPECT_EQ(counts.size(), 8);
    for (const auto& [family, row] : counts) {
        EXPECT_GT(row[2], 0) << family;
    }
}

TEST_F(TranslationCommands, EachRelaxationHasItsOwnSwitch) {
    const Words exposure = {"--backend", "vulkan", "--kernel", "exposure", "--frames", "2", "--relax"};
    const auto relaxing = [&](int status, const Words& more) {
        Words options = exposure;
        options.insert(options.end(), more.begin(), more.end());
        return replay(status, options);
    };
    EXPECT_THAT(relaxing(0, {"Checks,matrices"}), HasSubstr("exact but for matrices, checks; mma "));
    EXPECT_THAT(relaxing(1, {"approximations"}), HasSubstr("different"));
    EXPECT_THAT(relaxing(2, {"speed"}), HasSubstr("expected all, or some of arithmetic"));
    EXPECT_THAT(replay(2, {"--backend", "cpu", "--relax", "all"}), HasSubstr("--relax belongs to --backend vulkan"));
    replay(0, {"--backend", "vulkan", "--kernel", "prepare|features|sharpen", "--frames", "2", "--relax", "all",
               "--max-differing-share", "0.05"});
}

TEST_F(TranslationCommands, ProbesReadTheirRegisters) {
    Words probing = {"--backend", "vulkan", "--reference", "cpu", "--launch", "14", "--probe", "after lg2 1"};
    replay(0, probing);
    probing.insert(probing.end(), {"--relax", "approximations"});
    EXPECT_THAT(replay(1, probing), HasSubstr("%f31"));
}

TEST_F(TranslationCommands, BisectNamesTheInstructionThatAShaderComputesOtherwise) {
    EXPECT_THAT(replay(1, {"--backend", "vulkan", "--relax", "approximations", "--launch", "14", "--bisect"}),
                testing::AllOf(HasSubstr("line 83: its operands agree"), HasSubstr("vulkan, through probes")));
}

TEST_F(TranslationCommands, WrittenShadersAreAnEngine) {
    const Words translating = {"translate", recording, "--kernel", "adapt|prepare", "-o", folder / "port"};
    EXPECT_THAT(run(0, "bin/d4r-ptx", translating), HasSubstr("buffer(special_functions)"));
    EXPECT_THAT(contents("port/prepare.comp"),
                testing::ContainsRegex(R"(r[0-9]+ = gl_WorkGroupID.x;  // [0-9]+: mov.u32)"));
    replay(0, {"--engine", folder / "port", "--kernel", "adapt|prepare", "--require-native"});
    EXPECT_THAT(run(2, "bin/d4r-ptx", translating), HasSubstr("pass --overwrite"));
}

TEST_F(TranslationCommands, PlainPtxNeedsItsBlockAndImagesNamed) {
    Words translating = {"translate",    source_path("examples/kernels/output.ptx"), "--kernel", "sharpen", "-o",
                         folder / "port"};
    EXPECT_THAT(run(2, "bin/d4r-ptx", translating), HasSubstr("with --block"));
    translating.insert(translating.end(), {"--block", "16X16"});
    EXPECT_THAT(run(2, "bin/d4r-ptx", translating), HasSubstr("name its format, as in --image 0=rgba16f"));
    EXPECT_FALSE(std::filesystem::exists(folder / "port"));
    translating.insert(translating.end(),
                       {"--image", "0=RGBA16F,texels", "--image", "8=rgba8,linear", "--image", "16=rgba16f"});
    EXPECT_THAT(run(0, "bin/d4r-ptx", translating), AllOf(HasSubstr("texture(0)"), HasSubstr("surface(16)")));
}

TEST_F(TranslationCommands, AnExportedModelRunsItsTranslations) {
    EXPECT_THAT(
        run(0, "bin/d4r-archive", {"export-model", recording, "--kernel", "adapt|sharpen", "-o", folder / "model"}),
        HasSubstr("translated 2 stages"));
    EXPECT_THAT(contents("model/model.json"), HasSubstr("sharpen.spv"));
    EXPECT_THAT(replay(0, {"--engine", folder / "model", "--kernel", "adapt|sharpen"}), HasSubstr("vulkan"));
}

TEST_F(TranslationCommands, ABlockOfOneThreadStandsForTheRequiredOne) {
    const std::string archive = folder / "required.d4r";
    Recording made(archive, R"(.version 8.0
.target sm_89
.address_size 64
.entry powers(.param .u64 data) .reqntid 2, 2 {
    .reg .b64 %rd1; .reg .b32 %r<3>; .reg .f32 %f1;
    ld.param.u64 %rd1, [data]; mov.u32 %r1, %tid.x; mov.u32 %r2, %tid.y; mad.lo.u32 %r1, %r2, 2, %r1;
    mad.wide.u32 %rd1, %r1, 4, %rd1; ld.global.f32 %f1, [%rd1];
    lg2.approx.ftz.f32 %f1, %f1;
    st.global.f32 [%rd1], %f1;
})");
    const ResourceId data = made.buffer(bytes_from<float>({1, 1, 1, 1}));
    made.launch("powers", {{data, bytes_from<float>({0, 0, 0, 0})}});
    made.overwrite(data, bytes_from<float>({1, 1, 1, 1.0001F}));
    made.launch("powers", {{data, {}}});
    made.writer.finish();

    run(0, "bin/d4r-replay", {archive, "--launch", "1", "--backend", "vulkan"});
    EXPECT_THAT(run(0, "bin/d4r-ptx", {"translate", archive, "-o", folder / "port"}), HasSubstr("2x2x1"));
    run(0, "bin/d4r-replay", {archive, "--launch", "1", "--engine", folder / "port", "--require-native"});
    run(0, "bin/d4r-ptx", {"extract", archive, "-o", folder / "ptx"});
    EXPECT_THAT(
        run(2, "bin/d4r-ptx", {"translate", folder / "ptx/powers.sm_89.ptx", "--block", "4", "-o", folder / "other"}),
        HasSubstr("it needs blocks of 2x2x1 (.reqntid), not 4x1x1"));
    const Words relaxed = {archive,       "--launch", "2",       "--backend",     "vulkan",
                           "--reference", "cpu",      "--relax", "approximations"};
    for (Words options : {Words{"--probe", "after lg2 1"}, Words{"--bisect"}}) {
        options.insert(options.begin(), relaxed.begin(), relaxed.end());
        EXPECT_THAT(run(1, "bin/d4r-replay", options), HasSubstr("lane 3"));
    }
}

using GpuTranslation = TranslationCommands;

TEST_F(GpuTranslation, TheExampleIsExactAndFastModeIsClose) {
    if (!has_nvidia_gpu()) {
        GTEST_SKIP() << "no NVIDIA GPU";
    }
    // The driver takes long over each layer, so they are compiled side by side.
    std::vector<std::jthread> runs;
    for (const char* kernels :
         {"encoder0", "encoder1", "encoder2", "bottleneck", "decoder1", "decoder0", image_kernels}) {
        runs.emplace_back([this, kernels] { replay(0, {"--backend", "vulkan", "--kernel", kernels}); });
    }
    replay(0, {"--backend", "vulkan", "--relax", "all", "--max-differing-share", "0.05"});
}

TEST_F(GpuTranslation, EveryFamilyGivesTheH100sAnswers) {
    if (!has_nvidia_gpu()) {
        GTEST_SKIP() << "no NVIDIA GPU";
    }
    EXPECT_GT(differential({"--shard", "3/60", "--threads", "4"}).at("warp")[2], 0);
}

}  // namespace
}  // namespace d4r::test
