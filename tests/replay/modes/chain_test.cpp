// --chained, --reference and -o. The engine's `add` adds two where the recorded one adds one.
#include "formats/files.h"
#include "tests/replay/modes/rig.h"

namespace d4r::test {
namespace {

constexpr const char* add_two = R"({"match": "add", "file": "two.ptx"})";

// "upload 4+4"
std::string resets_before(const json& launch) {
    std::string words;
    for (const json& reset : launch.at("resets")) {
        words += text("{}{} {}+{}", words.empty() ? "" : ", ", reset.at("cause").get<std::string>(),
                      reset.at("offset").get<int>(), reset.at("size").get<int>());
    }
    return words;
}

TEST_P(Modes, IsolatedPinsAFaultOnItsStageAndChainedShowsItGrow) {
    record({"add b a", "move a b", "add b a", "move a b", "add b a", "move a b"});
    write_engine(R"-({"match": "add", "file": "two.ptx", "types": [{"at": "pointer(0)", "type": "u32"}]})-");
    EXPECT_EQ(replay({"--engine", "engine.json"}).status, 1);
    EXPECT_EQ(verdicts(), "different identical different identical different identical");

    const ProcessResult chained = replay({"--engine", "engine.json", "--chained"});
    EXPECT_EQ(verdicts(), "different different different different different different");
    EXPECT_EQ(report["first_diverging_launch"], 1);
    EXPECT_THAT(chained.output, HasSubstr("The first to diverge is launch 1 (add, frame 1)"));
    for (int frame = 1; frame <= 3; ++frame) {
        EXPECT_EQ(report["drift"][frame - 1]["largest_ulps"], frame);
    }
}

TEST_P(Modes, ALaunchIsNotBlamedForDriftThatItOnlyReaches) {
    record({"add b a", "move b b", "move c a"});
    write_engine(add_two);
    replay({"--engine", "engine.json", "--chained"});
    EXPECT_EQ(verdicts(), "different identical identical");
}

TEST_P(Modes, CopiesCarryDriftToTheByte) {
    record({"add b a", "copy c 5 b 4 4", "move a c", "copy_alternate_words h 0 b 0 8", "copy b 4 h 0 4", "move c h",
            "copy c 0 b 0 32", "copy c 8 a 28 4", "move a c"});
    write_engine(add_two);
    replay({"--engine", "engine.json", "--chained", "-o", "out.d4r"});
    EXPECT_EQ(words_before("run.d4r", 2, 1), (Values{30, 31 + (12 << 8), 0, 33}));
    EXPECT_EQ(words_before("out.d4r", 2, 1), (Values{30, 31 + (13 << 8), 0, 33}));
    EXPECT_EQ(words_before("out.d4r", 3, 1), (Values{12, 14, 42, 43}));
    // The program fills pinned memory itself, so a copy out of that comes from the recording.
    EXPECT_EQ(words_before("out.d4r", 4, 1), (Values{12, 11, 17, 15}));
}

TEST_P(Modes, WhatTheProgramWroteThroughTheDriverHoldsEvenIfItChangedNothing) {
    record({"add b a", "upload b 4 12", "clear b 8 13", "move c b"});
    write_engine(add_two);
    const ProcessResult result = replay({"--engine", "engine.json", "--chained", "-o", "out.d4r"});
    EXPECT_EQ(words_before("run.d4r", 2, 1), (Values{11, 12, 13, 14}));
    EXPECT_EQ(words_before("out.d4r", 2, 1), (Values{12, 12, 13, 15}));
    EXPECT_EQ(resets_before(report["launches"][1]), "upload 4+4");
    EXPECT_THAT(result.output, HasSubstr("an upload reset bytes 4 to 7"));
}

TEST_P(Modes, AWriteFromOutsideTheDriverResetsOnlyItsOwnBytes) {
    record({"add h a", "poke 1 1", "poke 8 99", "move c h"});
    write_engine(add_two);
    replay({"--engine", "engine.json", "--chained", "-o", "out.d4r"});
    EXPECT_EQ(words_before("out.d4r", 2, 1), (Values{12 + 256, 13, 99, 15}));
    EXPECT_EQ(resets_before(report["launches"][1]), "outside 8+1");
}

TEST_P(Modes, LaunchesThatAreNotReplayedLeaveNoStaleDrift) {
    // The second `move` leaves b's first word as it was recorded, so only a whole reset is sound.
    const Words script = {"add b a", "add h a", "upload c 0 11", "move b c", "add a b", "add c h"};
    write_engine(add_two);
    for (const bool is_recorded : {true, false}) {
        record(script, is_recorded ? Words{} : Words{"--kernel", "add"});
        replay({"--engine", "engine.json", "--chained", "--kernel", "add", "-o", "out.d4r"});
        EXPECT_EQ(words_before("out.d4r", 4, 1), (Values{11, 31, 32, 33}));
        EXPECT_EQ(resets_before(report["launches"][2]), "not_replayed 0+32");
        EXPECT_EQ(words_before("out.d4r", 5, 1), (Values{12, 13, 14, 15}));
    }
}

TEST_P(Modes, ACopyInTheMiddleOfAReplacedRunCarriesDrift) {
    record({"add b a", "copy c 0 b 0 16", "move a a", "move h c"});
    write_engine(R"({"run": ["add", "move"], "file": "two.ptx", "entry": "add"})");
    replay({"--engine", "engine.json", "--chained", "-o", "out.d4r"});
    EXPECT_EQ(words_before("out.d4r", 3, 1), (Values{12, 13, 14, 15}));
    EXPECT_EQ(replay({"--engine", "engine.json", "--chained", "--reference", "out.d4r"}).status, 0) << verdicts();
}

TEST_P(Modes, AReplayedArchiveIsWholeAndServesAsAReference) {
    record({"add b a", "copy c 0 b 0 32", "move a c", "add b a"});
    write_engine(add_two);
    EXPECT_EQ(replay({"--engine", "engine.json", "--chained", "-o", "out.d4r"}).status, 1);
    EXPECT_EQ(run({build_path("bin/d4r-archive"), "verify", "out.d4r"}).status, 0);
    EXPECT_THAT(replay({"--engine", "engine.json", "--chained", "--reference", "out.d4r"}).output,
                HasSubstr("PASS: 3 launches are byte-identical with out.d4r"));
    replay({"--chained", "--reference", "out.d4r"});
    EXPECT_EQ(verdicts(), "different different different");
    EXPECT_EQ(run({build_path("bin/d4r-replay"), "out.d4r", "--backend", "cpu", "--engine", "engine.json", "--chained"})
                  .status,
              0);

    record({"move b a"}, {}, "other.d4r");
    EXPECT_EQ(replay({"--reference", "other.d4r"}).status, 2);
    EXPECT_THAT(report["reason"], HasSubstr("another kernel, move"));
}

TEST_P(Modes, TheOutputNeverSpoilsAGoodFile) {
    record({"add b a"});
    const Bytes recorded = read_file(folder / "run.d4r");
    std::filesystem::create_symlink("run.d4r", folder / "link.d4r");
    for (const char* name : {"./run.d4r", "link.d4r"}) {
        EXPECT_THAT(replay({"-o", name}).errors, HasSubstr("would overwrite the archive"));
    }
    EXPECT_EQ(read_file(folder / "run.d4r"), recorded);

    write("old.d4r", "precious");
    Words limited = {"sh",
                     "-c",
                     R"(trap '' XFSZ; ulimit -f 1; exec "$0" "$@")",
                     build_path("bin/d4r-replay"),
                     "run.d4r",
                     "--backend",
                     "cpu",
                     "-o",
                     "old.d4r"};
    EXPECT_EQ(run(limited).status, 2);
    EXPECT_EQ(characters_of(read_file(folder / "old.d4r")), "precious");
    for (const auto& file : std::filesystem::directory_iterator(folder.path())) {
        EXPECT_NE(file.path().extension(), ".partial");
    }
}

TEST_P(Modes, ARecordingWithOtherArithmeticIsJudgedByHoppers) {
    record_example(build_path("tests/lib/zluda/libcuda.so"), 2);
    const std::string engine = source_path("examples/engines/cuda/engine.json");
    EXPECT_EQ(replay(GetParam() == "cpu" ? Words{"--numerics", "hopper"} : Words{}).status, 1);
    for (const char* mode : {"--all", "--chained"}) {
        EXPECT_THAT(replay({"--engine", engine, "--numerics", "hopper", "--reference", "cpu", mode}).output,
                    EndsWith("PASS: 26 launches are byte-identical with the cpu back end\n"));
    }
    if (GetParam() != "cpu") {
        EXPECT_EQ(replay({"--numerics", "ada", "--reference", "cpu"}).status, 1);
        EXPECT_EQ(replay({"--reference", "cuda", "--chained"}).status, 0);
        EXPECT_THAT(report["warnings"].dump(), HasSubstr("26 launches ran the recorded kernel on the reference's own"));
    }
}

TEST_P(Modes, TheExampleHoldsChainedPoisonedAndRepeated) {
    record_example("cpu", 3);
    const std::string engine = source_path("examples/engines/cuda/engine.json");
    EXPECT_EQ(replay({"--engine", engine, "--chained", "--poison", "--repeat", "2", "--time-runs", "2"}).status, 0)
        << report["reason"];
    for (const json& launch : report["launches"]) {
        EXPECT_TRUE(launch["poisoned_bytes"] > 0 || launch["kernel"] == "adapt") << launch["kernel"];
    }
}

}  // namespace
}  // namespace d4r::test
