// Records each of the ways in which a program can launch through Vulkan, and replays it.
#include <set>

#include "tests/capture/vulkan/layer_run.h"

namespace d4r::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// A scenario that is expected to be recorded whole, and to replay.
struct CheckedRun : CapturedRun {
    CheckedRun(const std::string& driver, const std::string& scenario, std::size_t launch_count)
        : CapturedRun(driver, on_vulkan(driver, {build_path("tests/programs/layer_scenarios"), scenario})) {
        expect_faithful(launch_count);
        expect_announced_states(*this);
    }
};

std::vector<std::uint64_t> sizes_reached(const CapturedRun& run, const Launch& launch) {
    std::vector<std::uint64_t> sizes;
    for (const ResourceUse& use : launch.resources) {
        sizes.push_back(run.resource(use).size);
    }
    return sizes;
}

TEST_P(Capture, VulkanArgumentStyles) {
    const std::vector<Launch> launches = CheckedRun(GetParam(), "argument_styles", 4).launches();
    ASSERT_EQ(launches.size(), 4U);
    EXPECT_THAT(launches[0].parameters, ElementsAre(Parameter{0, 4}, Parameter{8, 8}, Parameter{16, 4}));
    EXPECT_EQ(launches[1].arguments, launches[0].arguments);
    EXPECT_EQ(launches[2].arguments, launches[0].arguments);
    EXPECT_TRUE(launches[3].arguments.empty());
}

TEST_P(Capture, VulkanWritesBetweenLaunches) {
    const CheckedRun run(GetParam(), "outside_writes", 3);
}

TEST_P(Capture, VulkanPointersInMemory) {
    const CheckedRun run(GetParam(), "stored_pointers", 2);
    for (const Launch& launch : run.launches()) {
        ASSERT_THAT(sizes_reached(run, launch), ElementsAre(16, 131072, 1000));
        EXPECT_EQ(launch.resources[2].route, Route::memory);
        EXPECT_EQ(launch.resources[2].route_holder, launch.resources[1].resource);
        EXPECT_EQ(launch.resources[2].route_offset, 65544U);
    }
}

TEST_P(Capture, VulkanReachOfMoreThanAMailbox) {
    const CheckedRun run(GetParam(), "many_buffers", 1);
}

TEST_P(Capture, VulkanValuesThatOnlyLookLikeAddresses) {
    const CheckedRun run(GetParam(), "look_alikes", 1);
    EXPECT_THAT(sizes_reached(run, run.launches().at(0)), ElementsAre(256, 256));
}

TEST_P(Capture, VulkanBuffersThatShareMemory) {
    const CheckedRun run(GetParam(), "shared_memory", 2);
    EXPECT_THAT(sizes_reached(run, run.launches().at(0)), ElementsAre(512, 512));
    EXPECT_THAT(sizes_reached(run, run.launches().at(1)), ElementsAre(1024));
}

TEST_P(Capture, VulkanRecycledBuffers) {
    const CheckedRun run(GetParam(), "recycled_buffers", 3);
}

TEST_P(Capture, VulkanBufferFreedWhileALaunchWaits) {
    const CheckedRun run(GetParam(), "freed_in_flight", 1);
}

TEST_P(Capture, VulkanModuleVariables) {
    const CheckedRun run(GetParam(), "module_variables", 4);
    Values totals;
    for (const Launch& launch : run.launches()) {
        for (const ResourceUse& use : launch.resources) {
            if (run.resource(use).name == "total") {
                totals.push_back(run.values(use.before).at(0));
            }
        }
        const Bytes image = run.archive().read(run.archive().module(launch.module).image);
        EXPECT_THAT(std::string(characters_of(image)), testing::Not(HasSubstr("d4r_")));
    }
    EXPECT_THAT(totals, ElementsAre(100, 107, 100, 107));
}

TEST_P(Capture, VulkanHandlesOfBothWidths) {
    const CheckedRun run(GetParam(), "handle_widths", 3);
}

TEST_P(Capture, VulkanTextureFormats) {
    const CheckedRun run(GetParam(), "texture_formats", 18);
}

TEST_P(Capture, VulkanSurfaceFormats) {
    const CheckedRun run(GetParam(), "surface_formats", 6);
}

TEST_P(Capture, VulkanViewsOfOneImage) {
    std::set<ResourceId> images;
    for (const Launch& launch : CheckedRun(GetParam(), "views", 6).launches()) {
        ASSERT_EQ(launch.objects.size(), 1U);
        images.insert(launch.objects[0].resource);
    }
    EXPECT_EQ(images.size(), 1U);
}

// Only NVIDIA's driver can be made to give CUDA objects Vulkan's handles.
TEST_P(Capture, VulkanHandlesInMemory) {
    const CapturedRun run = record_on_vulkan(GetParam(), "stored_handles");
    run.expect_faithful(2, GetParam() == "system" ? Words{"cpu", "cuda"} : Words{"cpu"});
    expect_announced_states(run);
}

TEST_P(Capture, VulkanSamplers) {
    const CheckedRun run(GetParam(), "samplers", 4);
}

TEST_P(Capture, VulkanLayoutsAndNoTransferUsage) {
    const CheckedRun run(GetParam(), "layouts", 3);
}

TEST_P(Capture, VulkanRecycledHandles) {
    const CheckedRun run(GetParam(), "recycled_handles", 3);
}

