// Which entry applies to a launch.
#pragma once

#include "replay/engine/scope.h"

namespace d4r::replay::engine {

// Launch `index` of those that follow each other from the one in question, which is 0; null past their end.
using LaunchWindow = std::function<const Launch*(std::size_t index)>;

// A window that reads each launch once, when it is asked for. It ends where the indices stop following each other.
LaunchWindow window_over(const ArchiveReader& archive, std::span<const LaunchEntry> launches);

struct Match {
    const Entry* entry = nullptr;
    std::string reason;  // if there is none, or it asks for the fallback
};

class Matcher {
public:
    Matcher(const Manifest& manifest, RecordedCode& code) : manifest_(manifest), code_(code) {}

    // Throws Error for a condition that cannot be evaluated.
    Match match(const LaunchWindow& launches);
    // The names of the entries that no launch of the archive goes to, and that should have one.
    std::vector<std::string> unmatched();

private:
    bool names_match(const Entry& entry, std::size_t place, const std::string& kernel);
    // Empty if the entry applies. It has matched the first launch by name.
    std::string obstacle(const Entry& entry, const LaunchWindow& launches);

    const Manifest& manifest_;
    RecordedCode& code_;
    std::map<std::pair<const KernelPattern*, std::string>, bool> known_names_;
    std::map<ModuleId, std::uint64_t> hashes_;
};

}  // namespace d4r::replay::engine
