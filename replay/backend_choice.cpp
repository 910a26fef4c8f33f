// Only the back ends that some step needs are started.
#include "replay/backend_choice.h"

#include <set>

namespace d4r::replay {
namespace {

struct Pick {
    std::string name;  // empty if none is left
    std::string passed_over;
};

class Picker {
public:
    Picker(const ReplayOptions& options, const std::map<std::string, std::string>& unavailable)
        : options_(options), unavailable_(unavailable) {
        std::vector<std::string> fallbacks = options.fallbacks;
        for (std::size_t index = 0; options.fallbacks.empty() && index < options.backends.size(); ++index) {
            fallbacks.push_back(options.backends[index].name);
        }
        fallback_ = first_of(fallbacks);
    }

    void assign(Step& step) {
        const std::vector<std::string>& able = step.coverage.backends;
        if (!step.is_native() || std::find(able.begin(), able.end(), fallback_.name) != able.end()) {
            step.backend = require(fallback_);
            uses_fallback_ = true;
        } else if (const Pick pick = first_of(able); pick.name.empty()) {
            step.backend = able.empty() ? "" : able.front();
            step.obstacle = text("{}: {}", step.coverage.entry, pick.passed_over);
        } else {
            step.backend = require(pick);
        }
    }

    std::string require_fallback() { return require(fallback_); }
    std::string require(const std::string& name) { return require(first_of({name})); }

    BackendSelection finish(const std::string& first_backend) const {
        BackendSelection selection{.main = uses_fallback_ ? fallback_.name : first_backend};
        for (const BackendChoice& choice : options_.backends) {
            if (needed_.contains(choice.name)) {
                selection.needed.push_back(&choice);
            }
        }
        if (uses_fallback_) {
            selection.announcement = text("using the {} back end{}", fallback_.name,
                                          fallback_.passed_over.empty() ? "" : text(" ({})", fallback_.passed_over));
        }
        return selection;
    }

private:
    Pick first_of(const std::vector<std::string>& names) const {
        Pick pick;
        for (const std::string& name : names) {
            const bool exists = std::any_of(options_.backends.begin(), options_.backends.end(),
                                            [&name](const BackendChoice& choice) { return choice.name == name; });
            const auto failure = unavailable_.find(name);
            if (exists && failure == unavailable_.end()) {
                pick.name = name;
                break;
            }
            pick.passed_over += text("{}{} is not available: {}", pick.passed_over.empty() ? "" : "; ", name,
                                     exists ? failure->second : "this build lacks it");
        }
        return pick;
    }

    std::string require(const Pick& pick) {
        if (pick.name.empty()) {
            fail("{}", pick.passed_over);
        }
        needed_.insert(pick.name);
        return pick.name;
    }

    const ReplayOptions& options_;
    const std::map<std::string, std::string>& unavailable_;
    Pick fallback_;
    bool uses_fallback_ = false;
    std::set<std::string> needed_;
};

}  // namespace

BackendSelection choose_backends(const ReplayOptions& options, const std::map<std::string, std::string>& unavailable,
                                 std::span<Stage> stages) {
    Picker picker(options, unavailable);
    for (Stage& stage : stages) {
        for (Step& step : stage.steps) {
            picker.assign(step);
        }
        if (options.make_inspector && options.reference_kind == compare::ReferenceKind::recorded &&
            stage.steps.front().is_native()) {
            stage.fallback = picker.require_fallback();
        }
        for (Step& step : stage.reference_steps) {
            if (options.reference_kind == compare::ReferenceKind::backend) {
                step.backend = picker.require(options.reference);
            } else {
                picker.assign(step);
            }
        }
    }
    if (options.poison) {
        picker.require(options.tracer);
    }
    return picker.finish(stages.front().steps.front().backend);
}

}  // namespace d4r::replay
