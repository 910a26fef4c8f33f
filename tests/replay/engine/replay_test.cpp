// Engines as a user runs them: PTX, cubins and CUDA source on each driver, shaders on Vulkan, scaffolds and models.
#include "replay/hip/compiler.h"
#include "replay/nvrtc/nvrtc.h"
#include "tests/replay/engine/fixture.h"

namespace d4r::replay::engine {
namespace {

using Options = std::vector<std::string>;

// `packed` is the module's own, and must last from the first use to the second.
constexpr const char* cuda_source = R"(#include <cstdint>
#include "step.h"
__device__ uint32_t total;
__device__ uint32_t packed[4];
namespace port {
__global__ void pack(const uint32_t* weights) { packed[threadIdx.x] = weights[threadIdx.x]; }
}
extern "C" __global__ void weigh(const uint32_t*, uint32_t* target, uint32_t factor) {
    target[blockIdx.x] = packed[blockIdx.x] * factor;
}
extern "C" __global__ void raise(const uint32_t* source, uint32_t* target) { target[threadIdx.x] = source[threadIdx.x] + STEP; }
extern "C" __global__ void tally(const uint32_t* source) { atomicAdd(&total, source[threadIdx.x]); }
extern "C" __global__ void paint(cudaSurfaceObject_t surface, const uint32_t* source) {
    surf2Dwrite(source[threadIdx.x], surface, 4 * threadIdx.x, 0);
}
)";

class OnEachBackend : public EngineTest, public testing::WithParamInterface<Options> {
protected:
    void SetUp() override {
        write("recorded.ptx", recorded_ptx());
        if (GetParam().back() == "system" && run("d4r-replay", {path("run.d4r"), "--driver", "system"}).status == 2) {
            GTEST_SKIP() << "no GPU";
        }
    }

    test::ProcessResult replay_with(Options options) const {
        options.insert(options.end(), GetParam().begin(), GetParam().end());
        return replay(options);
    }
};

TEST_P(OnEachBackend, ACopyOfTheModuleSharesItsGlobals) {
    write_entries(R"({"match": ".*", "file": "recorded.ptx"})");
    EXPECT_THAT(replay_with({"--require-native"}), ExitsWith(0));
    EXPECT_THAT(replay_with({"--require-native", "--chained"}), ExitsWith(0));
    EXPECT_THAT(replay_with({"--launch", "7"}), ExitsWith(0));
    write_entries(R"({"match": "tally", "file": "recorded.ptx", "share_globals": false})");
    EXPECT_THAT(replay_with({}), ExitsWith(1));
}

TEST_P(OnEachBackend, PtxMayHaveCommentsInAnyLanguage) {
    write("commented.ptx", "// Größe\n" + recorded_ptx());
    write_entries(R"({"match": "raise", "file": "commented.ptx"})");
    EXPECT_THAT(replay_with({}), ExitsWith(0));
}

TEST_P(OnEachBackend, ReplacesWeightsAndPassesThroughScratch) {
    write("lower.bin", test::bytes_from(Words32{2, 4, 6, 8}));
    write_entries(R"x({"match": "weigh", "file": "recorded.ptx", "buffers": {"raised": {"size": "block.x * 4"}},
        "weights": "lower.bin", "weights_argument": 0,
        "before": [{"entry": "raise", "arguments": ["pointer(0)", "buffer(raised)"]}],
        "arguments": ["recorded", {"value": "buffer(raised)", "offset": 0}]})x");
    EXPECT_THAT(replay_with({}), ExitsWith(0));
    write("lower.bin", test::bytes_from(Words32{2, 4, 6, 9}));
    EXPECT_THAT(replay_with({}), ExitsWith(1));

    write("same.bin", test::bytes_from(Words32{3, 5, 7, 9}));
    write_entries(R"x({"match": "weigh", "file": "recorded.ptx", "weights": "same.bin", "weights_argument": 0,
        "after": [{"entry": "raise", "arguments": ["pointer(0)", "pointer(0)"]}]})x");
    const test::ProcessResult spoilt = replay_with({});
    EXPECT_THAT(spoilt, ExitsWith(1));
    EXPECT_THAT(spoilt.output, HasSubstr("wrote into the file that replaces its weights"));
}

