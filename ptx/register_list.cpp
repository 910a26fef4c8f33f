// Looks registers up by name, and works out liveness only when it is asked for.
#include "ptx/register_list.h"

#include <algorithm>
#include <charconv>

#include "formats/words.h"

namespace d4r::ptx {
namespace {

// "%r" and 12 for "%r12".
std::optional<std::pair<std::string_view, std::uint32_t>> numbered_name(std::string_view name) {
    const std::size_t digits = name.find_last_not_of("0123456789") + 1;
    std::uint32_t number = 0;
    const auto read = std::from_chars(name.data() + digits, name.data() + name.size(), number);
    return read.ec == std::errc() ? std::optional(std::pair(name.substr(0, digits), number)) : std::nullopt;
}

}  // namespace

RegisterFinder::RegisterFinder(const Function& function) : function_(function) {
    for (RegisterIndex index = 0; index < function.registers.size(); ++index) {
        by_name_.emplace(function.registers[index].name, index);
    }
}

std::vector<RegisterIndex> RegisterFinder::named_by(Place place, bool written) const {
    std::vector<RegisterIndex> registers;
    if (place.instruction < function_.instructions.size()) {
        for (const Operand& operand : function_.instructions[place.instruction].operands) {
            for_each_register(operand, [&](const Operand& found) {
                if (found.written == written) {
                    registers.push_back(found.index);
                }
            });
        }
    }
    return registers;
}

std::string RegisterFinder::suitable_word(Place place) const {
    const bool is_at_label = !place.after && std::ranges::any_of(function_.labels, [&](const Label& label) {
        return label.instruction == place.instruction;
    });
    if (place.after && !named_by(place, true).empty()) {
        return "results";
    }
    return is_at_label || named_by(place, false).empty() ? "live" : "operands";
}

std::vector<RegisterIndex> RegisterFinder::live_at(Place place) {
    if (!flow_) {
        flow_ = build_control_flow(function_);
        liveness_ = compute_liveness(function_, *flow_);
    }
    const std::uint32_t next = place.instruction + (place.after ? 1 : 0);
    std::vector<RegisterIndex> live = next < function_.instructions.size()
                                          ? live_before(function_, *flow_, liveness_, next)
                                          : std::vector<RegisterIndex>();
    std::erase_if(live, [&](RegisterIndex each) { return bits_of(function_.registers[each].type) > 64; });
    return live;
}

// Where nested scopes give several registers the name, the one that was last named before the place.
std::optional<RegisterIndex> RegisterFinder::find_register(const std::string& name, Place place) const {
    const std::string wanted = by_name_.contains(name) ? name : "%" + name;
    if (by_name_.count(wanted) <= 1) {
        return by_name_.contains(wanted) ? std::optional(by_name_.find(wanted)->second) : std::nullopt;
    }
    for (std::uint32_t index = place.instruction + 1; index-- > 0;) {
        for (const bool written : {true, false}) {
            for (const RegisterIndex each : named_by({index}, written)) {
                if (function_.registers[each].name == wanted) {
                    return each;
                }
            }
        }
    }
    return std::nullopt;
}

std::vector<RegisterIndex> RegisterFinder::in_range(const std::string& first, const std::string& last,
                                                    Place place) const {
    constexpr std::uint32_t longest_range = 1 << 16;
    const auto from = numbered_name(first);
    const auto to = numbered_name(last);
    if (!from || !to || (!to->first.empty() && to->first != from->first) || to->second < from->second ||
        to->second - from->second >= longest_range) {
        fail("{}-{} is no range of registers, such as %r10-%r17", first, last);
    }
    std::vector<RegisterIndex> registers;
    for (std::uint64_t number = from->second; number <= to->second; ++number) {
        registers.push_back(one_named(text("{}{}", from->first, number), place));
    }
    return registers;
}

RegisterIndex RegisterFinder::one_named(const std::string& name, Place place) const {
    const std::optional<RegisterIndex> found = find_register(name, place);
    if (!found) {
        fail("{} uses no register named {}", function_.name, name);
    }
    return *found;
}

std::vector<RegisterIndex> RegisterFinder::find(const std::string& word, Place place) {
    const std::string keyword = words::lower_case(word);
    if (keyword == "live" || keyword == "all") {
        return live_at(place);
    }
    if (keyword == "results" || keyword == "operands") {
        return named_by(place, keyword == "results");
    }
    const std::size_t dots = word.find("..");
    const std::vector<std::string> ends =
        words::split_list(dots == std::string::npos ? word : word.substr(0, dots) + "-" + word.substr(dots + 2), "-");
    return ends.size() == 2 ? in_range(ends[0], ends[1], place) : std::vector<RegisterIndex>{one_named(word, place)};
}

}  // namespace d4r::ptx
