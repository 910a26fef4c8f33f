// Tries a manifest's entries in order: names first, then hashes and conditions.
#include "replay/engine/matching.h"

#include <deque>
#include <set>

#include "replay/hip/kernel_folder.h"
#include "replay/launch_as_run.h"

namespace d4r::replay::engine {

LaunchWindow window_over(const ArchiveReader& archive, std::span<const LaunchEntry> launches) {
    return [&archive, launches, read = std::make_shared<std::deque<Launch>>()](std::size_t index) -> const Launch* {
        if (index >= launches.size() || launches[index].index != launches.front().index + index) {
            return nullptr;
        }
        while (read->size() <= index) {
            read->push_back(launch_as_run(archive, launches[read->size()]));
        }
        return &(*read)[index];
    };
}

bool Matcher::names_match(const Entry& entry, std::size_t place, const std::string& kernel) {
    const auto [known, is_new] = known_names_.try_emplace({&entry.run[place], kernel});
    if (is_new) {
        known->second = entry.run[place].matches(kernel);
    }
    return known->second;
}

std::string Matcher::obstacle(const Entry& entry, const LaunchWindow& launches) {
    for (std::size_t place = 1; place < entry.run.size(); ++place) {
        if (launches(place) == nullptr || !names_match(entry, place, launches(place)->kernel)) {
            return text("the rest of the run {} does not follow it, or is not selected", entry.name);
        }
    }
    if (!entry.ptx_hashes.empty()) {
        const ModuleId module = launches(0)->module;
        if (code_.ptx(module).empty()) {
            return text("{} asks for a PTX hash, and its module has no PTX", entry.name);
        }
        if (!hashes_.contains(module)) {
            hashes_[module] = ptx_hash(code_.ptx(module).front());
        }
        if (std::find(entry.ptx_hashes.begin(), entry.ptx_hashes.end(), hashes_[module]) == entry.ptx_hashes.end()) {
            return text("{} does not list its PTX hash, {:016x}", entry.name, hashes_[module]);
        }
    }
    if (entry.when) {
        std::vector<RecordedLaunch> recorded;
        for (std::size_t place = 0; place < entry.run.size(); ++place) {
            recorded.emplace_back(code_.archive(), *launches(place));
        }
        EngineMemory unused;
        RunScope scope(entry, recorded, code_, unused, false);
        if (entry.when->number(scope) == 0) {
            return text("the condition of {} does not hold", entry.name);
        }
    }
    return {};
}

Match Matcher::match(const LaunchWindow& launches) {
    const std::string& kernel = launches(0)->kernel;
    std::string reason;
    for (const Entry& entry : manifest_.entries) {
        std::string why_not;
        if (names_match(entry, 0, kernel)) {
            why_not = obstacle(entry, launches);
            if (why_not.empty()) {
                return {&entry, entry.fallback.value_or("")};
            }
        }
        for (std::size_t place = 1; place < entry.run.size() && why_not.empty(); ++place) {
            if (names_match(entry, place, kernel)) {
                why_not = text("{} covers it only as a part of the whole run", entry.name);
            }
        }
        reason = reason.empty() ? why_not : reason;
    }
    return {nullptr, reason.empty() ? "no entry matches it" : reason};
}

std::vector<std::string> Matcher::unmatched() {
    std::set<const Entry*> waiting;
    for (const Entry& entry : manifest_.entries) {
        if (!entry.optional) {
            waiting.insert(&entry);
        }
    }
    std::set<const Entry*> hidden;
    bool any_applies = false;
    const std::vector<LaunchEntry> all = code_.archive().launches();
    for (std::size_t first = 0; first < all.size() && !(any_applies && waiting.empty()); ++first) {
        const LaunchWindow launches = window_over(code_.archive(), std::span(all).subspan(first));
        bool is_taken = false;
        for (const Entry& entry : manifest_.entries) {
            // What goes wrong here is reported as the launch's verdict.
            try {
                if (!names_match(entry, 0, launches(0)->kernel) || !obstacle(entry, launches).empty()) {
                    continue;
                }
            } catch (const Error&) {
                waiting.erase(&entry);
            }
            // To hide an inherited entry is the purpose of extending a manifest.
            if (!is_taken || entry.inherited) {
                waiting.erase(&entry);
            }
            hidden.insert(&entry);
            any_applies = is_taken = true;
        }
    }
    std::vector<std::string> names;
    for (const Entry& entry : manifest_.entries) {
        if (waiting.contains(&entry) || !any_applies) {
            names.push_back(entry.name +
                            (hidden.contains(&entry) ? ", whose launches all go to earlier entries," : ""));
        }
    }
    return names;
}

}  // namespace d4r::replay::engine
