// Recordings that a file or a signal starts.
#include <csignal>
#include <set>
#include <sstream>

#include "capture/settings.h"
#include "formats/files.h"
#include "tests/capture/triggers/played_run.h"

namespace d4r::test {

using testing::HasSubstr;

TEST(Trigger, AFileStartsWholeFramesEachTimeThatItAppears) {
    const PlayedRun run;
    const std::string touch = "touch:" + run.path("go é");
    const ProcessResult result = run.play({"--trigger-file", run.path("go é"), "--trigger-frames", "2"},
                                          {"ABCABCA", touch, "BC", "ABCABCABCABC", touch, "ABCABCABC"});
    EXPECT_EQ(run.frames(), "4:ABC 5:ABC 8:ABC 9:ABC");
    EXPECT_THAT(result.errors, HasSubstr("recording 2 frames from frame 8"));
    EXPECT_FALSE(std::filesystem::exists(run.path("go é")));
}

TEST(Trigger, FiresInAProgramThatRepeatsASingleKernel) {
    const PlayedRun run;
    run.play({"--trigger-file", run.path("go"), "--trigger-frames", "3"},
             {std::string(100, 'A'), "touch:" + run.path("go"), std::string(10, 'A')});
    EXPECT_EQ(run.frames(), "101:A 102:A 103:A");
}

TEST(Trigger, APipelineTakesOverFromASingleKernelThatSetItUp) {
    const PlayedRun run;
    run.play({"--trigger-file", run.path("go"), "--trigger-frames", "1"},
             {std::string(100, 'A'), "BCDBCDBCDBCD", "touch:" + run.path("go"), "BCDBCD"});
    EXPECT_THAT(run.frames(), testing::MatchesRegex("[0-9]+:BCD"));
}

TEST(Trigger, AFileWithContentsIsKeptAndFiresOnceForEachChange) {
    const PlayedRun run;
    const std::string write = "write:" + run.path("notes");
    run.play({"--frame-start", "A", "--trigger-file", run.path("notes"), "--trigger-frames", "1"},
             {"A", write, "A", "touch:" + run.path("another"), "AA", write, "AA"});
    EXPECT_EQ(run.frames(), "2:A 5:A");
    EXPECT_EQ(characters_of(read_file(run.path("notes"))), "notes");
}

TEST(Trigger, ASignalToTheCommandDoesNotReachTheProgram) {
    const PlayedRun run;
    // The shell would die of it.
    const ProcessResult result = run.capture({"--trigger-signal", "USR1"}, {"sh", "-c", "kill -USR1 $PPID; sleep 0.2"});
    EXPECT_EQ(result.status, 0) << result.errors;
}

TEST(Trigger, ASignalToTheCommandOrToTheProgramStartsARecording) {
    const PlayedRun run;
    const std::string signal = std::to_string(SIGUSR2);
    run.play({}, {"AB", "signal-capture:" + signal, "ABAB", "raise:" + signal, "ABAB"},
             {"D4R_CAPTURE_FRAME_START=A", "D4R_CAPTURE_TRIGGER_SIGNAL=SigUsr2", "D4R_CAPTURE_TRIGGER_FRAMES=1"});
    EXPECT_EQ(run.frames(), "2:AB 4:AB");
}

TEST(Trigger, ASignalWaitsForTheFirstProcessAndLeavesLaterOnesAlone) {
    const PlayedRun run;
    const std::string script =
        R"(kill -USR1 $PPID; until [ $(od -An -N8 -tu8 "$D4R_CAPTURE_RUN_FOLDER/signals") = 1 ]; do sleep 0.01; done
           "$0" ABAB && "$0" CACA)";
    const ProcessResult result =
        run.capture({"--driver", "cpu", "--frame-start", "A", "--trigger-signal", "USR1", "--trigger-frames", "1"},
                    {"sh", "-c", script, frame_player()});
    EXPECT_EQ(result.status, 0) << result.errors;
    EXPECT_EQ(run.frames(), "1:AB");
    EXPECT_FALSE(std::filesystem::exists(run.path("run.2.d4r")));
}

