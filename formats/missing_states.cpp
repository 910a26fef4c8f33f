// The flaws are told by how their reasons start, so every reader of the format still sees them as flaws.
#include "formats/missing_states.h"

#include <algorithm>

#include "formats/chunks.h"

namespace d4r {
namespace {

constexpr std::string_view missing_input_words = "the source lacks ";
constexpr std::string_view missing_before_words = "no earlier state of resource ";

}  // namespace

Flaw missing_state_flaw(ResourceId resource, StateMoment moment, std::string_view detail) {
    const std::string_view words = moment == StateMoment::before ? missing_before_words : "no result for resource ";
    return {FlawKind::incomplete, text("{}{}: {}", words, raw(resource), detail)};
}

bool lacks_state(const Launch& launch, ResourceId resource, StateMoment moment) {
    return std::ranges::any_of(launch.flaws, [&](const Flaw& flaw) {
        return flaw.reason.starts_with(missing_state_flaw(resource, moment, "").reason);
    });
}

Content missing_content(std::uint64_t size) {
    constexpr std::string_view pattern = "MISSING!";
    return {chunk_id_of(bytes_of(pattern.substr(0, size))), size};
}

Flaw missing_input_flaw(std::string_view what) {
    return {FlawKind::incomplete, text("{}{}", missing_input_words, what)};
}

bool concerns_only_inputs(const Flaw& flaw) {
    return flaw.reason.starts_with(missing_input_words) || flaw.reason.starts_with(missing_before_words);
}

}  // namespace d4r