TEST_P(OnEachBackend, ARunKeepsItsPrivateBuffersAndIsJudgedAtItsOutputs) {
    const std::string entry = R"x({{"run": ["weigh", "raise"], "file": "recorded.ptx",
        "buffers": {{"kept": {{"size": 16, "lasting": {}}}, "between": {{"size": 16}}}},
        "dispatches": [{{"when": "first_use", "arguments": ["pointer(0)", "buffer(kept)", {{"u32": 1}}]}},
                       {{"arguments": ["buffer(kept)", "buffer(between)", {{"recorded": 16, "size": 4}}]}},
                       {{"launch": 2, "arguments": ["buffer(between)", "pointer(8)"]}}] {}}})x";
    const std::string outputs = R"x(, "outputs": [{"at": "$2.pointer(8)", "size": 16}])x";
    const auto verdict = [&](const std::string& lasting, const std::string& more) {
        write_entries(format_text(entry, fmt::make_format_args(lasting, more)));
        return replay_with({});
    };
    EXPECT_THAT(verdict("true", outputs), ExitsWith(0));
    EXPECT_THAT(verdict("false", outputs), ExitsWith(1));
    EXPECT_THAT(verdict("true", ""), ExitsWith(1));
}

TEST_P(OnEachBackend, CompilesCudaSource) {
    if (const std::string problem = message_of(cuda_compiler_identity); problem != "no error") {
        GTEST_SKIP() << problem;
    }
    ASSERT_THAT(replay({"--scaffold", "weigh", "--backend", "cuda"}), ExitsWith(0));
    EXPECT_THAT(replay_with({}), ExitsWith(1));
    write("all.CU", cuda_source);
    write("headers/step.h", "#define STEP ONE\n");
    write("engine.json",
          R"({"defaults": {"file": "all.CU", "includes": ["headers"], "defines": {"ONE": 1}}, "kernels": [
        {"match": "weigh", "grid": ["block.x"], "block": [1],
         "before": [{"entry": "port::pack", "grid": [1], "block": [4], "when": "first_use"}]},
        {"match": ".*"}]})");
    EXPECT_THAT(replay_with({"--require-native"}), ExitsWith(0));
    write("headers/step.h", "#define STEP 2\n");
    EXPECT_THAT(replay_with({}), ExitsWith(1));
    write("headers/step.h", "\nwrong\n");
    const test::ProcessResult broken = replay_with({});
    EXPECT_THAT(broken, ExitsWith(2));
    EXPECT_THAT(broken.output, HasSubstr("step.h(2)"));
}

INSTANTIATE_TEST_SUITE_P(Engine, OnEachBackend,
                         testing::Values(Options{"--backend", "cpu"}, Options{"--driver", "cpu"}));
INSTANTIATE_TEST_SUITE_P(GpuEngine, OnEachBackend, testing::Values(Options{"--driver", "system"}));

using GpuEngineCubin = EngineTest;

TEST_F(GpuEngineCubin, RunsMachineCode) {
    if (run("d4r-replay", {path("run.d4r"), "--driver", "system"}).status == 2) {
        GTEST_SKIP() << "no GPU";
    }
    write("recorded.ptx", recorded_ptx());
    const std::string assemble = R"(nvcc -cubin -arch=native "$0" -o "$1")";
    if (test::run_process({"sh", "-c", assemble, path("recorded.ptx"), path("all.cubin")}).status != 0) {
        GTEST_SKIP() << "no nvcc";
    }
    write_entries(R"({"match": ".*", "file": "all.cubin"})");
    EXPECT_THAT(replay({"--require-native", "--chained"}), ExitsWith(0));
    write_entries(R"({"match": "raise", "file": "all.cubin", "block": [3]})");
    EXPECT_THAT(replay({}), ExitsWith(1));
}

TEST_F(EngineTest, AWrongEngineIsAnError) {
    write_entries(R"({"match": "wiegh", "file": "a.ptx"})");
    for (const auto& [engine, message] : {std::pair{"engine.json", "kernels[0] (\"wiegh\")"},
                                          {"cache/none.json", "No such file"},
                                          {"a.comp", "is a kernel, not an engine"}}) {
        const test::ProcessResult result = replay({}, engine);
        EXPECT_THAT(result, ExitsWith(2));
        EXPECT_THAT(result.output, HasSubstr(message));
    }
}