TEST_P(Capture, VulkanImageInsideABuffer) {
    const CheckedRun run(GetParam(), "image_in_pool", 3);
    const CapturedRun lean = record_on_vulkan(GetParam(), "image_in_pool", {"--lean", "--lean-keep", "none"});
    EXPECT_THAT(flaws_of(lean), ElementsAre("", "", ""));
    const ProcessResult replayed = lean.replay("cpu", {"--chained"});
    EXPECT_EQ(replayed.status, 0) << replayed.output << replayed.errors;
}

TEST_P(Capture, VulkanImageAddressOutlivesItsView) {
    const CheckedRun run(GetParam(), "image_by_address", 1);
}

TEST_P(Capture, VulkanDevicesWithoutBufferAddresses) {
    const CheckedRun run(GetParam(), "devices_without_addresses", 2);
}

TEST_P(Capture, VulkanRecordedOnceAndSubmittedOften) {
    const CheckedRun run(GetParam(), "resubmissions", 8);
}

TEST_P(Capture, VulkanSecondaryCommandBuffers) {
    Values steps;
    for (const Launch& launch : CheckedRun(GetParam(), "secondaries", 8).launches()) {
        steps.push_back(read_at<std::uint32_t>(launch.arguments, 0));
    }
    EXPECT_THAT(steps, ElementsAre(0, 10, 11, 10, 1, 10, 11, 10));
}

TEST_P(Capture, VulkanSubmit2AndRecordingAnew) {
    const CheckedRun run(GetParam(), "submit2", 3);
}

TEST_P(Capture, VulkanSeveralQueues) {
    Values streams;
    for (const Launch& launch : CheckedRun(GetParam(), "several_queues", 6).launches()) {
        streams.push_back(launch.stream);
    }
    EXPECT_THAT(streams, ElementsAre(1, 2, 3, 1, 2, 3));
}

// On a loaded machine a queue can be so slow that it seems held. Its launch may then race, and must say so.
TEST_P(Capture, VulkanSeveralThreads) {
    const CapturedRun run = record_on_vulkan(GetParam(), "threads");
    expect_announced_states(run);
    const Words flaws = flaws_of(run);
    if (flaws == Words(9)) {
        run.expect_faithful(9);
    } else {
        EXPECT_THAT(flaws,
                    testing::AllOf(testing::SizeIs(9), testing::Each(testing::AnyOf("", HasSubstr("same time")))));
    }
}

TEST_P(Capture, VulkanWaitBeforeSignal) {
    const std::vector<Launch> launches = CheckedRun(GetParam(), "wait_before_signal", 6).launches();
    ASSERT_EQ(launches.size(), 6U);
    EXPECT_EQ(launches[0].resources.at(0).before, launches[1].resources.at(0).after);
}

TEST_P(Capture, VulkanExitWithoutCleaningUp) {
    const CheckedRun run(GetParam(), "exit_without_cleaning_up", 1);
}

TEST_P(Capture, VulkanMarksACommandBufferPendingOnTwoQueues) {
    const CapturedRun run = record_on_vulkan(GetParam(), "pending_on_two_queues");
    EXPECT_THAT(flaws_of(run), ElementsAre(HasSubstr("two queues"), HasSubstr("two queues"), "", ""));
    expect_announced_states(run);
    EXPECT_NE(run.replay("cpu").status, 0);
    EXPECT_EQ(run.replay("cpu", {"--launch", "3-4"}).status, 0);
}

TEST_P(Capture, VulkanMarksALaunchThatNeverRuns) {
    const CapturedRun run = record_on_vulkan(GetParam(), "exit_while_held");
    EXPECT_EQ(run.result().status, 0);
    EXPECT_THAT(flaws_of(run), ElementsAre(testing::_, HasSubstr("the program ended before the launch did")));
}

TEST_P(Capture, VulkanMarksALaunchInARenderPass) {
    const CapturedRun run = record_on_vulkan(GetParam(), "inside_render_pass");
    EXPECT_THAT(flaws_of(run), ElementsAre(HasSubstr("render pass"), ""));
    expect_announced_states(run);
}

TEST_P(Capture, VulkanMarksAnImageAndABufferThatShareMemory) {
    EXPECT_THAT(flaws_of(record_on_vulkan(GetParam(), "image_under_buffer")), ElementsAre(HasSubstr("share")));
    EXPECT_THAT(flaws_of(record_on_vulkan(GetParam(), "words_beside_image")),
                ElementsAre("", "", "", HasSubstr("share")));
}

// Both have machine code for an H100, and the second has a variable.
TEST_P(Capture, VulkanRecordsFatbinsAndMarksTheirVariables) {
    if (!std::filesystem::exists(build_path("tests/programs/layer_counter.fatbin"))) {
        GTEST_SKIP() << "the build had no nvcc";
    }
    const CapturedRun run = record_on_vulkan(GetParam(), "fatbins");
    const bool is_machine_code = run.archive().provenance().compute_capability == 90;
    EXPECT_THAT(flaws_of(run), ElementsAre("", HasSubstr(is_machine_code ? "variables are missing" : "")));
    expect_announced_states(run);
    EXPECT_EQ(run.replay("cpu", {"--launch", "1"}).status, 0);
}

TEST_P(Capture, VulkanMarksASamplerThatCudaLacks) {
    EXPECT_THAT(flaws_of(record_on_vulkan(GetParam(), "odd_sampler")), ElementsAre(HasSubstr("mirror once")));
}

TEST_P(Capture, VulkanMarksAReachOverTheLimit) {
    const CapturedRun run = record_on_vulkan(GetParam(), "stored_pointers", {"--max-reach", "100kB"});
    EXPECT_THAT(flaws_of(run), ElementsAre(HasSubstr("--max-reach"), HasSubstr("--max-reach")));
}

}  // namespace
}  // namespace d4r::test
