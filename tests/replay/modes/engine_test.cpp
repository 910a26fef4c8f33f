// How the loop runs and judges an engine: fallbacks, runs, masks, gates, poison, repeats, costs, baselines, watching.
#include "formats/files.h"
#include "tests/replay/modes/rig.h"

namespace d4r::test {
namespace {

TEST_P(Modes, AFallbackIsExplainedAndQualifiesTheClaim) {
    record({"add b a", "move c b"});
    write_engine(R"({"match": "add", "file": "same.ptx"}, {"match": "move", "fallback": "not ported yet"})");
    const ProcessResult result = replay({"--engine", "engine.json"});
    EXPECT_THAT(result.output, EndsWith("with the recording; 1 launch ran on the fallback back end\n"));
    EXPECT_THAT(report["fallbacks"][0]["reason"], HasSubstr("not ported yet"));
    EXPECT_EQ(replay({"--engine", "engine.json", "--require-native"}).status, 1);
    EXPECT_EQ(replay({"--engine", "engine.json", "--require-native", "--launch", "1"}).status, 0);
}

TEST_P(Modes, AnEntryMustMatchALaunchOfSomeArchive) {
    record({"add b a"});
    record({"move b a"}, {}, "other.d4r");
    write_engine(R"({"match": "add", "file": "same.ptx"}, {"match": "move", "file": "same.ptx"})");
    EXPECT_EQ(replay({"--engine", "engine.json"}).status, 2);
    EXPECT_THAT(report["reason"], HasSubstr("matches no launch"));
    EXPECT_EQ(replay({"--engine", "engine.json", "other.d4r"}).status, 0);
    EXPECT_EQ(report["launches"][1]["archive"], "other.d4r");
}

TEST_P(Modes, OneFrameMixesBackEnds) {
    record({"add b a", "move c b", "add a c"});
    const std::string other = GetParam() == "cpu" ? "cuda" : "cpu";
    write_engine(text(R"({{"match": "add", "file": "two.ptx", "backend": "{}"}})", other));
    Words options = {"--engine", "engine.json", "--chained", "-o", "out.d4r"};
    if (other == "cuda") {
        options.insert(options.end(), {"--driver", "cpu"});
    }
    replay(options);
    EXPECT_EQ(report["launches"][0]["backend"], other);
    EXPECT_NE(report["launches"][1]["backend"], other);
    EXPECT_EQ(words_before("out.d4r", 3, 1), (Values{12, 13, 14, 15}));
}

TEST_P(Modes, AReplacementThatIsRefusedCannotBeAllowed) {
    record({"add b a", "move c b"});
    write_engine(R"({"match": "add", "file": "same.ptx", "block": [4096]})");
    EXPECT_EQ(replay({"--engine", "engine.json", "--allow-skipped"}).status, 2);
    EXPECT_EQ(verdicts(), "error identical");
}

TEST_P(Modes, ARunIsComparedAtItsOutputs) {
    record({"add b a", "move c b"});
    const std::string fused = R"-({"run": ["add", "move"], "file": "same.ptx", "entry": "add",
                                  "arguments": ["$2.pointer(0)", "pointer(8)"])-";
    write_engine(fused + "}");
    replay({"--engine", "engine.json"});
    EXPECT_EQ(verdicts(), "different different");
    write_engine(fused + R"-(, "outputs": ["$2.pointer(0)"]})-");
    EXPECT_THAT(replay({"--engine", "engine.json", "--poison"}).output, EndsWith("parts of 2 launches were ignored\n"));
    EXPECT_EQ(report["launches"][1]["run"], json({{"first", 1}, {"last", 2}}));
}

TEST_P(Modes, ALastingBufferSurvivesRepeatsAndTimedRuns) {
    record({"add a a", "add a a", "add a a"});
    const Values start = {10, 11, 12, 13};
    write("start.bin", std::string(characters_of(std::as_bytes(std::span(start)))));
    for (const bool lasting : {true, false}) {
        write_engine(text(R"-({{"match": "add", "file": "same.ptx", "arguments": ["buffer(own)", "buffer(own)"],
                               "buffers": {{"own": {{"file": "start.bin", "lasting": {}}}}},
                               "after": [{{"entry": "move", "arguments": ["pointer(0)", "buffer(own)"]}}]}})-",
                          lasting));
        replay({"--engine", "engine.json", "--repeat", "3", "--time"});
        EXPECT_EQ(verdicts(), lasting ? "identical identical identical" : "identical different different");
    }
}

