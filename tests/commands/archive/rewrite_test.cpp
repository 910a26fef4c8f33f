// slice and rewrite.
#include "tests/commands/archive/tools.h"

namespace d4r::test {
namespace {

using Slices = ArchiveTools;
using Rewrites = ArchiveTools;

TEST_F(Slices, StandAloneAndKeepTheCopiesBetweenTheirLaunches) {
    record({"add b a", "add c b", "copy b 0 c 0 16", "add c b", "add a c"});
    expect(0, {"archive", "slice", "run.d4r", "--frames", "2-3", "-o", "part.d4r"});
    const std::vector<Launch> all = launches_of("run.d4r");
    EXPECT_EQ(launches_of("part.d4r"), (std::vector{all[1], all[2]}));
    EXPECT_EQ(ArchiveReader(folder / "part.d4r").transfers().size(), 1U);
    expect(0, {"archive", "verify", "part.d4r"});
    EXPECT_EQ(verdicts(0, "part.d4r", {"--chained"}), "identical identical");

    EXPECT_THAT(expect(2, {"archive", "slice", "run.d4r", "-o", "./run.d4r"}), HasSubstr("would overwrite"));
    EXPECT_THAT(expect(2, {"archive", "slice", "run.d4r", "--frames", "9", "-o", "part.d4r"}),
                HasSubstr("matches none"));
    EXPECT_EQ(launches_of("part.d4r").size(), 2U);
}

TEST_F(Slices, TrimmingLeavesOnlyWhatTheLaunchesTouch) {
    record({"add b a"});
    expect(0, {"archive", "slice", "run.d4r", "--trim", "-o", "part.d4r"});
    EXPECT_EQ(state("part.d4r", 0, 0, &ResourceUse::after), bytes_from(Values{11, 12, 13, 14, 0, 0, 0, 0}));
    EXPECT_EQ(state("part.d4r", 0, 1, &ResourceUse::before), bytes_from(Values{10, 11, 12, 13, 0, 0, 0, 0}));
    EXPECT_EQ(verdicts(0, "part.d4r"), "identical");
}

TEST_F(Rewrites, NewValuesGoThroughLaunchesCopiesAndRepeatedUploads) {
    record({"add b a", "copy c 0 b 0 32", "upload a 0 10", "add b c", "add h a"});
    const Words command = {"archive", "rewrite", "run.d4r", "--weights", "--type",
                           "u32",     "--range", "100:100", "-o",        "new.d4r"};
    EXPECT_THAT(expect(0, command), HasSubstr("weights): seeded values of u32"));
    EXPECT_EQ(state("new.d4r", 1, 0, &ResourceUse::after), bytes_from(Values{102, 102, 102, 102, 24, 25, 26, 27}));
    EXPECT_EQ(state("new.d4r", 2, 1, &ResourceUse::before), bytes_from(Values(8, 100)));
    EXPECT_EQ(verdicts(0, "new.d4r", {"--chained"}), "identical identical identical");

    const std::string part = text("{}@4:8=u32", raw(launches_of("run.d4r")[0].resources[1].resource));
    expect(0,
           {"archive", "rewrite", "run.d4r", "--resource", part, "--range", "7:7", "--clear-state", "-o", "new.d4r"});
    EXPECT_EQ(state("new.d4r", 0, 0, &ResourceUse::after), bytes_from(Values{11, 8, 8, 14, 0, 0, 0, 0}));

    for (const Words& bad :
         {Words{"--resource", "99"}, Words{"--resource", "1@30:8"}, Words{"--resource", "1=f17"}, Words{"--inputs"},
          Words{"--weights", "--infinities", "0.5"}, Words{"--weights", "--range", "2:1"}, Words{}}) {
        Words words = {"archive", "rewrite", "run.d4r", "-o", "bad.d4r"};
        words.insert(words.end(), bad.begin(), bad.end());
        expect(2, words);
        EXPECT_FALSE(std::filesystem::exists(folder / "bad.d4r"));
    }
}

TEST_F(Rewrites, AFiniteClaimFailsWhereSeededNaNsGetThrough) {
    record({"move b a"});
    const std::string target = text("{}=f32", raw(launches_of("run.d4r")[0].resources[0].resource));
    Words command = {"archive", "rewrite", "run.d4r", "--weights",        "--type",
                     "f32",     "-o",      "new.d4r", "--require-finite", target};
    EXPECT_THAT(expect(0, command), HasSubstr("PASS"));
    command.insert(command.end(), {"--infinities", "1"});
    EXPECT_THAT(expect(1, command), HasSubstr("launch 1 (move) wrote 0 NaNs and 4 infinities"));
    command[command.size() - 2] = "--nans";
    EXPECT_THAT(expect(1, command), HasSubstr("wrote 4 NaNs"));
    command[command.size() - 3] = "images";
    EXPECT_THAT(expect(2, command), HasSubstr("nothing was tested"));
}

TEST_F(Rewrites, AFixtureOfTheExampleSharesNoStateWithTheRecordingAndReplays) {
    record_example(2);
    const auto fixture = [this](const std::string& seed, const std::string& name) {
        return expect(
            0, {"archive", "rewrite", "run.d4r", "--weights", "--inputs", "--clear-state", "--seed", seed, "-o", name});
    };
    fixture("5", "one.d4r");
    fixture("5", "again.d4r");
    fixture("6", "other.d4r");
    EXPECT_TRUE(launches_of("one.d4r") == launches_of("again.d4r"));
    EXPECT_FALSE(launches_of("one.d4r") == launches_of("other.d4r"));
    verdicts(0, "one.d4r", {"--chained"});

    const ArchiveReader recorded(folder / "run.d4r");
    const ArchiveReader rewritten(folder / "one.d4r");
    for (const Launch& launch : launches_of("run.d4r")) {
        for (const ResourceUse& use : launch.resources) {
            const bool is_variable = recorded.resource(use.resource).kind == ResourceKind::module_global;
            for (const ChunkId id : is_variable ? std::vector<ChunkId>() : recorded.chunks_of(use.after)) {
                EXPECT_TRUE(is_constant(id) || !rewritten.has_chunk(id)) << launch.kernel << ' ' << raw(use.resource);
            }
        }
    }
}

}  // namespace
}  // namespace d4r::test
