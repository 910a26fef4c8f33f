// What is recorded of a launch: its call, its module, its place in the frames, and the transfers around it.
#include "formats/files.h"
#include "tests/capture/captured_run.h"

namespace d4r::test {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

namespace {

std::vector<std::pair<std::uint64_t, std::uint64_t>> indices_and_frames(const CapturedRun& run) {
    std::vector<std::pair<std::uint64_t, std::uint64_t>> places;
    for (const Launch& launch : run.launches()) {
        places.emplace_back(launch.index, launch.frame);
    }
    return places;
}

}  // namespace

TEST_P(Capture, RecordsEveryLaunchStyleAndSkipsARefusedCall) {
    const CapturedRun run = record("launch_styles");
    run.expect_faithful(4);
    const std::vector<Launch> launches = run.launches();
    ASSERT_EQ(launches.size(), 4U);
    EXPECT_EQ(launches[0].kernel, "scale");
    EXPECT_EQ(launches[0].shape, (LaunchShape{{2, 1, 1}, {32, 1, 1}, 60000, false}));
    EXPECT_THAT(launches[0].function_attributes, ElementsAre(Setting{8, 60000}));
    EXPECT_THAT(launches[0].parameters,
                ElementsAre(Parameter{0, 8}, Parameter{8, 4}, Parameter{16, 8}, Parameter{24, 8}));
    EXPECT_EQ(read_at<std::uint32_t>(launches[0].arguments, 8), 7U);
    for (const Launch& launch : launches) {
        EXPECT_EQ(launch.arguments, launches[0].arguments) << "launch " << launch.index;
    }
    EXPECT_EQ(launches[2].index, 3U);
    EXPECT_THAT(launches[2].attributes, ElementsAre(LaunchAttribute{8, Bytes(4, std::byte{0xff})}));
    EXPECT_TRUE(launches[3].shape.cooperative);
}

TEST_P(Capture, AnEmptyExtraListDoesNotHideTheArguments) {
    record("empty_extra").expect_faithful(1);
}

TEST_P(Capture, KeepsModulesFromFilesMemoryAndLinks) {
    const CapturedRun run = record("modules");
    run.expect_faithful(3);
    const ArchiveReader& archive = run.archive();
    const std::vector<Launch> launches = run.launches();
    ASSERT_EQ(launches.size(), 3U);
    const Bytes source = read_file(build_path("tests/programs/kernels.ptx"));
    EXPECT_EQ(archive.read(archive.module(launches[0].module).image), source);
    EXPECT_EQ(archive.read(archive.module(launches[1].module).image), source);
    EXPECT_THAT(archive.module(launches[1].module).jit_options, ElementsAre(Setting{7, 0}));
    const Module linked = archive.module(launches[2].module);
    ASSERT_EQ(linked.link_inputs.size(), 2U);
    EXPECT_EQ(archive.read(linked.link_inputs[1].image), read_file(build_path("tests/programs/link_callee.ptx")));
}

TEST_P(Capture, FollowsALibraryKernelUnderAllItsHandles) {
    const CapturedRun run = record("library");
    if (run.result().status == 2) {
        GTEST_SKIP() << "the CUDA headers are older than libraries";
    }
    run.expect_faithful(3);
    EXPECT_EQ(run.archive().modules().size(), 1U);
}

TEST_P(Capture, KeepsAFatbinWhole) {
    const auto file = build_path("tests/programs/kernels.fatbin");
    if (!std::filesystem::exists(file)) {
        GTEST_SKIP() << "the build had no nvcc";
    }
    const CapturedRun run = record("fatbin");
    run.expect_faithful(1);
    EXPECT_EQ(run.archive().read(run.archive().module(run.launches().at(0).module).image), read_file(file));
}

TEST_P(Capture, NumbersFramesAndKeepsTheTransfersBetweenLaunches) {
    const CapturedRun run = record("frames", {"--frame-start", "advance"});
    run.expect_faithful(11);
    EXPECT_THAT(run.result().errors,
                testing::MatchesRegex("d4r-capture: 5 frames, 11 launches, [0-9.]+ kB, [0-9.]+ s: [^\n]*run.d4r\n"));
    const std::vector<Launch> launches = run.launches();
    EXPECT_EQ(launches.at(2).frame, 1U);
    EXPECT_EQ(launches.at(3).frame, 2U);

    const ResourceId output = launches.at(2).resources.at(0).resource;
    const ResourceId state = launches.at(2).resources.at(1).resource;
    const auto transfers = run.archive().transfers();
    ASSERT_EQ(transfers.size(), 10U);
    EXPECT_GT(transfers[0].first, run.archive().launches()[2].offset);
    EXPECT_LT(transfers[1].first, run.archive().launches()[3].offset);
    EXPECT_EQ(transfers[0].second, (Transfer{TransferKind::copy, {state, 16, 64, 64}, {output, 32, 64, 64}, 64}));
    EXPECT_EQ(transfers[1].second,
              (Transfer{TransferKind::clear, {output, 2, 14, 14}, {}, 14, 1, 1, {std::byte{0xEF}, std::byte{0xBE}}}));
}

TEST_P(Capture, SelectsFramesAndKernelsWithoutRenumbering) {
    const CapturedRun run = record("frames", {"--frame-start", "advance", "--frames", "2-3,5", "--kernel", "^sc"});
    run.expect_faithful(3);
    EXPECT_THAT(indices_and_frames(run), ElementsAre(Pair(5, 2), Pair(7, 3), Pair(11, 5)));
}

TEST_P(Capture, KeepsTheInputsOfAKernelThatFaults) {
    const CapturedRun run = record("faulting");
    EXPECT_EQ(run.result().output, "700\n");
    const std::vector<Launch> launches = run.launches();
    ASSERT_EQ(launches.size(), 2U);
    EXPECT_TRUE(launches[0].flaws.empty());
    ASSERT_FALSE(launches[1].flaws.empty());
    EXPECT_THAT(launches[1].flaws[0].reason, HasSubstr("CUDA_ERROR_ILLEGAL_ADDRESS"));
    EXPECT_EQ(launches[1].resources.at(0).before, launches[0].resources.at(0).after);
    EXPECT_NE(run.replay("cpu").status, 0);
}

TEST_P(Capture, ACallThatCannotBeRecordedMarksTheArchive) {
    const CapturedRun run = record("unrecordable");
    EXPECT_EQ(run.result().status, 0);
    EXPECT_EQ(run.result().output, run_uncaptured(GetParam(), scenario("unrecordable")).output);
    EXPECT_THAT(run.result().errors, HasSubstr("cuLaunch"));
    EXPECT_THAT(run.archive().gaps(), ElementsAre(HasSubstr("cuLaunch")));
    EXPECT_EQ(run.archive().launch_count(), 2U);
    EXPECT_NE(run.replay("cpu").status, 0);
}

}  // namespace d4r::test