TEST_P(Modes, AnEntryHasItsOwnGateAndMask) {
    record({"add b a"});
    const auto verdict_with = [this](const std::string& keys) {
        write_engine(R"({"match": "add", "file": "two.ptx", )" + keys + "}");
        replay({"--engine", "engine.json"});
        return verdicts();
    };
    const std::string typed = R"-("types": [{"at": "pointer(0)", "type": "u32"}], )-";
    EXPECT_EQ(verdict_with(typed + R"("gate": {"max_ulps": 1})"), "within");
    EXPECT_EQ(report["launches"][0]["resources"][0]["values"][0]["differing_values"], 4);
    EXPECT_EQ(verdict_with(typed + R"("gate": {"min_psnr": 23})"), "different");
    EXPECT_EQ(verdict_with(typed + R"("gate": {"min_psnr": 22})"), "within");
    EXPECT_EQ(verdict_with(R"("gate": {"max_ulps": 1})"), "different");
    EXPECT_EQ(verdict_with(R"-("ignore": [{"at": "pointer(0)", "size": 12}])-"), "different");
    EXPECT_EQ(verdict_with(R"-("ignore": [{"at": "pointer(0)", "size": 13}])-"), "error");
    EXPECT_THAT(report["launches"][0]["message"], HasSubstr("leave out all that it writes"));
    EXPECT_EQ(replay({"--engine", "engine.json", "--allow-empty"}).status, 0);
    EXPECT_THAT(report["reason"], HasSubstr("parts of 1 launch were ignored"));
}

TEST_P(Modes, NoOutputReplacesAFileOfTheEngine) {
    record({"add b a"});
    write_engine(R"({"match": "add", "file": "two.ptx"})");
    const auto size = std::filesystem::file_size(folder / "two.ptx");
    for (const char* option : {"-o", "--json"}) {
        Words command = backend_options();
        command.insert(command.begin(), {build_path("bin/d4r-replay"), folder / "run.d4r", "--engine",
                                         folder / "engine.json", option, folder / "two.ptx"});
        const ProcessResult result = run_process(command);
        EXPECT_EQ(result.status, 2) << option;
        EXPECT_THAT(result.errors, HasSubstr("would overwrite a file of the engine"));
        EXPECT_EQ(std::filesystem::file_size(folder / "two.ptx"), size) << option;
    }
}

TEST_P(Modes, PoisonCatchesAKernelThatWritesNothing) {
    record({"add b a", "add b a", "add b b", "move c c"});
    write_engine(R"({"match": "add", "file": "idle.ptx", "when": "launch == 2"})");
    EXPECT_EQ(replay({"--engine", "engine.json"}).status, 0);
    for (const Words& mode : {Words{"--repeat", "1"}, Words{"--chained", "--all"}, Words{"--reference", "cpu"}}) {
        replay({"--engine", "engine.json", "--poison", "--launch", "1-2", mode[0], mode[1]});
        EXPECT_EQ(verdicts(), "identical different");
    }
    EXPECT_EQ(replay({"--poison", "--chained"}).status, 0);
    EXPECT_EQ(report["launches"][1]["poisoned_bytes"], 16);
    EXPECT_EQ(report["launches"][2]["poisoned_bytes"], 0);
}

// A variable of the replacement's own lasts from run to run, as stale shared memory would.
TEST_P(Modes, RepeatExposesAResultThatVaries) {
    record({"add b a"});
    write_kernels(
        "stale.ptx", "add.u32 %r1, %r1, 1;",
        "atom.global.add.u32 %r0, [calls], 1; shr.u32 %r0, %r0, 3; add.u32 %r1, %r1, %r0; add.u32 %r1, %r1, 1;");
    std::string code(characters_of(read_file(folder / "stale.ptx")));
    write("stale.ptx", code.insert(code.find(".visible"), ".global .u32 calls;\n"));
    write_engine(R"({"match": "add", "file": "stale.ptx"})");
    EXPECT_EQ(replay({"--engine", "engine.json", "--repeat", "2"}).status, 0);
    EXPECT_EQ(replay({"--engine", "engine.json", "--repeat", "4"}).status, 1);
    EXPECT_THAT(report["launches"][0]["variation"], HasSubstr("2 of 4 runs differ from the first: run 3 by 4 bytes"));
}

TEST_P(Modes, CapsAreHeldAgainstTheFigures) {
    record({"add b a"});
    const auto status_with = [this](const std::string& gate) {
        write_engine(R"({"match": "add", "file": "same.ptx", "shared_bytes": 256, "gate": )" + gate + "}");
        return replay({"--engine", "engine.json"}).status;
    };
    EXPECT_EQ(status_with(R"({"max_shared_bytes": 256})"), 0);
    EXPECT_EQ(status_with(R"({"max_shared_bytes": 255})"), 1);
    EXPECT_THAT(report["reason"], HasSubstr("add takes 256 bytes of shared memory; the cap is 255"));
    EXPECT_EQ(status_with(R"({"max_registers": 2})"), GetParam() == "gpu" ? 1 : 2);
    EXPECT_EQ(replay({"--engine", "engine.json", "--allow-unchecked-caps"}).status, GetParam() == "gpu" ? 1 : 0);
}

