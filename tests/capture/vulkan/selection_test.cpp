// Frames, triggers, --kernel and --lean, for launches that are counted when they are submitted.
#include "tests/capture/vulkan/layer_run.h"

namespace d4r::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Values frames_of_launches(const CapturedRun& run) {
    Values frames;
    for (const Launch& launch : run.launches()) {
        frames.push_back(launch.frame);
    }
    return frames;
}

TEST_P(Capture, VulkanFramesAndKernelsAreSelected) {
    const CapturedRun run =
        record_on_vulkan(GetParam(), "frames_recorded_anew", {"--frames", "2,31", "--kernel", "accum|idle"});
    run.expect_faithful(4, {"cpu"});
    expect_announced_states(run);
    EXPECT_THAT(frames_of_launches(run), ElementsAre(2, 2, 31, 31));
    EXPECT_EQ(run.launches().at(2).index, 92U);
}

TEST_P(Capture, VulkanTriggerFindsCommandBuffersRecordedBeforeIt) {
    const ScratchFolder folder;
    const auto triggered = [&](const std::string& scenario, const std::string& instrument) {
        const CapturedRun run =
            record_on_vulkan(GetParam(), scenario,
                             {"--trigger-file", folder / "go", "--trigger-frames", "2", "--instrument", instrument});
        expect_announced_states(run);
        EXPECT_EQ(run.replay("cpu").status, 0) << run.result().errors;
        return frames_of_launches(run);
    };
    EXPECT_THAT(triggered("frames_recorded_once", "auto"), ElementsAre(30, 30, 30, 31, 31, 31));
    // Frame 30 has been recorded without gates, so the trigger waits for the next.
    EXPECT_THAT(triggered("frames_recorded_anew", "auto"), ElementsAre(31, 31, 31, 32, 32, 32));
    EXPECT_THAT(triggered("frames_that_change_habit", "Always"), ElementsAre(30, 30, 30, 31, 31, 31));
}

TEST_P(Capture, VulkanMarksLaunchesThatWereNotForeseen) {
    const CapturedRun run = record_on_vulkan(GetParam(), "frames_that_change_habit", {"--frames", "39"});
    EXPECT_THAT(flaws_of(run), testing::AllOf(testing::SizeIs(3), testing::Each(HasSubstr("--instrument always"))));
    EXPECT_NE(run.replay("cpu").status, 0);
}

TEST_P(Capture, VulkanSaysWhyNothingWasSelected) {
    const CapturedRun run = record_on_vulkan(GetParam(), "frames_recorded_once", {"--frames", "41"});
    EXPECT_THAT(run.result().errors, HasSubstr("selected none of the program's 120 launches in 40 frames"));
    EXPECT_FALSE(std::filesystem::exists(run.path()));
}

TEST_P(Capture, VulkanLeanArchivesRegenerate) {
    const Words lean{"--lean", "--lean-keep", "none", "--full-state-every", "2"};
    Words some_frames{"--frames", "1-5,30"};
    some_frames.insert(some_frames.end(), lean.begin(), lean.end());
    const CapturedRun run = record_on_vulkan(GetParam(), "frames_recorded_anew", some_frames);
    run.expect_faithful(18, {"cpu"});
    EXPECT_THROW(run.archive().read(run.launches().at(0).resources.at(0).after), Error);
    EXPECT_EQ(run.replay("cpu", {"--frames", "4"}).status, 0);
    for (const char* scenario : {"surface_formats", "outside_writes", "wait_before_signal"}) {
        const ProcessResult replayed = record_on_vulkan(GetParam(), scenario, lean).replay("cpu");
        EXPECT_EQ(replayed.status, 0) << scenario << "\n" << replayed.output << replayed.errors;
    }
}

TEST_P(Capture, VulkanExampleDrawsTheSameAndReplays) {
    const Words example{build_path("bin/d4r-example"), "--api", "vulkan", "--input", "64x36", "--frames", "3"};
    const CapturedRun run(GetParam(), on_vulkan(GetParam(), example), {"--frames", "2-3"});
    run.expect_faithful(26);
    EXPECT_EQ(run.replay("cpu", {"--chained"}).status, 0);
}

}  // namespace
}  // namespace d4r::test
