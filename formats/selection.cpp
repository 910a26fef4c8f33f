// Parses selections. Patterns use regcomp, since std::regex overflows the stack on long mangled names.
#include "formats/selection.h"

#include <regex.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>

#include "formats/error.h"
#include "formats/names.h"
#include "formats/pattern_cost.h"

namespace d4r {
namespace {

std::optional<std::uint64_t> parse_ordinal(std::string_view digits) {
    std::uint64_t number = 0;
    const char* end = digits.data() + digits.size();
    const auto [stop, error] = std::from_chars(digits.data(), end, number);
    return error == std::errc{} && stop == end && number != 0 ? std::optional(number) : std::nullopt;
}

std::optional<NumberRanges::Range> parse_range(std::string_view item) {
    const std::size_t dash = item.find('-');
    const auto first = parse_ordinal(item.substr(0, dash));
    auto last = first;
    if (dash != std::string_view::npos) {
        last = dash + 1 == item.size() ? UINT64_MAX : parse_ordinal(item.substr(dash + 1));
    }
    if (!first || !last || *last < *first) {
        return std::nullopt;
    }
    return NumberRanges::Range{*first, *last};
}

}  // namespace

NumberRanges::NumberRanges() : ranges_(1) {}

NumberRanges::NumberRanges(std::string_view list, std::string_view option) {
    std::vector<Range> listed;
    for (std::size_t start = 0; start <= list.size();) {
        const std::size_t end = std::min(list.find(',', start), list.size());
        const auto range = parse_range(list.substr(start, end - start));
        if (!range) {
            fail("{} '{}': expected numbers from 1 up and rising ranges, such as 3-5,8 or 10-", option, list);
        }
        listed.push_back(*range);
        start = end + 1;
    }
    std::sort(listed.begin(), listed.end(), [](Range left, Range right) { return left.first < right.first; });
    for (const Range range : listed) {
        if (!ranges_.empty() && range.first - 1 <= ranges_.back().last) {
            ranges_.back().last = std::max(ranges_.back().last, range.last);
        } else {
            ranges_.push_back(range);
        }
    }
}

bool NumberRanges::contains(std::uint64_t number) const {
    const auto range = std::partition_point(ranges_.begin(), ranges_.end(),
                                            [number](Range candidate) { return candidate.last < number; });
    return range != ranges_.end() && range->first <= number;
}

struct KernelPattern::Compiled {
    Compiled(std::string_view expression, std::string_view option, Extent wanted) : extent(wanted) {
        const PatternCost cost = cost_of_pattern(expression);
        if (!cost.excess.empty()) {
            fail("{} '{}' {}", option, expression.substr(0, 200), cost.excess);
        }
        const int status = regcomp(&regex, cost.posix.c_str(), REG_EXTENDED);
        if (status != 0) {
            std::array<char, 200> reason{};
            regerror(status, &regex, reason.data(), reason.size());
            fail("{} '{}' is not a POSIX extended regular expression: {}", option, expression, reason.data());
        }
    }
    ~Compiled() { regfree(&regex); }
    Compiled(const Compiled&) = delete;
    Compiled& operator=(const Compiled&) = delete;

    bool matches(const std::string& name) const {
        if (extent == Extent::any_part) {
            return regexec(&regex, name.c_str(), 0, nullptr, 0) == 0;
        }
        // POSIX finds the longest of the leftmost matches, which is the whole name if that matches at all.
        regmatch_t match{};
        return regexec(&regex, name.c_str(), 1, &match, 0) == 0 && match.rm_so == 0 &&
               static_cast<std::size_t>(match.rm_eo) == name.size();
    }

    regex_t regex{};
    Extent extent;
};

KernelPattern::KernelPattern(std::string_view expression, std::string_view option, Extent extent)
    : compiled_(std::make_shared<const Compiled>(expression, option, extent)) {}

bool KernelPattern::matches(const std::string& kernel) const {
    if (!compiled_ || compiled_->matches(kernel)) {
        return true;
    }
    const std::string readable = demangled(kernel);
    return readable != kernel && (compiled_->matches(readable) || compiled_->matches(qualified_name(kernel)));
}

}  // namespace d4r