TEST(Trigger, OneDuringARecordingExtendsItUpToTheLimitAndListedFramesAreAdded) {
    const PlayedRun run;
    const std::string fire = "raise:" + std::to_string(SIGHUP);
    run.play({"--frame-start", "A", "--trigger-signal", "HUP", "--trigger-frames", "2", "--trigger-limit", "2",
              "--frames", "1,9"},
             {"AA", fire, "A", fire, "AAA", fire, "AAAA"});
    EXPECT_EQ(run.frames(), "1:A 3:A 4:A 5:A 9:A");
}

TEST(Trigger, TheArchiveIsCompleteBetweenRecordings) {
    const PlayedRun run;
    const std::string touch = "touch:" + run.path("go");
    const ProcessResult result =
        run.play({"--frame-start", "A", "--trigger-file", run.path("go"), "--trigger-frames", "1"},
                 {"AB", touch, "ABAB", touch, "ABAB", "die-after:4"});
    EXPECT_EQ(result.status, 128 + SIGKILL) << result.errors;
    EXPECT_TRUE(ArchiveReader(run.path()).is_finished());
    EXPECT_EQ(run.frames(), "2:AB 4:AB");
}

TEST(Trigger, NoneWritesNothingAndSaysSo) {
    const PlayedRun run;
    EXPECT_THAT(run.play({"--trigger-file", run.path("go")}, {"ABCABC"}).errors, HasSubstr("no trigger came"));
    EXPECT_FALSE(std::filesystem::exists(run.path()));
}

TEST(Trigger, BadOptionsAreNamedBeforeTheProgramStarts) {
    const PlayedRun run;
    const std::vector<std::pair<Words, std::string>> cases{
        {{"--trigger-signal", "KILL"}, "takes USR1"},
        {{"--trigger-signal", "11"}, "takes USR1"},
        {{"--trigger-signal", "USR1", "--trigger-frames", "0"}, "--trigger-frames takes a number"},
        {{"--trigger-limit", "2"}, "needs --trigger-signal or --trigger-file"},
        {{"--trigger-file", run.path()}, "is the archive"},
        {{"--trigger-file", run.path("")}, "is a folder"},
        {{"--trigger-file", run.path("missing/go")}, "its folder does not exist"},
        {{"--frames-by", "none", "--frames", "3"}, "needs frames"},
        {{"--frames-by", "magic"}, "--frames-by takes"},
        {{"--frame-start", "A", "--frame-range", "B"}, "give only one"},
        {{"--frame-range", "("}, "--frame-range"},
    };
    for (const auto& [options, message] : cases) {
        const ProcessResult result = run.capture(options, {"echo", "started"});
        EXPECT_EQ(result.status, 2) << message;
        EXPECT_EQ(result.output, "");
        EXPECT_THAT(result.errors, HasSubstr(message));
    }
}

TEST(CaptureOptions, EachHasAVariableOfItsName) {
    std::istringstream help(run_process({build_path("bin/d4r-capture"), "--help"}).output);
    std::set<std::string> flags;
    for (std::string word; help >> word && word != "Examples:";) {
        if (const std::size_t dashes = word.find("--"); dashes != std::string::npos) {
            flags.insert(word.substr(dashes, word.find_first_not_of("-abcdefghijklmnopqrstuvwxyz", dashes) - dashes));
        }
    }
    for (const capture::OptionName& name : capture::option_names) {
        std::string variable = std::string("D4R_CAPTURE") + (name.flag + 1);
        for (char& letter : variable) {
            letter = letter == '-' ? '_' : static_cast<char>(std::toupper(letter));
        }
        EXPECT_EQ(name.variable, variable);
        EXPECT_EQ(flags.erase(name.flag), 1U) << name.flag;
    }
    EXPECT_THAT(flags, testing::IsSubsetOf({"--", "--generate", "--help", "--version"}));
}

}  // namespace d4r::test
