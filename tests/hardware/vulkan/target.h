// Runs cases as translated shaders, and compares them with the GPU's stored answers.
#pragma once

#include "replay/backend.h"
#include "tests/hardware/frame/judge.h"

namespace d4r::hardware {

// Throws replay::Refusal for a case that cannot be translated.
Outcome run_on_backend(replay::Backend& backend, const Case& test_case);

// Some cases of one family, and what became of each.
struct VulkanBatch {
    std::string family;
    std::span<const Case* const> cases;
    const Answers* answers = nullptr;
    InexactCases known;
    std::vector<std::optional<Judgement>> judgements;  // none for a case that is refused
    std::vector<std::string> refusals;
};

// Each thread has a device of its own. `finished` is called as each batch ends, by one thread at a time.
void judge_on_vulkan(std::span<VulkanBatch> batches, const JudgeOptions& options,
                     const std::function<void(const VulkanBatch&)>& finished);

}  // namespace d4r::hardware