TEST_P(Modes, TimedRunsLeaveTheResultsAlone) {
    record({"add a a", "move b a", "add a a"});
    const ProcessResult result = replay({"--chained", "--time-runs", "5"});
    EXPECT_EQ(result.status, 0);
    // A column is as wide as its widest figure.
    EXPECT_THAT(result.output, testing::ContainsRegex("median +spread"));
    EXPECT_EQ(report["launches"][2]["cost"]["runs"], 5);
    EXPECT_EQ(report["stages"][0]["count"], 2);
    EXPECT_LE(report["stages"][0]["time"]["median"], report["stages"][0]["time"]["slowest"]);
}

TEST_P(Modes, ABaselineJudgesEngineAgainstEngine) {
    record({"add b a", "move c b"});
    record({"add c b", "move a c"}, {}, "other.d4r");
    const std::string move = R"(, {"match": "move", "file": "same.ptx"})";
    write_engine(R"({"match": "add", "file": "two.ptx"})" + move, "old.json");
    write_engine(R"({"match": "add", "file": "two.ptx", "shared_bytes": 64})" + move);
    const Words both = {"--engine", "engine.json", "--baseline", "old.json", "other.d4r"};
    const ProcessResult same = replay(both);
    EXPECT_EQ(same.status, 0);
    EXPECT_THAT(same.output, HasSubstr("\noutput byte-identical over 4 launches of 2 archives\n"));
    EXPECT_THAT(same.output, HasSubstr("0->64"));

    write_engine(R"({"match": "add", "file": "two.ptx"})");
    EXPECT_THAT(replay(both).output, HasSubstr("2 archives; 2 launches ran on the fallback back end\n"));

    write_engine(R"-({"match": "add", "file": "same.ptx", "types": [{"at": "pointer(0)", "type": "u32"}]})-" + move);
    const ProcessResult changed = replay(both);
    EXPECT_EQ(changed.status, 1);
    EXPECT_THAT(changed.output, HasSubstr("output differs: PSNR 23.52 dB"));
}

TEST_P(Modes, ABaselineMayCutTheLaunchesDifferently) {
    record({"add b a", "move c b"});
    write_engine(R"({"match": "add", "file": "two.ptx"}, {"match": "move", "file": "same.ptx"})", "old.json");
    write_engine(R"-({"run": ["add", "move"], "file": "two.ptx", "entry": "add",
                     "arguments": ["$2.pointer(0)", "pointer(8)"], "outputs": ["$2.pointer(0)"]})-");
    const ProcessResult result = replay({"--engine", "engine.json", "--baseline", "old.json"});
    EXPECT_EQ(result.status, 0);
    EXPECT_THAT(result.output, HasSubstr("add..move"));
    EXPECT_THAT(result.output, HasSubstr("output byte-identical over 2 launches; parts of 2 launches were ignored"));
}

TEST_P(Modes, WatchReplaysWhenAKernelOrTheManifestChanges) {
    record({"add b a"});
    write("engine.json", "{");
    write_engine(R"({"match": "add", "file": "kernel.ptx"})", "mended.json");
    write_kernels("kernel.ptx", "%r1, %r1, 1", "%r1, %r1, 20");
    Words command = {"sh",      "-c",       R"-(
        "$@" > log 2>&1 &
        await() { n=0; until [ "$(grep -c "$1" log)" -ge 1 ] || [ $((n += 1)) -gt 1200 ]; do sleep 0.05; done; }
        await watching; mv mended.json engine.json
        await FAIL; cp same.ptx kernel.ptx
        await PASS; kill $!; cat log)-",          "sh",     build_path("bin/d4r-replay"),
                     "run.d4r", "--engine", "engine.json", "--watch"};
    const Words backend = backend_options();
    command.insert(command.end(), backend.begin(), backend.end());
    EXPECT_THAT(run(command).output,
                testing::ContainsRegex("engine.json has changed.*FAIL.*kernel.ptx has changed.*PASS"));
}

TEST_P(Modes, ADeviceIsChosenByIndex) {
    record({"add b a"});
    EXPECT_EQ(replay({"--device", "vulkan=9,0"}).status, 0);
    const ProcessResult absent = replay({"--device", "cuda=99"});
    EXPECT_EQ(absent.status, GetParam() == "cpu" ? 0 : 2) << absent.errors;
}

}  // namespace
}  // namespace d4r::test
