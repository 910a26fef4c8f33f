// A fixture that runs a test once on lavapipe, under the layer that gives it the NVX extensions, and once on a GPU.
#pragma once

#include <gmock/gmock.h>

#include "tests/examples/drivers.h"
#include "tests/support/gpu.h"
#include "tests/support/process.h"
#include "tests/support/vulkan/environment.h"

namespace example::test {

using Words = std::vector<std::string>;

inline Words operator+(Words front, const Words& back) {
    front.insert(front.end(), back.begin(), back.end());
    return front;
}

class OnEachVulkanDevice : public testing::TestWithParam<DriverKind> {
protected:
    void SetUp() override {
        if (is_gpu() && !d4r::test::has_nvidia_gpu()) {
            GTEST_SKIP() << "no GPU";
        }
    }

    static bool is_gpu() { return GetParam() == DriverKind::system; }

    static Words environment(bool validates) {
        using d4r::test::vulkan::Validation;
        if (!is_gpu()) {
            return d4r::test::vulkan::nvx_environment(validates ? Validation::on : Validation::off);
        }
        return validates ? Words{"VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation"} : Words{};
    }

    static Words example(int frames) {
        return {d4r::test::build_path("bin/d4r-example"),
                "--api",
                "vulkan",
                "--input",
                is_gpu() ? "160x90" : "37x23",
                "--output",
                is_gpu() ? "320x180" : "70x41",
                "--frames",
                std::to_string(frames)};
    }

    // The validation layer prints to standard output, so whatever it reports is among the digests.
    static std::string digests_of(const Words& command, bool validates = true) {
        const d4r::test::ProcessResult result = d4r::test::run_process(command, environment(validates));
        EXPECT_EQ(result.status, 0) << result.errors;
        EXPECT_THAT(result.errors, testing::HasSubstr(is_gpu() ? "runs on NVIDIA" : "runs on llvmpipe"));
        EXPECT_THAT(result.output, testing::MatchesRegex("(frame [0-9]+ [0-9a-f]{16}\n)+"));
        return result.output;
    }
};

}  // namespace example::test
