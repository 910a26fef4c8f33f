// CUDA graphs: each kernel of a launched graph is a launch, and the program computes what it does without capture.
#include "formats/driver/cuda_api.h"
#include "tests/capture/captured_run.h"

namespace d4r::test {

using testing::ElementsAre;
using testing::HasSubstr;

namespace {

// For each launch, which of the program's buffers it names first, counted from the one with the lowest id.
std::vector<std::uint64_t> first_buffers(const CapturedRun& run) {
    std::vector<std::uint64_t> ids;
    for (const Launch& launch : run.launches()) {
        ids.push_back(raw(launch.resources.at(0).resource));
    }
    const std::uint64_t lowest = *std::min_element(ids.begin(), ids.end());
    for (std::uint64_t& id : ids) {
        id -= lowest;
    }
    return ids;
}

void expect_runs_unrecorded(const std::string& driver, const std::string& name, const std::string& reason) {
    const CapturedRun run(driver, scenario(name));
    EXPECT_EQ(run.result().status, 0) << run.result().errors;
    EXPECT_EQ(run.result().output, run_uncaptured(driver, scenario(name)).output);
    EXPECT_EQ(run.archive().launch_count(), 1U);
    EXPECT_THAT(run.archive().gaps(), ElementsAre(HasSubstr(reason)));
    EXPECT_NE(run.replay("cpu").status, 0);
}

}  // namespace

TEST_P(Capture, TwoKernelsInAGraphThatRunsThreeTimesAreSixLaunches) {
    const CapturedRun run = record("graph");
    run.expect_faithful(1 + 6);
    EXPECT_THAT(first_buffers(run), ElementsAre(1, 0, 0, 0, 0, 0, 0));
    const std::vector<Launch> launches = run.launches();
    EXPECT_EQ(run.values(launches.at(1).resources.at(0).after).at(0), 2U * 3 + 1);
    EXPECT_EQ(launches.at(6).resources.at(0).before, launches.at(5).resources.at(0).after);
}

TEST_P(Capture, AGraphsCopiesAndClearsAreRecordedForChainedReplay) {
    const CapturedRun run = record("graph_frames", {"--frame-start", "scale"});
    run.expect_faithful(15);
    std::map<TransferKind, int> counts;
    for (const auto& entry : run.archive().transfers()) {
        ++counts[entry.second.kind];
    }
    EXPECT_EQ(counts[TransferKind::clear], 5);
    EXPECT_EQ(counts[TransferKind::copy], 10);
    EXPECT_EQ(run.replay("cpu", {"--chained"}).status, 0);
}

TEST_P(Capture, GraphsOutsideTheSelectionAreCountedAndRunWhole) {
    const CapturedRun run = record("graph_frames", {"--frame-start", "scale", "--frames", "3"});
    run.expect_faithful(3);
    const std::vector<Launch> launches = run.launches();
    EXPECT_EQ(launches.at(0).index, 7U);
    EXPECT_EQ(launches.at(2).frame, 3U);
    const std::vector<Launch> all = record("graph_frames", {"--frame-start", "scale"}).launches();
    EXPECT_EQ(launches.at(0).resources.at(0).before, all.at(6).resources.at(0).before)
        << "the calls that built the graph are no launches";
}

TEST_P(Capture, ABuiltGraphRunsByItsEdgesAndFollowsItsUpdates) {
    const CapturedRun run = record("graph_built");
    run.expect_faithful(8);
    EXPECT_THAT(first_buffers(run), ElementsAre(0, 1, 1, 2, 0, 0, 0, 0));
}

TEST_P(Capture, AnUpdateFromAnotherGraphPairsNodesByTheirEdges) {
    const CapturedRun run = record("graph_updated");
    run.expect_faithful(7);
    EXPECT_THAT(first_buffers(run), ElementsAre(0, 1, 0, 3, 2, 4, 2));
}

TEST_P(Capture, AllocationNodesAreRecordedAndFreedTemporariesAreUsedAgain) {
    const CapturedRun run = record("graph_memory");
    run.expect_faithful(7);
    EXPECT_THAT(first_buffers(run), ElementsAre(0, 0, 0, 0, 1, 1, 1));
}

TEST_P(Capture, AGraphBehindAWaitIsRecordedWithTheInputThatCameLater) {
    const CapturedRun run = record("graph_held");
    run.expect_faithful(1);
    EXPECT_EQ(run.values(run.launches().at(0).resources.at(0).before).at(0), 42U);
}

TEST_P(Capture, AGraphOfALibrarysKernelsKeepsTheirModuleAndAttributes) {
    if (CUDA_VERSION < 12000) {
        GTEST_SKIP() << "the build's CUDA headers have no libraries";
    }
    const CapturedRun run = record("graph_of_library");
    run.expect_faithful(3);
    EXPECT_FALSE(run.launches().at(1).shape.cooperative);
    EXPECT_TRUE(run.launches().at(2).shape.cooperative);
}

TEST_P(Capture, AGraphThatTheDeviceMayLaunchRunsUnharmedAndMarksTheArchive) {
    if (CUDA_VERSION < 12000) {
        GTEST_SKIP() << "the build's CUDA headers have no device launches";
    }
    expect_runs_unrecorded(GetParam(), "graph_for_device", "graphs that the device launches");
}

TEST_P(Capture, AGraphWithAConditionalNodeRunsUnharmedAndMarksTheArchive) {
    if (CUDA_VERSION < 13000 || GetParam() != "system") {
        GTEST_SKIP() << "conditional nodes need a real driver, and CUDA 13 headers";
    }
    expect_runs_unrecorded(GetParam(), "graph_conditional", "a conditional node");
}

}  // namespace d4r::test
