// The probe headers, in shaders and in CUDA and HIP kernels.
#include "formats/module/code_object.h"
#include "replay/engine/probes.h"
#include "replay/hip/compiler.h"
#include "replay/nvrtc/nvrtc.h"
#include "tests/replay/probe/rig.h"
#include "tests/support/gpu.h"

namespace d4r::test {
namespace {

// Each stage is `tiles`'s matrix or a part of it, in the subset of GLSL and C++.
constexpr const char* emitting_body = R"(
    for (int index = 0; index < 8; ++index) {
        const int row = index * 2 + lane / 16;
        const int column = lane % 16;
        D4R_PROBE_ELEMENT(elements, row, column, float(row * 16 + column));
        D4R_PROBE_ELEMENT(transposed, column, row, float(row * 16 + column));
        D4R_PROBE(wmma, float(row * 16 + column));
    }
    D4R_PROBE(lanes, lane);
    D4R_PROBE(lanes, float(lane / 4 * 16 + lane % 4 * 2));
    D4R_PROBE(unasked, lane);
)";

constexpr const char* emitted_stages = R"({"stages": [
    {"name": "lanes", "at": "after cvt 1", "registers": "%r1, %c1"},
    {"name": "elements", "at": "after mma 2", "registers": "%f1-%f8"},
    {"name": "wmma", "at": "after mma 2", "registers": "%f1-%f8", "matrix": {"native": "rdna3"}},
    {"name": "transposed", "at": "end", "registers": "%f1-%f8"},
    {"name": "absent", "at": "end", "registers": "%r1"}]})";

std::string emitting_shader(const std::string& body) {
    return "#version 460\n#include <d4r/probe.glsl>\nlayout(local_size_x = 32) in;\n"
           "void main() {\nconst int lane = int(gl_LocalInvocationIndex);\n" +
           body + "}\n";
}

std::string emitting_kernel() {
    return std::string("#include <hip/hip_runtime.h>\n#include <d4r/probe.h>\n") +
           "extern \"C\" __global__ void tiles(float*) {\nconst int lane = threadIdx.x;\n" + emitting_body + "}\n";
}

class NativeProbes : public ProbeRig {
protected:
    void expect_stages(const std::string& name, const std::string& source, std::vector<std::string> words) {
        words.insert(words.end(), {"--launch", "2", "--engine", engine("tiles", name, source), "--stages",
                                   put("stages.json", emitted_stages)});
        const nlohmann::json probes = replay(1, words);
        std::vector<std::string> verdicts;
        for (const nlohmann::json& stage : probes["stages"]) {
            verdicts.push_back(stage["verdict"]);
        }
        ASSERT_THAT(verdicts, ElementsAre("identical", "identical", "identical", "different", "not_emitted")) << report;
        EXPECT_EQ(probes["stages"][1]["values"], 256);
        EXPECT_EQ(probes["stages"][3]["misplaced"], "the matrix is transposed");
        EXPECT_EQ(probes["stages"][3]["mismatches"][0]["column"], 1);
        EXPECT_EQ(probes["changed_result"], false);
    }

    static std::string cuda_kernel() { return with_replaced(emitting_kernel(), "#include <hip/hip_runtime.h>", ""); }
};

TEST_F(NativeProbes, AShaderEmitsByThreadAndByElement) {
    expect_stages("tiles.comp", emitting_shader(emitting_body), {"--backend", "cpu", "--device", "vulkan=llvmpipe"});
}

TEST_F(NativeProbes, ACudaKernelDoesToo) {
    try {
        replay::compile_cuda({.source = put("empty.cu", ""), .target = "sm_89"});
    } catch (const Error& error) {
        GTEST_SKIP() << error.what();
    }
    expect_stages("tiles.cu", cuda_kernel(), {"--backend", "cpu"});
}

TEST_F(NativeProbes, AHipKernelHasTheLogOnlyWhenAskedTo) {
    replay::CompileRequest request{.source = put("empty.hip", "#include <hip/hip_runtime.h>\n"), .target = "gfx1101"};
    try {
        replay::compile_hip(request);
    } catch (const Error& error) {
        GTEST_SKIP() << error.what();
    }
    request.source = put("tiles.hip", emitting_kernel());
    replay::engine::add_probe_headers(request);
    EXPECT_EQ(read_code_object(replay::compile_hip(request).image).variables.count("d4r_probe_words"), 0U);
    request = replay::engine::with_probes(request, false, 4096).value();
    EXPECT_EQ(read_code_object(replay::compile_hip(request).image).variables.at("d4r_probe_words"), 4096U);
}

TEST_F(NativeProbes, WhatDoesNotFitItsStageIsAnError) {
    for (const auto& [body, message] :
         {std::pair("D4R_PROBE(lanes, lane);", "do not fill them"),
          std::pair("D4R_PROBE_ELEMENT(elements, 16, 0, 1.0);", "has 16 rows"), std::pair("", "no stage was dumped")}) {
        replay(2,
               {"--backend", "cpu", "--device", "vulkan=llvmpipe", "--launch", "2", "--engine",
                engine("tiles", "tiles.comp", emitting_shader(body)), "--stages", put("stages.json", emitted_stages)});
        EXPECT_THAT(errors, HasSubstr(message));
    }
}

TEST_F(NativeProbes, TheExamplesPlantedFaultIsInItsLastStage) {
    archive = source_path("tests/hardware/recordings/example.d4r");
    replay(1, {"--backend", "cpu", "--device", "vulkan=llvmpipe", "--kernel", "reconstruct", "--engine",
               source_path("examples/engines/faulty/engine.json"), "--stages",
               source_path("examples/engines/stages/reconstruct.json")});
    for (const nlohmann::json& launch : report["launches"]) {
        EXPECT_EQ(launch["probes"]["first_different"], launch["verdict"] == "different" ? "stored" : nlohmann::json());
        EXPECT_EQ(launch["probes"]["stages"][2]["verdict"], "identical");
    }
}

class GpuNativeProbes : public NativeProbes {
protected:
    void SetUp() override {
        if (!has_nvidia_gpu()) {
            GTEST_SKIP() << "no GPU";
        }
        NativeProbes::SetUp();
    }
};

TEST_F(GpuNativeProbes, Vulkan) {
    expect_stages("tiles.comp", emitting_shader(emitting_body), {"--backend", "cuda", "--device", "vulkan=NVIDIA"});
}

TEST_F(GpuNativeProbes, Cuda) {
    expect_stages("tiles.cu", cuda_kernel(), {"--backend", "cuda"});
}

TEST_F(GpuNativeProbes, Hip) {
    if (!std::filesystem::exists(build_path("lib/d4r/hip/nvidia.so"))) {
        GTEST_SKIP() << "HIP's NVIDIA platform was not built";
    }
    setenv("HIP_PLATFORM", "nvidia", 1);
    expect_stages("tiles.hip", emitting_kernel(), {"--backend", "cpu"});
    unsetenv("HIP_PLATFORM");
}

}  // namespace
}  // namespace d4r::test
