// Every command on lean archives, beside the full archives that they were made from.
#include "tests/commands/archive/tools.h"
#include "tests/support/gpu.h"
#include "tests/support/lean_copy.h"

namespace d4r::test {
namespace {

class LeanArchives : public ArchiveTools {
protected:
    void make_lean(const LeanCopyOptions& options = {}) const {
        write_lean_copy(folder / "run.d4r", folder / "lean.d4r", options);
    }

    // Four frames of one launch, each of which adds one to the last one's result, and then a launch apart from those.
    // `second` takes the place of the second launch's kernel, and its recorded result is off by `error`.
    void record_chain(const std::string& second, std::uint32_t error) const {
        const std::string spin =
            ".visible .entry spin(.param .u64 target, .param .u64 source) {\nagain: bra again;\n}\n"
            ".visible .entry stop(.param .u64 target, .param .u64 source) {\ntrap;\n}\n";
        Recording recording(folder / "run.d4r", std::string(characters_of(read_file(scripted_kernels()))) + spin);
        const auto words = [](std::uint32_t first) { return bytes_from(Values{first, 1, 2, 3}); };
        const ResourceId buffers[] = {recording.buffer(words(10)), recording.buffer(words(0)),
                                      recording.buffer(words(50)), recording.buffer(words(7))};
        for (std::uint32_t step = 1; step <= 4; ++step) {
            recording.frame = step;
            recording.launch(
                step == 2 ? second : "add",
                {{buffers[step % 2], words(10 + step + (step >= 2 ? error : 0))}, {buffers[1 - step % 2]}});
            if (step == 3) {
                recording.launch("add", {{buffers[3], words(51)}, {buffers[2]}});
            }
        }
        recording.writer.finish();
    }
};

TEST_F(LeanArchives, ExpandToTheFullArchiveAndReplayInEveryMode) {
    record_example(3);
    make_lean({.frames_between_full_states = 2, .kept_kernels = {"encoder1"}});
    EXPECT_THAT(expect(0, {"archive", "info", "lean.d4r"}), HasSubstr("the nearest of 2 full states"));
    EXPECT_THAT(expect(0, {"archive", "verify", "lean.d4r"}), HasSubstr("only what it stores was checked"));
    expect(0, {"archive", "expand", "lean.d4r", "-o", "full.d4r"});
    EXPECT_TRUE(launches_of("full.d4r") == launches_of("run.d4r"));
    expect(0, {"archive", "verify", "full.d4r"});

    verdicts(0, "lean.d4r", {"--chained", "--frames", "2-3", "-o", "replayed.d4r"});
    EXPECT_EQ(report["archive"], "lean.d4r");
    EXPECT_EQ(launches_of("replayed.d4r").back(), launches_of("run.d4r").back());
    // Frame 3 starts with a full state, so nothing before it runs.
    EXPECT_THAT(
        expect(0, {"replay", "lean.d4r", "--backend", "cpu", "--frames", "3", "--kernel", "encoder0", "--poison"}),
        HasSubstr("from launch 27 on"));
    EXPECT_EQ(verdicts(0, "run.d4r", {"--reference", "lean.d4r", "--launch", "20"}), "identical");
    EXPECT_EQ(report["reference"].dump().find("/proc"), std::string::npos);

    expect(0, {"archive", "slice", "lean.d4r", "--launch", "20", "-o", "part.d4r"});
    EXPECT_EQ(launches_of("part.d4r"), std::vector{launches_of("run.d4r")[19]});
    expect(0, {"archive", "export", "lean.d4r", "--frames", "2", "--harness", "sharpen", "-o", "frames"});
    EXPECT_EQ(text_of("frames/output.raw.frame2"), text_of("shot.raw.frame2"));
    expect(0, {"archive", "export-model", "lean.d4r", "-o", "lean-model"});
    expect(0, {"archive", "export-model", "run.d4r", "-o", "model"});
    EXPECT_EQ(text_of("lean-model/engine.json"), text_of("model/engine.json"));
}

TEST_F(LeanArchives, AnEngineIsJudgedAgainstRegeneratedResults) {
    record({"add b a", "copy c 0 b 0 32", "add a c", "add b a"});
    make_lean();
    std::string code(characters_of(read_file(scripted_kernels())));
    write("wrong.ptx", code.replace(code.find("%r1, 1;"), 7, "%r1, 2;"));
    write("engine.json", R"({"kernels": [{"match": "add", "file": "wrong.ptx"}]})");
    for (const Words& mode : {Words{"--chained"}, Words{"--launch", "3"}}) {
        Words options = {"--engine", "engine.json"};
        options.insert(options.end(), mode.begin(), mode.end());
        verdicts(1, "run.d4r", options);
        const nlohmann::json expected = report["launches"].back()["resources"];
        verdicts(1, "lean.d4r", options);
        EXPECT_EQ(report["launches"].back()["resources"], expected);
    }
    expect(0, {"archive", "extract", "lean.d4r", "--launch", "3", "-o", "out"});
    const auto target = raw(launches_of("run.d4r")[2].resources[0].resource);
    EXPECT_EQ(read_file(folder / text("out/launch-000003-add/buffer-{}-after.bin", target)),
              bytes_from(Values{13, 14, 15, 16, 24, 25, 26, 27}));
}

TEST_F(LeanArchives, ShardsRegenerateOnlyTheirOwnPartAndCompareTakesEitherSide) {
    record({"add b a", "add a b", "add b a", "add a b"});
    make_lean({.frames_between_full_states = 2});
    for (const std::string shard : {"1", "2"}) {
        EXPECT_THAT(
            expect(0, {"replay", "lean.d4r", "--backend", "cpu", "--shard", shard + "/2", "--json", shard + ".json"}),
            HasSubstr(shard == "1" ? "of 2 launches from launch 1 " : "of 2 launches from launch 3 "));
    }
    expect(0, {"compare", "--merge", "1.json", "2.json"});
    expect(0, {"compare", "run.d4r", "lean.d4r", "--frames", "4"});
    expect(0, {"compare", "lean.d4r", "run.d4r"});
    record({"add b a", "add a b", "add b a", "add a c"});
    expect(1, {"compare", "lean.d4r", "run.d4r"});
}

TEST_F(LeanArchives, ALaunchThatFailsItsDigestIsNamedWithItsDependantsUpToTheNextFullState) {
    record_chain("add", 100);
    make_lean({.frames_between_full_states = 3});
    const Words leniency = {"--allow-flawed", "--allow-skipped", "--allow-incomplete", "--regenerate-on", "cpu"};
    EXPECT_EQ(verdicts(2, "lean.d4r", leniency), "identical error error identical identical");
    EXPECT_THAT(report["launches"][1].dump(), HasSubstr("do not have the recorded digest"));
    EXPECT_EQ(report["launches"][1]["notes"].size(), 1U) << "the reason is printed once";
    EXPECT_THAT(report["launches"][2].dump(), HasSubstr("it depends on launch 2 (add)"));
    EXPECT_EQ(verdicts(2, "lean.d4r", {"--launch", "3", "--regenerate-on", "cpu"}), "error");
    EXPECT_THAT(report["launches"][0].dump(), HasSubstr("it depends on launch 2 (add)"));
    EXPECT_EQ(verdicts(0, "lean.d4r", {"--launch", "4-5", "--regenerate-on", "cpu"}), "identical identical");

    EXPECT_THAT(expect(1, {"archive", "expand", "lean.d4r", "--regenerate-on", "cpu", "-o", "full.d4r"}),
                HasSubstr("2 of 5 launches"));
    EXPECT_EQ(verdicts(2, "full.d4r", leniency), "identical error error identical identical");
    expect(2, {"compare", "lean.d4r", "lean.d4r", "--allow-flawed", "--allow-unpaired", "--regenerate-on", "cpu"});
    expect(1, {"archive", "verify", "lean.d4r", "--regenerate-on", "cpu"});

    // Kept in full, the same launch is a plain difference, and spoils no other.
    record_chain("move", 100);
    make_lean({.kept_kernels = {"move"}});
    EXPECT_EQ(verdicts(1, "lean.d4r", {"--regenerate-on", "cpu"}), "identical different identical identical identical");
}

TEST_F(LeanArchives, AKernelThatFaultsOrHangsCostsOnlyItsDependants) {
    for (const auto& [kernel, option, value] :
         {std::tuple("stop", "--regenerate-driver", "cpu"), std::tuple("spin", "--regenerate-on", "cpu")}) {
        record_chain(kernel, 0);
        make_lean({.frames_between_full_states = 3});
        EXPECT_EQ(verdicts(2, "lean.d4r", {option, value, "--timeout", "2"}),
                  "identical error error identical identical")
            << kernel;
    }
}

using GpuLeanArchives = LeanArchives;

TEST_F(GpuLeanArchives, RegenerateAndRewriteAlikeOnTheGpuAndTheCpu) {
    if (!has_nvidia_gpu()) {
        GTEST_SKIP() << "no NVIDIA GPU";
    }
    expect(0, {"capture", "-o", "run.d4r", "--frame-start", "exposure", "--", build_path("bin/d4r-example"), "--input",
               "128x72", "--frames", "4"});
    make_lean({.frames_between_full_states = 2});
    EXPECT_THAT(expect(0, {"replay", "lean.d4r", "--frames", "4", "--chained"}), HasSubstr("launch 27 on the cuda"));
    for (const std::string backend : {"cuda", "cpu"}) {
        expect(0, {"archive", "expand", "lean.d4r", "--regenerate-on", backend, "-o", "full.d4r"});
        EXPECT_TRUE(launches_of("full.d4r") == launches_of("run.d4r")) << backend;
        expect(0, {"archive", "rewrite", "run.d4r", "--weights", "--inputs", "--backend", backend, "-o", backend});
    }
    EXPECT_TRUE(launches_of("cuda") == launches_of("cpu"));
}

}  // namespace
}  // namespace d4r::test
