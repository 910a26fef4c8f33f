// Checks the executor against the stored answers of a real GPU, family by family.
#include <gtest/gtest.h>

#include <cstdlib>

#include "tests/hardware/frame/gpu.h"
#include "tests/hardware/frame/judge.h"
#include "tests/support/paths.h"
#include "tests/support/process.h"

namespace d4r::hardware {
namespace {

std::filesystem::path answers_file(const std::string& name) {
    return test::source_path("tests/hardware/answers") / name;
}

class Hardware : public testing::TestWithParam<const Family*> {};

TEST_P(Hardware, ExecutorGivesTheRecordedAnswers) {
    const Family& family = *GetParam();
    ASSERT_TRUE(std::filesystem::exists(answers_file(family.name() + ".tsv")))
        << "no answers have been recorded; on an H100, run d4r-hardware record " << family.name();
    const Answers answers = read_answers(answers_file(family.name() + ".tsv"));
    const std::deque<Case> generated = family.generate(answers.settings);
    std::vector<const Case*> cases;
    cases.reserve(generated.size());
    for (const Case& test_case : generated) {
        cases.push_back(&test_case);
    }
    ASSERT_FALSE(cases.empty());

    const InexactCases known = read_inexact_cases(answers_file(family.name() + ".inexact"));
    for (const char* portable : {"1", "0"}) {
        setenv("D4R_CPU_PORTABLE", portable, 1);
        const std::vector<Judgement> judgements = judge_cases(cases, answers, known, {});
        for (std::size_t index = 0; index < cases.size(); ++index) {
            EXPECT_TRUE(judgements[index].passes())
                << cases[index]->name << " (D4R_CPU_PORTABLE=" << portable << "): " << judgements[index].summary;
        }
    }
    EXPECT_EQ(answers.by_case.size(), cases.size()) << "cases have come or gone since the answers were recorded";
}

// A new driver's compiler may expand an instruction differently.
TEST(GpuHardware, HopperStillGivesTheRecordedAnswers) {
    const Case probe{.name = "probe", .arguments = {output("d", 4)}, .body = "ret;"};
    try {
        if (run_on_gpu({&probe}, {}).device.find("sm_90") == std::string::npos) {
            GTEST_SKIP() << "the answers are those of a GPU with compute capability 9.0";
        }
    } catch (const Error& error) {
        GTEST_SKIP() << error.what();
    }
    const test::ScratchFolder folder;
    const test::ProcessResult recording =
        test::run_process({test::build_path("tests/bin/d4r-hardware"), "record", "--answers", folder.path()});
    ASSERT_EQ(recording.status, 0) << recording.output << recording.errors;
    for (const Family* family : Family::all()) {
        const Answers now = read_answers(folder / (family->name() + ".tsv"));
        for (const auto& [name, answer] : read_answers(answers_file(family->name() + ".tsv")).by_case) {
            EXPECT_EQ(now.by_case.at(name).digest, answer.digest) << family->name() << ": " << name;
        }
    }
}

INSTANTIATE_TEST_SUITE_P(Families, Hardware, testing::ValuesIn(Family::all()),
                         [](const auto& instance) { return instance.param->name(); });

}  // namespace

// Keeps addresses out of the tests' names.
void PrintTo(const Family* family, std::ostream* stream) {
    *stream << family->name();
}

}  // namespace d4r::hardware
