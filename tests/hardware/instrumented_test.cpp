// --check, an observer and more threads must change no answer, and --check must find nothing in correct kernels.
#include <gtest/gtest.h>

#include "replay/cpu/executor.h"
#include "replay/cpu/observer.h"
#include "tests/hardware/frame/answers.h"
#include "tests/hardware/frame/cpu.h"
#include "tests/support/paths.h"

namespace d4r::hardware {
namespace {

void expect_recorded_answers(const Family& family, const cpu::RunOptions& options) {
    const Answers answers = read_answers(test::source_path("tests/hardware/answers/" + family.name() + ".tsv"));
    for (const Case& test_case : family.generate(answers.settings)) {
        // These race on purpose.
        if (test_case.name.starts_with("colliding") || test_case.name.starts_with("order of")) {
            continue;
        }
        const Outcome outcome = run_on_cpu(test_case, options);
        EXPECT_EQ(outcome.failure, "") << test_case.name;
        EXPECT_EQ(digest_of(outcome.outputs), answers.by_case.at(test_case.name).digest) << test_case.name;
    }
}

TEST(Instrumented, KernelsGiveTheRecordedAnswers) {
    cpu::Observer observer;
    unsigned tried = 0;
    for (const Family* family : Family::all()) {
        for (const std::string_view name : {"atomics", "barriers", "control", "memory", "warp"}) {
            if (family->name() == name) {
                expect_recorded_answers(*family, {.threads = 3, .check = true});
                expect_recorded_answers(*family, {.threads = 1, .observer = &observer});
                ++tried;
            }
        }
    }
    EXPECT_EQ(tried, 5);
}

}  // namespace
}  // namespace d4r::hardware
