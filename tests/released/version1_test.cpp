// Files that release 0.1.0 wrote or took, which every later one must take too. Never make them again: a new version of
// a format gets a folder beside version1.
//
// They record a small program on the software driver. In each of three frames, `diffuse` spreads heat over a plate of
// 24x14 floats, a copy and a clear follow, and `paint` draws the plate through a texture into a surface.
//
//   d4r-capture -o full.d4r --driver cpu --frame-start diffuse -- ./heat
//   d4r-capture -o lean.d4r --lean --lean-keep none --driver cpu --frame-start diffuse -- ./heat
//   d4r-replay full.d4r --backend cpu --stages stages.json --blocks 0,0 -o stage_dumps.d4r
#include <gmock/gmock.h>

#include "tests/support/paths.h"
#include "tests/support/process.h"

namespace d4r::test {
namespace {

using testing::HasSubstr;
using Words = std::vector<std::string>;

std::string released(const std::string& name) {
    return source_path("tests/released/version1/" + name);
}

std::string output_of(const std::string& command, Words words, int status = 0) {
    const ScratchFolder cache;
    words.insert(words.begin(), build_path("bin/" + command));
    const ProcessResult result = run_process(words, {"D4R_CACHE=" + cache.path().string()});
    EXPECT_EQ(result.status, status) << result.output << result.errors;
    return result.output;
}

constexpr const char* all_identical = "PASS: 6 launches are byte-identical";

class ArchiveOfFormat1 : public testing::TestWithParam<const char*> {
protected:
    const std::string archive = released(GetParam() + std::string(".d4r"));
};

TEST_P(ArchiveOfFormat1, OpensWhole) {
    const std::string summary = output_of("d4r-archive", {"info", archive});
    EXPECT_THAT(summary, HasSubstr("6 launches in 3 frames, complete"));
    EXPECT_THAT(summary, HasSubstr("by d4r 0.1.0"));
    EXPECT_THAT(output_of("d4r-archive", {"verify", archive, "--regenerate"}), HasSubstr("PASS"));
    EXPECT_THAT(output_of("d4r-compare", {released("full.d4r"), archive}), HasSubstr(all_identical));
}

TEST_P(ArchiveOfFormat1, ReplaysByteIdentically) {
    for (const Words& backend : {Words{"--backend", "cpu"}, Words{"--driver", "cpu"}}) {
        EXPECT_THAT(output_of("d4r-replay", {archive, backend[0], backend[1]}), HasSubstr(all_identical));
        EXPECT_THAT(output_of("d4r-replay", {archive, backend[0], backend[1], "--chained"}), HasSubstr(all_identical));
    }
}

INSTANTIATE_TEST_SUITE_P(Released, ArchiveOfFormat1, testing::Values("full", "lean", "stage_dumps"),
                         [](const auto& kind) { return std::string(kind.param); });

TEST(FilesOfVersion1, StoredStageDumpsEqualThoseOfTheStageFile) {
    const std::string report =
        output_of("d4r-replay", {released("full.d4r"), "--backend", "cpu", "--stages", released("stages.json"),
                                 "--blocks", "0,0", "--reference", released("stage_dumps.d4r")});
    EXPECT_THAT(report, HasSubstr("around  line 87  identical: 128 values"));
    EXPECT_THAT(report, HasSubstr("result  line 97  identical: 128 values"));
}

TEST(FilesOfVersion1, TheManifestRunsItsShaderAndItsSplice) {
    const Words replay{released("full.d4r"), "--backend", "cpu", "--engine", released("engine.json")};
    Words chained = replay;
    chained.insert(chained.end(), {"--require-native", "--chained"});
    EXPECT_THAT(output_of("d4r-replay", chained), HasSubstr(all_identical));

    Words probed = replay;
    probed.insert(probed.end(), {"--launch", "1", "--stages", released("stages.json")});
    EXPECT_THAT(output_of("d4r-replay", probed), HasSubstr("result  line 97  identical: 336 values"));
}

TEST(FilesOfVersion1, TheRecipeSplices) {
    EXPECT_THAT(output_of("d4r-ptx", {"splice", released("full.d4r"), "--recipe", released("recipe.json")}),
                HasSubstr("look_up"));
}

}  // namespace
}  // namespace d4r::test
