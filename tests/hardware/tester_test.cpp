// Checks that the differential tester itself tells matches from differences, and survives bad cases.
#include <gmock/gmock.h>

#include "tests/hardware/frame/cpu.h"
#include "tests/hardware/frame/gpu.h"
#include "tests/hardware/frame/judge.h"
#include "tests/support/paths.h"

namespace d4r::hardware {
namespace {

using testing::HasSubstr;

Bytes word_bytes(const std::vector<std::uint32_t>& words) {
    return copy_of(Data(words).bytes());
}

class Tester : public testing::Test {
protected:
    Tester() {
        sample.arguments = {input("a", word_bytes({5, 6})), output("d", 8)};
        sample.body = item_prologue(sample) + ".reg .b32 %r; ld.b32 %r, [%a]; add.u32 %r, %r, 1; st.b32 [%d], %r;";
        answer = {sample.fingerprint(), digest_of(right.outputs), right.outputs};
    }

    Cases cases{{}};
    Case& sample = cases.add("increment", 2);
    const Outcome right{.outputs = word_bytes({6, 7})};
    const Outcome wrong{.outputs = word_bytes({6, 9})};
    Answer answer;
};

TEST_F(Tester, ShowsTheInputsAndBothResultsOfADifference) {
    EXPECT_EQ(judge_outcome(sample, right, &answer, nullptr, 4).standing, Standing::exact);
    const Judgement judgement = judge_outcome(sample, wrong, &answer, nullptr, 4);
    EXPECT_FALSE(judgement.passes());
    EXPECT_EQ(judgement.summary, "1 of 2 words differ, by at most 2 in the last place");
    EXPECT_THAT(judgement.examples, HasSubstr("item 1: a=00000006 d[0]: gpu 00000007, executor 00000009"));
}

TEST_F(Tester, NeverPassesWithoutACurrentAnswer) {
    EXPECT_EQ(judge_outcome(sample, right, nullptr, nullptr, 4).standing, Standing::unrecorded);
    EXPECT_EQ(judge_outcome(sample, {.failure = "refused"}, &answer, nullptr, 4).standing, Standing::failed);

    std::vector<Case> changed(3, sample);
    changed[0].body += "\nmov.b32 %r, 0;";
    changed[1].arguments[0].initial = word_bytes({5, 8});
    changed[2].shape.grid.y = 2;
    for (const Case& test_case : changed) {
        EXPECT_EQ(judge_outcome(test_case, right, &answer, nullptr, 4).standing, Standing::stale);
    }
}

TEST_F(Tester, AKnownInexactnessCoversOnlyWhatWasMeasured) {
    const Inexactness known{sample.fingerprint(), digest_of(wrong.outputs), "measured"};
    EXPECT_EQ(judge_outcome(sample, wrong, &answer, &known, 4).standing, Standing::known_inexact);
    EXPECT_EQ(judge_outcome(sample, {.outputs = word_bytes({6, 8})}, &answer, &known, 4).standing, Standing::different);
    EXPECT_EQ(judge_outcome(sample, right, &answer, &known, 4).standing, Standing::stale);
}

TEST_F(Tester, ABadCaseLosesNoOtherOnTheDevice) {
    std::vector<Case> bad(3, sample);
    bad[0].body += "trap;";
    bad[1].body += "}} this is not PTX";
    bad[2].body += "again: add.u32 %r, %r, 1; st.b32 [%d], %r; bra again;";
    const GpuResults results =
        run_on_gpu({&sample, &bad[0], &sample, &bad[1], &bad[2], &sample},
                   {.driver = test::build_path("lib/d4r/cpu"), .workers = 2, .timeout_seconds = 3});

    for (const std::size_t index : {0, 2, 5}) {
        EXPECT_EQ(results.outcomes[index].outputs, right.outputs) << results.outcomes[index].failure;
    }
    EXPECT_THAT(results.outcomes[1].failure, HasSubstr("cuCtxSynchronize failed"));
    EXPECT_THAT(results.outcomes[3].failure, HasSubstr("does not compile"));
    EXPECT_EQ(results.outcomes[4].failure, "it ran out of time");
    EXPECT_EQ(run_on_cpu(sample).outputs, right.outputs);
}

TEST_F(Tester, AnswersSurviveTheirFiles) {
    const test::ScratchFolder folder;
    const Answers answers{"a device", {.seed = 7, .scale = 3}, {{sample.name, answer}}};
    for (const char* name : {"family.tsv", "family.raw"}) {
        write_answers(folder / name, answers);
        const Answers found = read_answers(folder / name);
        EXPECT_EQ(found.device, answers.device);
        EXPECT_EQ(found.settings, answers.settings);
        EXPECT_EQ(judge_outcome(sample, right, &found.by_case.at(sample.name), nullptr, 4).standing, Standing::exact);
    }
    EXPECT_EQ(read_answers(folder / "family.raw").by_case.at(sample.name).outputs, right.outputs);
    std::filesystem::resize_file(folder / "family.raw", std::filesystem::file_size(folder / "family.raw") - 1);
    EXPECT_THROW(read_answers(folder / "family.raw"), Error);
}

}  // namespace
}  // namespace d4r::hardware