class EngineOnVulkan : public EngineTest {
protected:
    void SetUp() override {
        write("probe.comp", "#version 460\nlayout(local_size_x = 1) in;\nvoid main() {}\n");
        write_entries(R"({"match": "weigh", "file": "probe.comp"})");
        if (const test::ProcessResult result = replay({"--launch", "1"}); result.status == 2) {
            GTEST_SKIP() << result.output;
        }
        std::filesystem::remove(path("engine.json"));
    }

    void fill_main(const std::string& file, const std::string& body) const {
        std::string source = contents(file);
        write(file, source.insert(source.rfind('}'), "uint i = gl_LocalInvocationID.x;\n" + body));
    }
};

TEST_F(EngineOnVulkan, AScaffoldFailsUntilItIsFilledIn) {
    const std::map<std::string, std::string> bodies = {
        {"weigh", "arguments.pointer8.words[i] = arguments.pointer0.words[i] * arguments.value16;"},
        {"tally", "atomicAdd(global1.words[0], arguments.pointer0.words[i]);"},
        {"paint", "imageStore(surface0, ivec2(i, 0), uvec4(arguments.pointer8.words[i], 0, 0, 0));"}};
    for (const auto& [kernel, body] : bodies) {
        ASSERT_THAT(replay({"--scaffold", kernel}, kernel), ExitsWith(0));
        EXPECT_THAT(replay({}, kernel), ExitsWith(1));
        fill_main(text("{0}/{0}.comp", kernel), body);
        EXPECT_THAT(replay({}, kernel), ExitsWith(0));
    }
}

TEST_F(EngineTest, AScaffoldNeverOverwrites) {
    write("engine.json", "mine");
    const test::ProcessResult first = replay({"--scaffold", "tal", "--backend", "hip"});
    EXPECT_THAT(first, ExitsWith(0));
    EXPECT_THAT(first.output, HasSubstr(R"x("arguments": ["recorded", "global(total)"])x"));
    EXPECT_THAT(contents("tally.hip"), HasSubstr("unsigned char* pointer0;"));
    write("tally.hip", "mine");
    EXPECT_THAT(replay({"--scaffold", "tally", "--backend", "hip"}), ExitsWith(2));
    EXPECT_EQ(contents("engine.json") + contents("tally.hip"), "minemine");
    EXPECT_THAT(replay({"--scaffold", "ai"}).output, HasSubstr("fits 2 kernels"));
    EXPECT_THAT(replay({"--scaffold", "wiegh"}).output, HasSubstr("did you mean \"weigh\"?"));
}

TEST_F(EngineTest, AnExportedModelReplaysFromItsOwnWeights) {
    const Options exporting = {"export-model", path("run.d4r"), "-o", path("model"), "--recorded-code"};
    const test::ProcessResult result = run("d4r-archive", exporting);
    ASSERT_THAT(result, ExitsWith(0));
    EXPECT_THAT(result.output, AllOf(HasSubstr("weigh, raise, tally, paint"), HasSubstr("captured program's weights")));
    EXPECT_EQ(read_file(path("model/weights-weigh.bin")), test::bytes_from(Words32{3, 5, 7, 9}));
    EXPECT_FALSE(exists(folder / "model/weights-raise.bin"));
    EXPECT_EQ(read_file(path("model/weigh.args")), test::bytes_from(Words32{0, 0, 256, 0, 3}));
    EXPECT_EQ(read_file(path("model/paint.args")), test::bytes_from(Words32{1, 0, 512, 0, 0, 0}));
    const Node model = parse_document(contents("model/model.json"));
    EXPECT_EQ(model.at("stages").items().at(3).at("surfaces").items().at(0).at("format").string(), "rgba8ui");
    EXPECT_THAT(replay({"--backend", "cpu", "--chained"}, "model"), ExitsWith(0));
    EXPECT_THAT(replay({"--backend", "cpu", "--require-native"}, "model").output,
                HasSubstr("is not native (--require-native): it has no shader yet"));
    write("model/weights-weigh.bin", test::bytes_from(Words32{3, 5, 7, 8}));
    EXPECT_THAT(replay({"--backend", "cpu"}, "model"), ExitsWith(1));
    EXPECT_THAT(run("d4r-archive", exporting).output, HasSubstr("is not empty"));

    ASSERT_THAT(run("d4r-archive", {"export-model", path("run.d4r"), "-o", path("other"), "--frame", "1", "--weights",
                                    "weigh:none,raise:0:8"}),
                ExitsWith(0));
    EXPECT_FALSE(exists(folder / "other/weights-weigh.bin"));
    EXPECT_EQ(read_file(path("other/weights-raise.bin")), test::bytes_from(Words32{6, 10}));
}

