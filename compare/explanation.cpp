// Draws an explanation as a tree, or lists it as JSON.
#include "compare/explanation.h"

#include "formats/names.h"
#include "formats/output/wording.h"

namespace d4r::compare {
namespace {

class ExplanationTree {
public:
    explicit ExplanationTree(const std::vector<ExplanationStep>& steps) : steps_(steps), is_shown_(steps.size()) {}

    // A step that several take is drawn once. Of one register's copies in several threads, the first stands for all.
    std::string draw() {
        std::string lines;
        std::vector<Branch> pending(1);
        while (!pending.empty()) {
            const Branch branch = pending.back();
            pending.pop_back();
            const ExplanationStep& step = steps_[branch.step];
            const bool is_new = !is_shown_[branch.step];
            is_shown_[branch.step] = true;
            lines += text("{:>7}  {}{}\n", step.instruction.line, std::string(2 * branch.depth, ' '),
                          printable(step_text(step, branch, is_new)));
            std::vector<Branch> inputs;
            for (const std::size_t input : is_new ? step.inputs : std::vector<std::size_t>()) {
                if (!inputs.empty() && are_alike(steps_[inputs.back().step], steps_[input])) {
                    ++inputs.back().others;
                } else {
                    inputs.push_back({input, branch.depth + 1, &step});
                }
            }
            pending.insert(pending.end(), inputs.rbegin(), inputs.rend());
        }
        return lines;
    }

private:
    struct Branch {
        std::size_t step = 0;
        std::size_t depth = 0;
        const ExplanationStep* reader = nullptr;
        unsigned others = 0;
    };

    static bool are_alike(const ExplanationStep& one, const ExplanationStep& other) {
        return one.instruction.line == other.instruction.line && one.name == other.name && one.thread != other.thread;
    }

    static std::string step_text(const ExplanationStep& step, const Branch& branch, bool is_new) {
        const ExplanationStep* const reader = branch.reader;
        std::string line = text("{} = {}", step.name, value_with_bits(step.type, step.value));
        if (reader != nullptr && reader->block != step.block) {
            line += text(" in block {}", position_text(step.block));
        }
        if (reader != nullptr && (reader->thread != step.thread || reader->block != step.block)) {
            line += text(" in thread {}", position_text(step.thread));
        }
        if (branch.others != 0) {
            line += text(", and likewise in {}", counted(branch.others, "more thread"));
        }
        if (!is_new) {
            return line + "  (see above)";
        }
        line += text("  <-  {}", step.instruction.text);
        std::string details = step.memory;
        for (const std::string& operand : step.operands) {
            details += (details.empty() ? "" : "; ") + operand;
        }
        if (step.execution > 1) {
            details += text("{}execution {}", details.empty() ? "" : "; ", step.execution);
        }
        if (step.source.line != 0) {
            const std::string_view file = step.source.file;
            details += text("{}{}:{}", details.empty() ? "" : "; ", file.substr(file.rfind('/') + 1), step.source.line);
        }
        return line + (details.empty() ? "" : text("  [{}]", details)) + (step.has_more ? " ..." : "");
    }

    const std::vector<ExplanationStep>& steps_;
    std::vector<bool> is_shown_;
};

Json explanation_step_json(const ExplanationStep& step) {
    return Json::object({{"depth", step.depth},
                         {"line", step.instruction.line},
                         {"text", step.instruction.text},
                         {"source", source_json(step.source)},
                         {"block", json_of(step.block)},
                         {"thread", json_of(step.thread)},
                         {"execution", step.execution},
                         {"name", step.name},
                         {"type", layout_of(step.type).name},
                         {"result", value_json(step.type, step.value)},
                         {"memory", step.memory.empty() ? Json() : Json(step.memory)},
                         {"operands", Json::array_of(step.operands)},
                         {"inputs", Json::array_of(step.inputs, [](std::uint64_t input) { return Json(input); })},
                         {"has_more", step.has_more}});
}

}  // namespace

std::string explanation_text(const Explanation& explanation) {
    constexpr std::size_t name_width = 80;
    constexpr std::uint32_t warp_lanes = 32;
    const ExplanationStep& store = explanation.steps.front();
    std::string lines = text(
        "{} was written by launch {} ({}) of frame {},\nin block {}, thread {} (warp {}, lane {}), at line {}.\n\n   "
        "line\n",
        printable(explanation.place), explanation.launch, short_name(explanation.kernel, name_width), explanation.frame,
        position_text(store.block), position_text(store.thread), store.thread_number / warp_lanes,
        store.thread_number % warp_lanes, store.instruction.line);
    lines[0] = static_cast<char>(std::toupper(lines[0]));
    lines += ExplanationTree(explanation.steps).draw();
    lines += explanation.notes.empty() ? "" : "\n";
    for (const std::string& note : explanation.notes) {
        lines += printable(note) + '\n';
    }
    return lines;
}

std::string explanation_json(const Explanation& explanation) {
    return Json::object({{"schema", 1},
                         {"archive", explanation.archive},
                         {"place", explanation.place},
                         {"launch", explanation.launch},
                         {"frame", explanation.frame},
                         {"kernel", explanation.kernel},
                         {"numerics", explanation.numerics},
                         {"notes", Json::array_of(explanation.notes)}})
        .document_with_list("steps", explanation.steps.size(),
                            [&](std::size_t index) { return explanation_step_json(explanation.steps[index]); });
}

}  // namespace d4r::compare
