// Launches that wait, and streams and threads that share memory.
#include "tests/capture/captured_run.h"

namespace d4r::test {

using testing::HasSubstr;

TEST_P(Capture, ALaunchBehindAWaitIsRecordedWithTheInputThatCameLater) {
    const CapturedRun run = record("held_launches");
    run.expect_faithful(2);
    const std::vector<Launch> launches = run.launches();
    ASSERT_EQ(launches.at(0).resources.size(), 3U) << "what it cannot reach is left out";
    EXPECT_EQ(run.values(launches[0].resources[1].before).at(0), 42U);
    EXPECT_EQ(run.values(launches[0].resources[0].after).at(0), 42U * 3 + 1);
    ASSERT_EQ(launches.at(1).resources.size(), 3U) << "its pointer was written after it was queued";
    EXPECT_EQ(run.values(launches[1].resources[2].after).at(0), 42U * 3 + 2);
}

TEST_P(Capture, AHeldLaunchDoesNotHoldOtherStreams) {
    const CapturedRun run = record("held_and_overtaken");
    run.expect_faithful(2);
    const std::vector<Launch> launches = run.launches();
    EXPECT_EQ(launches.at(0).resources.at(0).before, launches.at(1).resources.at(0).after);
}

TEST_P(Capture, ALaunchThatNeverRanIsMarkedAndTheProgramEnds) {
    const CapturedRun run = record("never_released");
    EXPECT_EQ(run.result().status, 0);
    const std::vector<Launch> launches = run.launches();
    EXPECT_TRUE(launches.at(0).flaws.empty());
    EXPECT_THAT(launches.at(1).flaws.at(0).reason, HasSubstr("ended before the launch did"));
}

TEST_P(Capture, StreamsThatShareABufferAreKeptApart) {
    const CapturedRun run = record("shared_buffer");
    run.expect_faithful(20);
    const std::vector<Launch> launches = run.launches();
    EXPECT_NE(launches.at(0).stream, launches.at(1).stream);
    EXPECT_EQ(launches.at(0).stream, launches.at(2).stream);
}

TEST_P(Capture, WorkThatCouldNotBeKeptApartMarksTheLaunchAsRaced) {
    const CapturedRun run = record("racing");
    EXPECT_EQ(run.result().status, 0);
    const Flaw flaw = run.launches().at(0).flaws.at(0);
    EXPECT_EQ(flaw.kind, FlawKind::raced);
    EXPECT_THAT(flaw.reason, HasSubstr("a clear"));
}

TEST_P(Capture, PerThreadStreamsOfSeveralThreadsAreToldApart) {
    const CapturedRun run = record("per_thread_streams");
    run.expect_faithful(20);
    std::map<std::uint64_t, std::set<Bytes>> arguments_by_stream;
    for (const Launch& launch : run.launches()) {
        arguments_by_stream[launch.stream].insert(launch.arguments);
    }
    EXPECT_THAT(arguments_by_stream, testing::Each(testing::Pair(testing::_, testing::SizeIs(1))));
}

TEST_P(Capture, SnapshotsGoToThePerThreadStreamOfTheirLaunch) {
    const CapturedRun run = record("held_per_thread_stream");
    run.expect_faithful(1);
    EXPECT_EQ(run.values(run.launches().at(0).resources.at(0).before).at(0), 42U);
}

// Other processes change a real GPU's free memory.
TEST(CaptureOfStreams, StreamsThatComeAndGoTakeNoMoreDeviceMemory) {
    const CapturedRun run("cpu", scenario("stream_for_each_launch"));
    EXPECT_EQ(run.result().output, "0\n");
    run.expect_faithful(20, {"cpu"});
}

}  // namespace d4r::test
