// Tells lean archives by their first launch with a state.
#include "formats/archive/lean_archive.h"

namespace d4r {
namespace {

constexpr std::string_view regeneration_words = "it could not be regenerated: ";

}  // namespace

bool is_lean(const ArchiveReader& archive) {
    // Windows that double keep this quick for a large archive whose first launches were not selected.
    std::uint64_t seen = 0;
    for (std::uint64_t first = 1; first != 0 && seen < archive.launch_count(); first *= 2) {
        for (const LaunchEntry& entry :
             archive.launches({.launches = {text("{}-{}", first, first + (first - 1)), "launch"}})) {
            ++seen;
            try {
                if (const Launch launch = archive.launch(entry); launch.lean || !launch.resources.empty()) {
                    return launch.lean.has_value();
                }
            } catch (const Error&) {
                continue;  // whoever uses that launch reports the damage
            }
        }
    }
    return false;
}

Flaw regeneration_flaw(std::string_view reason) {
    return {FlawKind::incomplete, text("{}{}", regeneration_words, reason)};
}

bool is_regeneration_flaw(const Flaw& flaw) {
    return flaw.reason.starts_with(regeneration_words);
}

}  // namespace d4r
