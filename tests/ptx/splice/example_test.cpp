// Each kind of splice on the example's H100 recording: ptxas takes it, and it replays with the H100's bytes.
#include "formats/inspect/ptx_sources.h"
#include "tests/ptx/splice/fixture.h"
#include "tests/support/gpu.h"

namespace d4r::test {
namespace {

struct ExampleSplice {
    std::string name;
    std::string kernel;
    std::string steps;
    std::string account;  // a part of what the command says
};

const ExampleSplice example_splices[] = {
    {"Tail", "encoder0", R"({"tail": "after the third bar.sync", "call": "tail"})", "became a call to tail"},
    {"TailAfterALoop", "exposure", R"({"tail": "before the first shfl", "call": "tail"})", "became a call to tail"},
    {"TailPastAnEarlyExit", "reconstruct", R"({"tail": "before tex 4", "call": "tail"})", "became a call to tail"},
    {"Body", "encoder1", R"({"body": true, "call": "{kernel}_body"})", "encoder1_body with 0 inputs and 0 results"},
    {"BodyWithGlobals", "adapt", R"({"body": true, "call": "body"})", "0 inputs"},
    {"RangeByValue", "encoder0", R"({"replace": "mma 1 to 12", "call": "products", "expect": {"mma": 12}})", "kept"},
    {"RangeOverBarriers", "bottleneck", R"({"replace": "mma 3 to the last mma", "call": "products"})", "products"},
    {"RangeThroughSharedMemory", "guide",
     R"({"replace": "mma 1 to 4", "call": "products", "results": "shared", "threads": 32})", "8 results"},
    {"RangeThroughABlockBarrier", "decoder0",
     R"({"replace": "mma 2 to 5", "call": "products", "results": "shared", "threads": 128, "barrier": "block"})",
     "products"},
    {"RangeBetweenFusedOperations", "exposure", R"({"replace": "mul.f32 2 to before lg2 1", "call": "luminance"})",
     "luminance"},
    {"SurfaceStores", "reconstruct", R"({"rewrite": "surface_stores", "call": "store"})", "rewrote 1 instruction"},
    {"FormattedStores", "guide",
     R"({"rewrite": "surface_stores", "only": "sust.p", "call": "store", "expect": {"count": 4}})", "rewrote 4"},
    {"Fp8Conversions", "encoder0", R"({"rewrite": "fp8_conversions", "call": "d4r_{form}"})", "rewrote"},
    {"Several", "decoder1",
     R"({"rewrite": "fp8_conversions", "call": "{form}"}, {"replace": "mma 1 to 4", "call": "first"},
                               {"replace": "after mma 4 to mma 9", "call": "second"}, {"tail": "before the last mma", "call": "rest"})",
     "rest"},
};

class SplicedExample : public PtxCommand, public testing::WithParamInterface<ExampleSplice> {
protected:
    static std::string recipe() { return text(R"({{"unlinked": "original", "steps": [{}]}})", GetParam().steps); }

    void expect_identical_on(const std::string& backend) {
        write("recipe.json", recipe());
        write("engine.json", text(R"({{"kernels": [{{"match": "{}", "splice": "recipe.json"}}]}})", GetParam().kernel));
        const ProcessResult result = run("d4r-replay", {example, "--engine", path("engine.json"), "--backend", backend,
                                                        "--kernel", "^" + GetParam().kernel + "$", "--require-native"});
        EXPECT_THAT(result, EndsWithStatus(0));
        EXPECT_THAT(result.output, HasSubstr("2 launches are byte-identical"));
    }
};

TEST_P(SplicedExample, ReplaysByteIdentically) {
    expect_identical_on("cpu");
}

TEST_P(SplicedExample, IsAcceptedByPtxas) {
    const ProcessResult result = splice(example, recipe(), {"--kernel", GetParam().kernel});
    ASSERT_THAT(result, EndsWithStatus(0));
    EXPECT_THAT(result.output, HasSubstr(GetParam().account));
    if (!has_ptxas()) {
        GTEST_SKIP() << "ptxas is not installed";
    }
    EXPECT_THAT(assemble("spliced.ptx", GetParam().kernel), EndsWithStatus(0));
}

class SplicedExampleOnCuda : public SplicedExample {};

TEST_P(SplicedExampleOnCuda, ReplaysByteIdentically) {
    if (!has_nvidia_gpu()) {
        GTEST_SKIP() << "no NVIDIA GPU";
    }
    expect_identical_on("cuda");
}

const auto name_of_splice = [](const auto& each) { return each.param.name; };
INSTANTIATE_TEST_SUITE_P(Kinds, SplicedExample, testing::ValuesIn(example_splices), name_of_splice);
INSTANTIATE_TEST_SUITE_P(Gpu, SplicedExampleOnCuda, testing::ValuesIn(example_splices), name_of_splice);

class ExampleOn : public PtxCommand, public testing::WithParamInterface<std::string> {
protected:
    void SetUp() override {
        if (GetParam() == "cuda" && !has_nvidia_gpu()) {
            GTEST_SKIP() << "no NVIDIA GPU";
        }
    }

