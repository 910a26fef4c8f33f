// The names of the relaxations.
#include "replay/relaxations.h"

#include <algorithm>

#include "formats/error.h"
#include "formats/words.h"

namespace d4r::replay {
namespace {

constexpr std::pair<std::string_view, bool Relaxations::*> relaxation_switches[] = {
    {"arithmetic", &Relaxations::arithmetic}, {"approximations", &Relaxations::approximations},
    {"float8", &Relaxations::float8},         {"matrices", &Relaxations::matrices},
    {"samplers", &Relaxations::samplers},     {"checks", &Relaxations::checks},
};

std::string names_of(const Relaxations& relaxed) {
    std::string names;
    for (const auto& [name, member] : relaxation_switches) {
        names += relaxed.*member ? text("{}{}", names.empty() ? "" : ", ", name) : "";
    }
    return names;
}

}  // namespace

Relaxations relaxations_named(std::string_view list) {
    Relaxations relaxed;
    while (!list.empty()) {
        const std::string_view item = list.substr(0, list.find_first_of(", "));
        list.remove_prefix(std::min(item.size() + 1, list.size()));
        const std::string wanted = words::lower_case(item.substr(item.starts_with('-') ? 1 : 0));
        bool is_known = item.empty();
        for (const auto& [name, member] : relaxation_switches) {
            if (wanted == name || wanted == "all") {
                relaxed.*member = !item.starts_with('-');
                is_known = true;
            }
        }
        if (!is_known) {
            fail("--relax {}: expected all, or some of {}", item, names_of(relaxations_named("all")));
        }
    }
    return relaxed;
}

std::string mode_name(const Relaxations& relaxed) {
    if (relaxed == Relaxations{}) {
        return "exact";
    }
    return relaxed == relaxations_named("all") ? "fast" : "exact but for " + names_of(relaxed);
}

}  // namespace d4r::replay
