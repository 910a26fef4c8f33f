// Workers, exits and failures: the program goes on, and the archive keeps what is whole.
#include "capture/settings.h"
#include "capture/tally.h"
#include "formats/files.h"
#include "tests/capture/captured_run.h"

namespace d4r::test {

using testing::HasSubstr;

TEST_P(Capture, LaunchesStillInFlightAtExitAreRecorded) {
    record("no_synchronize").expect_faithful(3);
}

TEST_P(Capture, LaunchesFromAnExitHandlerAreRecorded) {
    record("launch_at_exit").expect_faithful(3);
}

TEST_P(Capture, RecordingGoesOnAfterAContextHasEnded) {
    record("contexts").expect_faithful(6);
}

TEST(CaptureProcess, ReleasingAContextThatLivesOnLosesNoLaunchOfAnotherThread) {
    CapturedRun("cpu", scenario("releases_beside_launches")).expect_faithful(100, {"cpu"});
}

TEST_P(Capture, DetachingEndsAContextToo) {
    record("detaches").expect_faithful(2);
}

TEST_P(Capture, AnExecFinishesTheArchiveAndAFailedOneLetsItGoOn) {
    const CapturedRun run = record("replaces_itself");
    run.expect_faithful(21);
    EXPECT_EQ(run.result().output, "with many words\n");
    EXPECT_EQ(ArchiveReader(run.path("run.2.d4r")).launch_count(), 3U);
}

TEST_P(Capture, WhatAProgramPrintsToClosedStreamsStaysOutOfTheArchive) {
    record("closes_its_output").expect_faithful(6);
}

TEST(CaptureProcess, AProgramThatReusesEveryDescriptorKeepsItsFilesAndItsArchive) {
    const CapturedRun run("cpu", scenario("closes_descriptors"));
    run.expect_faithful(7);
    EXPECT_THAT(run.result().errors, HasSubstr("7 launches"));
}

TEST(CaptureProcess, AThreadIsNotCancelledInsideAHook) {
    CapturedRun("cpu", scenario("cancels_a_thread")).expect_faithful(11);
}

TEST_P(Capture, EachProcessThatLaunchesWritesItsOwnArchive) {
    const CapturedRun run = record("workers");
    run.expect_faithful(1);
    for (const auto& [name, launches] : {std::pair{"run.2.d4r", 2U}, {"run.3.d4r", 4U}, {"run.4.d4r", 3U}}) {
        const ArchiveReader archive(run.path(name));
        EXPECT_EQ(archive.launch_count(), launches) << name;
        EXPECT_THAT(archive.gaps(), testing::IsEmpty()) << name;
        EXPECT_THAT(run.result().errors, HasSubstr(name));
    }
    EXPECT_FALSE(std::filesystem::exists(run.path("run.5.d4r")));
}

TEST_P(Capture, AKilledProgramLeavesItsWholeLaunches) {
    const CapturedRun run = record("killed");
    EXPECT_EQ(run.result().status, 128 + 9);
    EXPECT_THAT(run.result().errors, HasSubstr("(incomplete)"));
    EXPECT_FALSE(run.archive().is_finished());
    EXPECT_GT(run.archive().launch_count(), 0U);
    EXPECT_NE(run.replay("cpu").status, 0);
    const ProcessResult allowed = run.replay("cpu", {"--allow-incomplete"});
    EXPECT_EQ(allowed.status, 0) << allowed.output << allowed.errors;
}

TEST_P(Capture, TheArchiveIsFinishedAfterTheLastSelectedFrame) {
    const CapturedRun run = record("killed_later", {"--frame-start", "advance", "--frames", "2-3"});
    EXPECT_EQ(run.result().status, 128 + 9);
    EXPECT_THAT(run.result().errors, testing::Not(HasSubstr("incomplete")));
    EXPECT_THAT(run.archive().gaps(), testing::IsEmpty());
    EXPECT_EQ(run.archive().launch_count(), 2U);
}

TEST(CaptureFailure, AFullDiskStopsTheRecordingAndNotTheProgram) {
    const Words program = scenario("many_launches");
    const CapturedRun run("cpu", {"sh", "-c", R"(ulimit -f 64 && exec "$0" "$1")", program[0], program[1]});
    EXPECT_EQ(run.result().status, 0);
    EXPECT_EQ(run.result().output, run_uncaptured("cpu", program).output);
    EXPECT_THAT(run.result().errors, HasSubstr("File too large"));
    EXPECT_FALSE(run.archive().is_finished());
    EXPECT_THAT(run.archive().launch_count(), testing::AllOf(testing::Gt(10U), testing::Lt(400U)));
    EXPECT_EQ(run.replay("cpu", {"--allow-incomplete"}).status, 0);
}

TEST(CaptureCommand, ExitsWithTheProgramsStatus) {
    const CapturedRun run("cpu", scenario("exit_status"));
    EXPECT_EQ(run.result().status, 7);
    EXPECT_TRUE(run.archive().is_finished());
    EXPECT_EQ(CapturedRun("cpu", {"no-such-program"}).result().status, 127);
}

TEST(CaptureCommand, KeepsTheStatusWhereChildrenAreIgnored) {
    EXPECT_EQ(run_process({"env", "--ignore-signal=CHLD", build_path("bin/d4r-capture"), "sh", "-c", "exit 7"}).status,
              7);
}

TEST(CaptureCommand, RunsAScriptThatNamesNoInterpreter) {
    const ScratchFolder folder;
    const std::string script = folder / "play é";
    write_file(script, bytes_of("cd / && exec \"$@\"\n"));
    std::filesystem::permissions(script, std::filesystem::perms::owner_all);
    const Words program = scenario("no_synchronize");
    const ProcessResult result = run_process({"-C", folder.path(), "TMPDIR=.", build_path("bin/d4r-capture"),
                                              "--driver", "cpu", script, program[0], program[1]});
    EXPECT_EQ(result.status, 0) << result.errors;
    EXPECT_EQ(ArchiveReader(folder / "run.d4r").launch_count(), 3U);
}

TEST(CaptureCommand, AProgramThatOutlivesItsLauncherIsStillRecorded) {
    const ScratchFolder folder;
    const Words program = scenario("no_synchronize");
    // The program starts once d4r-capture has ended, and cat ends when the program has.
    const char* launcher = R"((while kill -0 $PPID 2>/dev/null; do sleep 0.01; done; exec "$0" "$1") &)";
    const ProcessResult result =
        run_process({"sh", "-c", R"("$@" | cat)", "sh", build_path("bin/d4r-capture"), "-o", folder / "run.d4r",
                     "--driver", "cpu", "sh", "-c", launcher, program[0], program[1]},
                    {"TMPDIR=" + folder.path().string()});
    EXPECT_THAT(result.errors, HasSubstr("has left processes running"));
    const ArchiveReader archive(folder / "run.d4r");
    EXPECT_EQ(archive.launch_count(), 3U);
    EXPECT_THAT(archive.gaps(), testing::IsEmpty());
}

TEST(CaptureCommand, ADeviceIsNotNumbered) {
    EXPECT_EQ(capture::archive_path("/dev/null", 2), "/dev/null");
}

TEST(CaptureCommand, AProgramThatLaunchesNothingOverwritesNothing) {
    const ScratchFolder folder;
    write_file(folder / "run.d4r", bytes_of("earlier"));
    const ProcessResult result =
        run_process({build_path("bin/d4r-capture"), "-o", folder / "run.d4r", "--", "sh", "-c", "echo hello | cat"});
    EXPECT_EQ(result.status, 0);
    EXPECT_EQ(result.output, "hello\n");
    EXPECT_THAT(result.errors, HasSubstr("no kernel launch was recorded"));
    EXPECT_EQ(characters_of(read_file(folder / "run.d4r")), "earlier");
}

TEST(CaptureCommand, SaysWhenTheSelectionMissed) {
    EXPECT_THAT(CapturedRun("cpu", scenario("frames"), {"--frame-start", "adv"}).result().errors,
                HasSubstr("--frame-start adv matched no kernel"));
    EXPECT_THAT(CapturedRun("cpu", scenario("frames"), {"--frame-start", "advance", "--frames", "9"}).result().errors,
                HasSubstr("selected none of the program's 11 launches in 5 frames"));
}

TEST(CaptureCommand, ReadsSizesAsPeopleWriteThem) {
    for (const auto& [size, bytes] : {std::pair{"100", 100U}, {"1.5 GB", 1'500'000'000U}, {"2mib", 2U << 20}}) {
        EXPECT_EQ(capture::Settings({.max_reach = size}).max_reach, bytes);
    }
    for (const char* size : {"0", "1.2.3", "-1", "1,5GB", "GB", "5 gigs"}) {
        EXPECT_THROW(capture::Settings({.max_reach = size}), Error) << size;
    }
}

TEST(CaptureCommand, BadOptionsAreNamedBeforeTheProgramStarts) {
    const std::vector<std::pair<Words, std::string>> cases{
        {{"--frames", "5-3"}, "--frames"},
        {{"--trigger-frames", "3"}, "needs --trigger-signal or --trigger-file"},
        {{"--kernel", "("}, "--kernel"},
        {{"--max-reach", "lots"}, "--max-reach"},
        {{"--driver", "/no/such/libcuda.so"}, "/no/such/libcuda.so"},
        {{"-o", "/no/such/folder/run.d4r"}, "cannot write /no/such/folder/run.d4r"},
        {{"-o", "/bin/sh/run.d4r"}, "Not a directory"},
    };
    for (const auto& [options, message] : cases) {
        const ProcessResult result =
            run_process({build_path("bin/d4r-capture"), options[0], options[1], "--", "echo", "started"});
        EXPECT_EQ(result.status, 2) << message;
        EXPECT_EQ(result.output, "");
        EXPECT_THAT(result.errors, HasSubstr(message));
    }
}

}  // namespace d4r::test
