// d4r-replay with HIP engines, as a user runs it: on the mock runtime, with no device, and on an NVIDIA GPU.
#include "replay/hip/kernel_folder.h"
#include "tests/replay/hip/kernels/trace.h"
#include "tests/replay/hip/tools.h"
#include "tests/support/recording.h"

namespace d4r::test {
namespace {

using testing::HasSubstr;

// It shows which arguments are addresses. The recorded results are those of layer.hip, so it passes no launch itself.
constexpr std::string_view layer_ptx = R"(.version 8.0
.target sm_89
.address_size 64
.visible .entry layer(.param .u64 weights, .param .u64 more_weights, .param .u64 trace, .param .u64 output) {
    .reg .b64 %rd<4>;
    .reg .b32 %r<2>;
    ld.param.u64 %rd0, [weights];
    ld.param.u64 %rd1, [more_weights];
    ld.param.u64 %rd2, [trace];
    ld.param.u64 %rd3, [output];
    ld.global.b32 %r0, [%rd0];
    ld.global.b32 %r1, [%rd1];
    st.global.b32 [%rd2], %r0;
    st.global.b32 [%rd3], %r1;
    ret;
}
)";

// Two launches, and a folder whose kernel makes the recorded trace only if the contract is kept to the letter.
class HipCommand : public testing::Test {
protected:
    void SetUp() override {
        D4R_SKIP_IF(missing_mock());
        std::filesystem::create_directories(engine + "/gfx1101");
        write_file(engine + "/gfx1101/layer.hsaco",
                   compile_layer({"d4r_prep_blocks = 2, d4r_prep_key_at = 1, d4r_grid_x = 6", true, 2}, "gfx1101"));
        list_hash(replay::ptx_hash(layer_ptx));

        Recording recording(archive, layer_ptx);
        const ResourceId weights = recording.buffer(bytes_from<std::uint32_t>({21}));
        const ResourceId more_weights = recording.buffer(Bytes(4));
        const ResourceId traced = recording.buffer(Bytes(sizeof(Trace)));
        const ResourceId output = recording.buffer(Bytes(4));
        Trace trace{.count = 1, .entries = {{prep_number, {2, 1, 1}, {128, 1, 1}}}};
        for (const std::uint32_t sum : {42, 84}) {
            trace.entries[trace.count++] = {0, {6, 1, 1}, {1, 1, 1}};
            trace.entries[trace.count++] = {1, {6, 1, 1}, {32, 1, 1}};
            recording.launch("layer", {{weights},
                                       {more_weights},
                                       {traced, bytes_from<Trace>({trace})},
                                       {output, bytes_from<std::uint32_t>({sum})}});
        }
        recording.writer.finish();
    }

    void list_hash(std::uint64_t hash) const {
        write_file(engine + "/gfx1101/d4r-kernels.txt", bytes_of(text("layer {:016x}\n", hash)));
    }

    // Standard error is in `output` too.
    ProcessResult replay_with(const std::vector<std::string>& options,
                              const std::string& variable = "HIP_PLATFORM=amd") {
        std::vector<std::string> command{build_path("bin/d4r-replay"), archive};
        command.insert(command.end(), options.begin(), options.end());
        ProcessResult result = run_process(command, {"LD_LIBRARY_PATH=" + build_path("tests/lib/hip").string(),
                                                     "D4R_CACHE=" + folder / "cache", "HIP_PLATFORM=amd", variable});
        result.output += result.errors;
        return result;
    }

    ScratchFolder folder;
    std::string archive = folder / "run.d4r";
    std::string engine = folder / "kernels";
};

TEST_F(HipCommand, AFolderOfCodeObjectsIsAnEngine) {
    const ProcessResult result = replay_with({"--engine", engine, "--require-native"});
    EXPECT_EQ(result.status, 0) << result.output;
    const ProcessResult other_device = replay_with({"--engine", engine, "--require-native", "--device", "hip=gfx1201"});
    EXPECT_NE(other_device.status, 0);
    EXPECT_THAT(other_device.output, HasSubstr("no code objects for gfx1201"));
}

TEST_F(HipCommand, ABuildCommandTurnsASpliceAndItsSourceIntoACodeObject) {
    // The stand-in compiler checks what it is given, and hands over a code object that was made before.
    write_file(folder / "build.sh", bytes_of(R"(set -e
grep -q '^.extern .func layer_body' "$1"
grep -q 'call layer_body' "$1"
grep -q 'void layer_body' "$2"
grep -q 'the body' "$3"
echo "$4" >>"$6/builds"
cp "$6/kernels/$4/layer.hsaco" "$5"
)"));
    write_file(folder / "body.hip", bytes_of("// the body\n"));
    write_file(folder / "engine.json", bytes_of(R"({"kernels": [{"match": "layer", "file": "body.hip",
        "splice": {"steps": [{"body": true, "call": "{kernel}_body"}]},
        "build": ["sh", "{folder}/build.sh", "{ptx}", "{header}", "{source}", "{target}", "{output}", "{folder}"]}]})"));
    for (int run = 0; run < 2; ++run) {
        const ProcessResult result = replay_with({"--engine", folder / "engine.json", "--require-native"});
        EXPECT_EQ(result.status, 0) << result.output;
    }
    EXPECT_EQ(characters_of(read_file(folder / "builds")), "gfx1101\n");