TEST_F(EngineTest, AnExportKeepsRunsAndTheEnginesOwnFiles) {
    write("recorded.ptx", recorded_ptx());
    write("own/lower.bin", test::bytes_from(Words32{2, 4, 6, 8}));
    write_entries(R"x({"run": ["weigh", "raise"], "file": "recorded.ptx",
        "buffers": {"lower": {"file": "own/lower.bin"}, "raised": {"size": 16}},
        "dispatches": [{"entry": "raise", "arguments": ["buffer(lower)", "buffer(raised)"]},
                       {"arguments": ["buffer(raised)", {"recorded": 8, "size": 12}]}, {"launch": 2}]})x");
    ASSERT_THAT(
        run("d4r-archive", {"export-model", path("run.d4r"), "-o", path("model"), "--engine", path("engine.json")}),
        ExitsWith(0));
    remove_all(folder / "own");
    EXPECT_THAT(replay({"--backend", "cpu", "--require-native", "--launch", "1-2"}, "model"), ExitsWith(0));
}

TEST_F(EngineTest, AnExportRefusesAnIdleEntryAndItsEnginesFolder) {
    write("recorded.ptx", recorded_ptx());
    const auto export_to = [this](const std::string& output) {
        return run("d4r-archive",
                   {"export-model", path("run.d4r"), "-o", output, "--overwrite", "--engine", path("engine.json")});
    };
    write_entries(R"({"match": "wiegh", "file": "recorded.ptx"})");
    EXPECT_THAT(export_to(path("model")).output, HasSubstr("matches no launch"));
    write_entries(R"({"match": "weigh", "file": "recorded.ptx"})");
    const std::string manifest = contents("engine.json");
    EXPECT_THAT(export_to(path(".")).output, HasSubstr("holds the engine itself"));
    EXPECT_EQ(contents("engine.json"), manifest);
}

TEST_F(EngineTest, EachLaunchOfARepeatedKernelGetsItsOwnWeights) {
    test::Recording recording(path("run.d4r"), recorded_ptx());
    const ResourceId target = recording.buffer(Bytes(4));
    for (const std::uint32_t weight : {5, 9}) {
        const ResourceId source = recording.buffer(test::bytes_from(Words32{weight}));
        recording.launch("raise", {{source}, {target, test::bytes_from(Words32{weight + 1})}});
    }
    recording.writer.finish();
    ASSERT_THAT(run("d4r-archive", {"export-model", path("run.d4r"), "-o", path("model"), "--recorded-code"}),
                ExitsWith(0));
    EXPECT_EQ(read_file(path("model/weights-raise_2.bin")), test::bytes_from(Words32{9}));
    EXPECT_THAT(replay({"--backend", "cpu"}, "model"), ExitsWith(0));
}

