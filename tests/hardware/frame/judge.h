// Compares the executor with a GPU's answers, and says where and by how much they differ.
#pragma once

#include "tests/hardware/frame/answers.h"

namespace d4r::hardware {

enum class Standing {
    exact,
    known_inexact,
    different,
    failed,      // the executor refused the kernel, or it faulted
    stale,       // the case has changed since its answer was recorded, or its listed inexactness is gone
    unrecorded,  // it has no answer
};

struct Judgement {
    Standing standing = Standing::exact;
    std::string summary;   // one line; empty if exact
    std::string examples;  // the first differences, a line each, where the GPU's outputs are at hand
    std::uint64_t executor_digest = 0;
    std::uint64_t words = 0;
    std::uint64_t differing_words = 0;  // counted only where the GPU's outputs are at hand

    bool passes() const { return standing == Standing::exact || standing == Standing::known_inexact; }
};

struct JudgeOptions {
    unsigned examples = 4;
    unsigned threads = 1;
};

// Compares one outcome. `answer` and `known` may be null.
Judgement judge_outcome(const Case& test_case, const Outcome& outcome, const Answer* answer, const Inexactness* known,
                        unsigned examples);

// Runs each case on the executor and compares it.
std::vector<Judgement> judge_cases(const std::vector<const Case*>& cases, const Answers& answers,
                                   const InexactCases& known, const JudgeOptions& options);

}  // namespace d4r::hardware