    ProcessResult replay_entry(const std::string& kernel, const std::string& keys,
                               const std::vector<std::string>& options = {}) {
        write("engine.json", text(R"({{"kernels": [{{"match": "{}", {}}}]}})", kernel, keys));
        std::vector<std::string> words{example,    "--engine", path("engine.json"), "--backend",
                                       GetParam(), "--kernel", "^" + kernel + "$",  "--require-native"};
        words.insert(words.end(), options.begin(), options.end());
        return run("d4r-replay", words);
    }
};

// The example has floors where DLSS has roundings. floor(a) is trunc(a + 2^22) - 2^22 only if that sum is rounded
// toward zero, so this is the idiom in a place where getting it wrong shows.
TEST_P(ExampleOn, TheRoundingIdiomKeepsItsResults) {
    std::string source;
    for (const inspect::PtxSource& each : inspect::ptx_sources_of(example, false).modules) {
        source = each.text.find(".entry reconstruct") != std::string::npos ? each.text : source;
    }
    const std::string floor = "cvt.rmi.f32.f32";
    for (std::size_t place = 0; (place = source.find(floor)) != std::string::npos;) {
        const std::size_t comma = source.find(',', place);
        const std::size_t end = source.find(';', place);
        source.replace(
            place, end - place,
            text("add.rz.ftz.f32 {0}, {1}, 0f4A800000; cvt.rzi.f32.f32 {0}, {0}; sub.rn.f32 {0}, {0}, 0f4A800000",
                 source.substr(place + floor.size(), comma - place - floor.size()),
                 source.substr(comma + 1, end - comma - 1)));
    }
    write("idiom.ptx", source);
    const std::string recipe =
        R"({"match": "reconstruct", "steps": [{"rewrite": "rounding", "expect": {"count": 2}}]})";
    ASSERT_THAT(splice(path("idiom.ptx"), recipe), EndsWithStatus(0));
    EXPECT_THAT(contents("spliced.ptx"), Not(HasSubstr("add.rz")));
    EXPECT_THAT(replay_entry("reconstruct", R"("file": "spliced.ptx")"), EndsWithStatus(0));
    if (has_ptxas()) {
        EXPECT_THAT(assemble("spliced.ptx", "reconstruct"), EndsWithStatus(0));
    }

    for (std::size_t place = 0; (place = source.find("add.rz")) != std::string::npos;) {
        source.replace(place, 6, "add.rn");
    }
    write("nearest.ptx", source);
    EXPECT_THAT(replay_entry("reconstruct", R"("file": "nearest.ptx")"), EndsWithStatus(1));
}

TEST_P(ExampleOn, ACalleeInCudaSourceIsLinkedAndJudged) {
    const std::string entry =
        R"("splice": {"steps": [{"rewrite": "fp8_conversions", "call": "to_e4m3"}]}, "file": "callee.cu")";
    const std::string callee = R"cu(
        extern "C" __device__ unsigned to_e4m3(float high, float low) {
            unsigned short pair;
            asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;" : "=h"(pair) : "f"(SIGN high), "f"(low));
            return pair;
        })cu";
    write("callee.cu", "#define SIGN +" + callee);
    const ProcessResult right = replay_entry("features", entry);
    if (right.output.find("NVRTC") != std::string::npos && right.status != 0) {
        GTEST_SKIP() << "NVRTC is not installed";
    }
    EXPECT_THAT(right, EndsWithStatus(0));
    write("callee.cu", "#define SIGN -" + callee);
    EXPECT_THAT(replay_entry("features", entry), EndsWithStatus(1));
}

INSTANTIATE_TEST_SUITE_P(Cpu, ExampleOn, testing::Values("cpu"));
INSTANTIATE_TEST_SUITE_P(Gpu, ExampleOn, testing::Values("cuda"));

}  // namespace
}  // namespace d4r::test
