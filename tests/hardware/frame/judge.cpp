// Decides each case's standing, and words its differences.
#include "tests/hardware/frame/judge.h"

#include <algorithm>
#include <atomic>
#include <thread>

#include "tests/hardware/frame/cpu.h"

namespace d4r::hardware {
namespace {

constexpr std::size_t most_bytes_shown = 64;

std::uint64_t word_at(ByteView bytes, std::uint64_t offset, std::uint32_t word_bytes) {
    std::uint64_t word = 0;
    std::memcpy(&word, &bytes[offset], std::min<std::uint64_t>(word_bytes, bytes.size() - offset));
    return word;
}

std::string inputs_of_item(const Case& test_case, std::uint64_t item) {
    std::string result;
    for (const Argument& argument : test_case.arguments) {
        const ByteView bytes = argument.initial.bytes();
        const std::uint64_t part = bytes.size() / test_case.items;
        if (argument.kind != Argument::Kind::buffer || part == 0 || bytes.size() % test_case.items != 0) {
            continue;
        }
        result += text(" {}=", argument.name);
        for (std::uint64_t offset = 0; offset < std::min(part, most_bytes_shown); offset += argument.word_bytes) {
            result += text("{}{:0{}x}", offset == 0 ? "" : ",",
                           word_at(bytes, item * part + offset, argument.word_bytes), 2 * argument.word_bytes);
        }
        result += part > most_bytes_shown ? ",..." : "";
    }
    return result;
}

std::string example_line(const Case& test_case, std::size_t index, std::uint64_t offset, std::uint64_t gpu,
                         std::uint64_t cpu) {
    const Argument& argument = test_case.arguments[index];
    const bool divides = argument.size() % test_case.items == 0;
    const std::uint64_t part = divides ? argument.size() / test_case.items : argument.size();
    std::string line = divides ? text("item {}:{} ", offset / part, inputs_of_item(test_case, offset / part)) : "";
    line += text("{0}[{1}]: gpu {2:0{4}x}, executor {3:0{4}x}", argument.name, offset % part / argument.word_bytes, gpu,
                 cpu, 2 * argument.word_bytes);
    return text("    {}{}\n", line, test_case.explain ? "; " + test_case.explain(index, offset) : "");
}

void measure_differences(const Case& test_case, ByteView gpu, ByteView cpu, unsigned examples, Judgement& judgement) {
    std::uint64_t largest = 0;
    std::uint64_t start = 0;
    for (std::size_t index = 0; index < test_case.arguments.size(); ++index) {
        const Argument& argument = test_case.arguments[index];
        const std::uint64_t size = argument.is_output ? argument.size() : 0;
        for (std::uint64_t offset = 0; offset < size; offset += argument.word_bytes) {
            const std::uint64_t expected = word_at(slice(gpu, start, size), offset, argument.word_bytes);
            const std::uint64_t found = word_at(slice(cpu, start, size), offset, argument.word_bytes);
            largest = std::max(largest, std::max(expected, found) - std::min(expected, found));
            if (expected != found && judgement.differing_words++ < examples) {
                judgement.examples += example_line(test_case, index, offset, expected, found);
            }
        }
        start += size;
    }
    judgement.summary = text("{} of {} words differ, by at most {} in the last place", judgement.differing_words,
                             judgement.words, largest);
}

template <typename Value>
const Value* find_named(const std::map<std::string, Value>& values, const std::string& name) {
    const auto found = values.find(name);
    return found == values.end() ? nullptr : &found->second;
}

}  // namespace

Judgement judge_outcome(const Case& test_case, const Outcome& outcome, const Answer* answer, const Inexactness* known,
                        unsigned examples) {
    if (answer == nullptr) {
        return {Standing::unrecorded, "it has no hardware answer; run d4r-hardware record on a GPU"};
    }
    if (answer->fingerprint != test_case.fingerprint()) {
        return {Standing::stale, "its PTX or inputs changed since its answer; run d4r-hardware record on a GPU"};
    }
    if (!outcome.failure.empty()) {
        return {Standing::failed, outcome.failure};
    }
    Judgement judgement{.executor_digest = digest_of(outcome.outputs)};
    for (const Argument& argument : test_case.arguments) {
        judgement.words += argument.is_output ? (argument.size() + argument.word_bytes - 1) / argument.word_bytes : 0;
    }
    const bool is_listed = known != nullptr && known->fingerprint == answer->fingerprint;
    if (judgement.executor_digest == answer->digest) {
        if (is_listed) {
            judgement.standing = Standing::stale;
            judgement.summary = "it is exact now; remove it from the family's .inexact file";
        }
        return judgement;
    }
    judgement.standing = Standing::different;
    judgement.summary = "its outputs differ from the GPU's; raw answers (record --raw) show where";
    if (!answer->outputs.empty()) {
        measure_differences(test_case, answer->outputs, outcome.outputs, examples, judgement);
    }
    if (is_listed && known->executor_digest == judgement.executor_digest) {
        judgement.standing = Standing::known_inexact;
        judgement.summary = known->error;
    }
    return judgement;
}

std::vector<Judgement> judge_cases(const std::vector<const Case*>& cases, const Answers& answers,
                                   const InexactCases& known, const JudgeOptions& options) {
    std::vector<Judgement> judgements(cases.size());
    std::atomic<std::size_t> next = 0;
    const auto work = [&] {
        for (std::size_t index = next++; index < cases.size(); index = next++) {
            const Case& test_case = *cases[index];
            const Answer* answer = find_named(answers.by_case, test_case.name);
            judgements[index] = judge_outcome(test_case, answer == nullptr ? Outcome() : run_on_cpu(test_case), answer,
                                              find_named(known, test_case.name), options.examples);
        }
    };
    std::vector<std::thread> threads;
    for (unsigned thread = 1; thread < options.threads; ++thread) {
        threads.emplace_back(work);
    }
    work();
    for (std::thread& thread : threads) {
        thread.join();
    }
    return judgements;
}

}  // namespace d4r::hardware
