// Runs cases as translated shaders, and compares them with the GPU's stored answers.
#pragma once

#include "replay/backend.h"
#include "tests/hardware/frame/judge.h"

namespace d4r::hardware {

// Throws replay::Refusal for a case that cannot be translated.
Outcome run_on_backend(replay::Backend& backend, const Case& test_case);

// Each thread has a device of its own. There is no judgement for a case that is refused; `refusals` gets the reasons.
std::vector<std::optional<Judgement>> judge_on_vulkan(const std::vector<const Case*>& cases, const Answers& answers,
                                                      const InexactCases& known, const JudgeOptions& options,
                                                      std::vector<std::string>& refusals);

}  // namespace d4r::hardware