TEST_F(EngineTest, AHipScaffoldCompilesToAFolderOfCodeObjects) {
    write("probe.hip", "#include <hip/hip_runtime.h>\nextern \"C\" __global__ void probe() {}\n");
    const std::string problem = message_of([&] { compile_hip({.source = path("probe.hip"), .target = "gfx1101"}); });
    if (problem != "no error") {
        GTEST_SKIP() << problem;
    }
    ASSERT_THAT(replay({"--scaffold", "paint", "--backend", "hip"}), ExitsWith(0));
    std::string manifest = contents("engine.json");
    write("engine.json", manifest.insert(1, R"("defaults": {"target": "gfx1101"},)"));
    ASSERT_THAT(
        run("d4r-archive", {"export-model", path("run.d4r"), "-o", path("model"), "--engine", path("engine.json")}),
        ExitsWith(0));
    write("native/paint.hsaco", read_file(path("model/paint.hsaco")));
    const std::unique_ptr<Engine> engine = load("native");
    EXPECT_TRUE(engine->unmatched_entries().empty());
    EXPECT_THAT(substitute(*engine, 4, "hip").plan.dispatches.at(0).native.value_or(NativeSettings{}).sites,
                ElementsAre(Site{8, SiteKind::address, arena_id}, Site{0, SiteKind::surface}));
}

TEST_F(EngineOnVulkan, AnExportedRrTxtLoadsBack) {
    write("weigh.comp", R"(#version 460
        layout(local_size_x = 4) in;
        layout(binding = 0) buffer Arguments { uvec2 unused, target; uint factor; };
        layout(binding = 1) buffer Weights { uint weights[]; };
        layout(binding = 2) buffer Arena { uint arena[]; };
        void main() { arena[target.x / 4 + gl_LocalInvocationID.x] = weights[gl_LocalInvocationID.x] * factor + BIAS; })");
    write_entries(
        R"({"match": "weigh", "file": "weigh.comp", "convention": "rr", "weights_argument": 0, "defines": {"BIAS": 0}})");
    for (const std::string preset : {"5", "6"}) {
        write("map.json", R"({"enc0": "weigh", "enc1": "paint", "preset": )" + preset + "}");
        ASSERT_THAT(run("d4r-archive", {"export-model", path("run.d4r"), "-o", path(preset), "--engine",
                                        path("engine.json"), "--stage-map", path("map.json")}),
                    ExitsWith(0));
        EXPECT_THAT(replay({"--require-native", "--kernel", "weigh"}, preset), ExitsWith(0));
        // A processor's subgroups are narrower than d4r's.
        std::string listing = contents(preset + "/rr.txt");
        write(preset + "/rr.txt", listing.replace(listing.find(" 32 "), 4, " 0 "));
        EXPECT_THAT(replay({"--require-native", "--kernel", "weigh"}, preset + "/rr.txt"), ExitsWith(0));
        EXPECT_THAT(replay({}, preset + "/rr.txt").output, HasSubstr("enc1.spv is missing"));
    }
    EXPECT_EQ(contents("5/rr.txt"),
              "D4RR0001\npreset 5\nstage enc0 enc0.spv 0 weights-enc0.bin - -\n"
              "stage enc1 enc1.spv 32 weights-enc1-none.bin - 0:rgba8ui,16:rgba16f\ntemplate enc0 enc0.args\n");
    EXPECT_THAT(contents("6/rr.txt"), HasSubstr("stage enc0 enc0.spv 0 weights-enc0.bin enc0.args - - - 8:788\n"));
}

TEST_F(EngineOnVulkan, TheExampleExportsAndScaffolds) {
    ASSERT_THAT(run("d4r-capture", {"-o", path("run.d4r"), "--driver", "cpu", "--frame-start", "exposure", "--",
                                    test::build_path("bin/d4r-example"), "--input", "37x23", "--frames", "2"}),
                ExitsWith(0));
    ASSERT_THAT(run("d4r-archive", {"export-model", path("run.d4r"), "-o", path("model"), "--recorded-code"}),
                ExitsWith(0));
    EXPECT_TRUE(exists(folder / "model/weights-guide.bin"));
    EXPECT_THAT(replay({"--backend", "cpu", "--chained"}, "model"), ExitsWith(0));
    EXPECT_THAT(replay({"--backend", "cpu", "--require-native"}, "model").output,
                HasSubstr("is not native (--require-native): it has no shader yet"));
    for (const std::string kernel : {"adapt", "features", "guide"}) {
        ASSERT_THAT(replay({"--scaffold", kernel}, kernel), ExitsWith(0));
        EXPECT_THAT(replay({"--kernel", kernel, "--require-native"}, kernel), ExitsWith(1));
    }
}

}  // namespace
}  // namespace d4r::replay::engine
