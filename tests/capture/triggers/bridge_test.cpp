// What a capture does about d4r's variables, and to the other processes of a game's launcher.
#include "formats/driver/driver.h"
#include "tests/capture/triggers/played_run.h"

namespace d4r::test {

using testing::HasSubstr;

TEST(Bridge, IsCapturedWithOrWithoutPreloadingAndKeepsItsVariable) {
    const std::string driver = driver_library_for("cpu");
    for (const char* dropped : {"NOTHING", "LD_PRELOAD"}) {
        const PlayedRun run;
        const ProcessResult result =
            run.capture({}, {"env", "-u", dropped, frame_player(), "AB", "print:D4R_ZLUDA_LIBCUDA"},
                        {"D4R_ZLUDA_LIBCUDA=" + driver});
        EXPECT_EQ(result.output, driver + "\n") << result.errors;
        EXPECT_EQ(run.frames(), "1:AB");
        EXPECT_EQ(ArchiveReader(run.path()).provenance().driver_path, driver);
    }
}

TEST(Bridge, IsCapturedWhenAScriptNamesItsLibraryLater) {
    const PlayedRun run;
    run.capture({}, {"env", "D4R_ZLUDA_LIBCUDA=" + driver_library_for("cpu"), frame_player(), "AB"});
    EXPECT_EQ(run.frames(), "1:AB");
}

TEST(Bridge, ALibraryThatDoesNotLoadIsNamed) {
    const PlayedRun run;
    const ProcessResult result =
        run.capture({}, {frame_player(), "A"}, {"D4R_ZLUDA_LIBCUDA=" + run.path("missing/libcuda.so")});
    EXPECT_THAT(result.errors, HasSubstr("cannot load the bridge's driver " + run.path("missing/libcuda.so")));
}

TEST(Bridge, SettingsAreKeptAndThoseThatSpoilACaptureAreNamedOnce) {
    const PlayedRun run;
    const std::string errors =
        run.capture({"--driver", "cpu"}, {"env", "D4R_SHIM_OUTPUT_DIRECT=1", frame_player(), "A"},
                    {"D4R_ENGINE=1", "D4R_SHIM_GPU_INPUT_WAIT=0", "D4R_ELIDE_NGX_SYNC=1"})
            .errors;
    EXPECT_THAT(errors, testing::MatchesRegex("d4r-capture: warning: D4R_ENGINE is 1: [^\n]*\n"
                                              "d4r-capture: warning: D4R_SHIM_OUTPUT_DIRECT is 1: [^\n]*\n"
                                              "d4r-capture: 1 frame, [^\n]*\n"));
    const auto settings = ArchiveReader(run.path()).provenance().settings;
    EXPECT_THAT(settings, testing::Contains(testing::Pair("D4R_ELIDE_NGX_SYNC", "1")));
    EXPECT_THAT(settings, testing::Contains(testing::Pair("D4R_SHIM_OUTPUT_DIRECT", "1")));
    EXPECT_THAT(settings, testing::Not(testing::Contains(testing::Key(HasSubstr("D4R_CAPTURE")))));
}

TEST(Launcher, A32BitProcessBesideTheGameIsQuiet) {
    // The C library is also a program, which prints its version.
    const std::string program = "/usr/lib32/libc.so.6";
    const ProcessResult plain = run_process({program});
    if (plain.status != 0) {
        GTEST_SKIP() << "32-bit programs do not run here; install libc6-i386";
    }
    const PlayedRun run;
    const ProcessResult result =
        run.capture({"--driver", "cpu"}, {"sh", "-c", R"("$0" && "$1" AB)", program, frame_player()});
    EXPECT_EQ(result.output, plain.output);
    EXPECT_THAT(result.errors, testing::MatchesRegex("d4r-capture: 1 frame, 2 launches[^\n]*\n"));
}

}  // namespace d4r::test