    write_file(folder / "body.hip", bytes_of("// something else\n"));
    const ProcessResult failed = replay_with({"--engine", folder / "engine.json"});
    EXPECT_EQ(failed.status, 2);
    EXPECT_THAT(failed.output, HasSubstr("the build command sh ended with status 1"));
}

TEST_F(HipCommand, AKernelForOtherPtxIsNotUsed) {
    list_hash(1);
    const ProcessResult result = replay_with({"--engine", engine, "--require-native"});
    EXPECT_NE(result.status, 0);
    EXPECT_THAT(result.output, HasSubstr(text("\"layer {:016x}\"", replay::ptx_hash(layer_ptx))));
}

TEST_F(HipCommand, TheBackEndNeedsAnEngine) {
    const ProcessResult result = replay_with({"--backend", "hip"});
    EXPECT_EQ(result.status, 2);
    EXPECT_THAT(result.output, HasSubstr("name one with --engine"));
}

TEST_F(HipCommand, FaultsAndHangsAreNamedForEachLaunch) {
    for (const auto& [behaviour, message] :
         {std::pair{"fault", "hipErrorIllegalAddress"}, {"hang", "still running after 0.2 s"}, {"abort", "signal 6"}}) {
        const ProcessResult result =
            replay_with({"--engine", engine, "--timeout", "0.2", "--json", folder / "report.json"},
                        text("D4R_MOCK_HIP_LAYER={}", behaviour));
        EXPECT_NE(result.status, 0);
        EXPECT_THAT(result.output, HasSubstr(message));
        const std::string report(characters_of(read_file(folder / "report.json")));
        EXPECT_NE(report.find(message), report.rfind(message)) << report;
    }
}

TEST_F(HipCommand, FiguresNeedNoDevice) {
    const ProcessResult result =
        replay_with({"--engine", engine, "--time", "--json", folder / "report.json"}, "HIP_PLATFORM=none");
    EXPECT_THAT(result.output, HasSubstr("it takes amd or nvidia"));
    EXPECT_THAT(std::string(characters_of(read_file(folder / "report.json"))), HasSubstr("\"waves_per_simd\": 16"));
}

TEST(GpuHipExample, ReplaysByteIdenticallyThroughHip) {
    D4R_SKIP_IF(missing_nvidia_platform());
    const ScratchFolder folder;
    const ProcessResult captured =
        run_process({build_path("bin/d4r-capture"), "-o", folder / "run.d4r", "--frame-start", "exposure", "--",
                     build_path("bin/d4r-example"), "--input", "150x83", "--output", "300x166", "--frames", "6"});
    ASSERT_EQ(captured.status, 0) << captured.errors;
    for (const char* mode : {"--poison", "--chained", "--time"}) {
        const ProcessResult result =
            run_process({build_path("bin/d4r-replay"), folder / "run.d4r", "--backend", "hip", "--require-native", mode,
                         "--engine", source_path("examples/engines/hip/engine.json")},
                        {"HIP_PLATFORM=nvidia", "D4R_CACHE=" + folder / "cache"});
        EXPECT_EQ(result.status, 0) << mode << "\n" << result.output << result.errors;
    }
    // The cuda back end takes the other stages, in the same process and on the same GPU.
    write_file(folder / "mixed.json",
               bytes_of(text(R"({{"kernels": [{{"match": "exposure|guide", "file": "{}/{{kernel}}.hip",
                                                 "options": ["-ffp-contract=off"]}}]}})",
                             source_path("examples/engines/hip").string())));
    const ProcessResult mixed = run_process(
        {build_path("bin/d4r-replay"), folder / "run.d4r", "--backend", "cuda", "--engine", folder / "mixed.json"},
        {"HIP_PLATFORM=nvidia", "D4R_CACHE=" + folder / "cache"});
    EXPECT_EQ(mixed.status, 0) << mixed.output << mixed.errors;
}

}  // namespace
}  // namespace d4r::test
