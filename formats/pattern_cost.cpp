// regcomp writes out each repetition, recurses into each group, and takes time in the square of what may be left out.
// Each part that has two ways to match nothing, such as (a*)* or (a?|b?), can double that time.
#include "formats/pattern_cost.h"

#include <algorithm>
#include <bitset>
#include <string>
#include <vector>

#include "formats/error.h"

namespace d4r {
namespace {

// POSIX would read \d as a plain d, and [\w] as a w, and quietly select the wrong kernels.
std::string expand_short_classes(std::string_view expression) {
    std::string expanded;
    bool in_brackets = false;
    for (std::size_t position = 0; position < expression.size(); ++position) {
        const std::string_view pair = expression.substr(position, 2);
        if (pair == "\\d" || pair == "\\w") {
            const char* members = pair[1] == 'd' ? "0-9" : "[:alnum:]_";
            expanded += in_brackets ? members : text("[{}]", members);
            ++position;
        } else if (!in_brackets && pair == "*?") {
            expanded += '*';  // It matches the same names, and regcomp takes twice as long for each of the lazy form.
            ++position;
        } else if (in_brackets ? pair == ":]" : pair[0] == '\\') {
            expanded += pair;
            ++position;
        } else {
            in_brackets = in_brackets ? pair[0] != ']' : pair[0] == '[';
            expanded += pair[0];
        }
    }
    return expanded;
}

// The place of the ] that ends a list of characters, which may itself start with one.
std::size_t end_of_brackets(std::string_view expression, std::size_t place) {
    place += expression.substr(place + 1, 1) == "^" ? 2 : 1;
    for (const std::size_t first = place; place < expression.size(); ++place) {
        const std::string_view pair = expression.substr(place, 2);
        if (pair == "[:" || pair == "[." || pair == "[=") {
            place = std::min(expression.find(std::string{pair[1], ']'}, place + 2), expression.size()) + 1;
        } else if (pair[0] == ']' && place != first) {
            break;
        }
    }
    return place;
}

// Follows which parts of a pattern can match nothing. A result says whether there is now a second way to do so.
class Emptiness {
public:
    bool repeat(bool allows_none) {
        const bool was_empty = group_.last;
        group_.last = was_empty || allows_none;
        return was_empty;
    }

    // \b and \B are each a choice of two anchors.
    bool add(bool is_anchor, bool is_choice) {
        const bool doubles = is_choice && group_.has_item && group_.last;
        group_ = {group_.earlier_branch, group_.before_last && group_.last, is_anchor, true};
        return doubles;
    }

    bool next_branch() {
        const bool is_empty = group_.before_last && group_.last;
        const bool doubles = is_empty && group_.earlier_branch;
        group_ = {.earlier_branch = is_empty || group_.earlier_branch};
        return doubles;
    }

    bool has_empty_branch() const { return group_.earlier_branch; }

    void open() {
        outer_.push_back(group_);
        group_ = {.has_item = group_.has_item && group_.last};
    }

    bool close() {
        const bool doubles = next_branch();
        const bool is_empty = group_.earlier_branch;
        group_ = outer_.back();
        outer_.pop_back();
        add(is_empty, false);
        return doubles;
    }

private:
    // Which of these can match nothing.
    struct Group {
        bool earlier_branch = false;
        bool before_last = true;
        bool last = true;
        bool has_item = false;
    };

    Group group_;
    std::vector<Group> outer_;
};

// Back references are glibc's addition to POSIX. Where one, or its group, is repeated, regexec can recurse without end.
class BackReferences {
public:
    struct Place {
        std::uint64_t groups = 0;
        std::uint64_t references = 0;
    };

    Place here() const { return here_; }

    void open_group() { ++here_.groups; }

    void refer_to(std::uint64_t group) {
        ++here_.references;
        is_repeated_ = is_repeated_ || repeated_groups_[group];
    }

    void repeat_from(Place start) {
        is_repeated_ = is_repeated_ || here_.references > start.references;
        const std::uint64_t last = std::min<std::uint64_t>(here_.groups, repeated_groups_.size() - 1);
        for (std::uint64_t group = start.groups + 1; group <= last; ++group) {
            repeated_groups_[group] = true;
        }
    }

    bool are_too_costly() const { return is_repeated_ || here_.references > 4; }

private:
    Place here_;
    std::bitset<10> repeated_groups_;
    bool is_repeated_ = false;
};

}  // namespace

PatternCost cost_of_pattern(std::string_view written) {
    const std::string posix = expand_short_classes(written);
    const std::string_view expression = posix;
    constexpr std::size_t deepest = 64;
    constexpr std::uint64_t most_choices = 2000;
    constexpr std::uint64_t most_parts = 1 << 20;
    constexpr std::uint64_t most_doublings = 23;
    struct Size {
        std::uint64_t parts = 0;
        std::uint64_t choices = 0;
        std::uint64_t doublings = 0;
        BackReferences::Place place{};
    };
    Size total;
    Size before_last;  // the total before the item that a repetition would repeat
    std::vector<Size> before_groups;
    Emptiness emptiness;
    BackReferences references;
    std::uint64_t highest_doublings = 0;
    for (std::size_t place = 0; place < expression.size(); ++place) {
        const char character = expression[place];
        if (std::string_view("*+?{").find(character) != std::string_view::npos) {
            const std::string_view next = expression.substr(place + 1, 1);
            const bool allows_none = character == '{' ? next == "0" || next == "," : character != '+';
            std::uint64_t copies = character == '+' ? 2 : 1;
            for (std::uint64_t number = 0;
                 character == '{' && ++place < expression.size() && expression[place] != '}';) {
                number = expression[place] == ',' ? 0 : (number * 10 + (expression[place] & 15)) % most_parts;
                copies = std::max(copies, number + 1);
            }
            total.parts += (total.parts - before_last.parts) * (copies - 1);
            total.choices += (total.choices - before_last.choices) * (copies - 1) + copies;
            total.doublings += (total.doublings - before_last.doublings) * (copies - 1);
            total.doublings += emptiness.repeat(allows_none) ? copies : 0;
            if (character != '?') {
                references.repeat_from(before_last.place);
            }
        } else if (character == ')' && !before_groups.empty()) {
            total.doublings += emptiness.close() ? 1 : 0;
            before_last = before_groups.back();
            before_groups.pop_back();
        } else {
            before_last = total;
            before_last.place = references.here();
            ++total.parts;
            total.choices += character == '|' || character == '(' ? 1 : 0;
            const char escaped = character == '\\' && ++place < expression.size() ? expression[place] : '\0';
            const bool is_reference = escaped > '0' && escaped <= '9';
            if (is_reference) {
                references.refer_to(escaped & 15);
            }
            if (character == '(') {
                before_groups.push_back(before_last);
                emptiness.open();
                references.open_group();
            } else if (character == '|') {
                total.doublings += emptiness.next_branch() ? 1 : 0;
                // The alternatives of a plain list do not lead to each other, so their costs only add up.
                total.doublings = before_groups.empty() && !emptiness.has_empty_branch() ? 0 : total.doublings;
            } else {
                place = character == '[' ? end_of_brackets(expression, place) : place;
                const bool is_anchor = character == '^' || character == '$' ||
                                       std::string_view("bB<>`'").find(escaped) != std::string_view::npos;
                total.doublings += emptiness.add(is_anchor, escaped == 'b' || escaped == 'B') ? 1 : 0;
            }
        }
        if (before_groups.size() > deepest || total.choices > most_choices || total.parts > most_parts) {
            return {"is over the limits of a pattern: 64 groups deep, and 2,000 groups, alternatives and repeats"};
        }
        if (references.are_too_costly()) {
            return {"is over the limits of a pattern: 4 back references, with neither them nor their groups repeated"};
        }
        highest_doublings = std::max(highest_doublings, total.doublings);
        if (highest_doublings > most_doublings ||
            total.choices * total.choices > std::uint64_t{1} << (most_doublings - highest_doublings)) {
            return {
                "is over the limits of a pattern: too many of its parts have two ways to match nothing, as (a*)* has"};
        }
    }
    constexpr std::uint64_t bytes_of_part = 200;
    const std::uint64_t pairs = total.choices * total.choices;
    const std::uint64_t searches = highest_doublings == 0 ? 0 : (pairs << highest_doublings) * total.choices / 128;
    return {.growth = bytes_of_part * (total.parts - std::min(total.parts, written.size()) + pairs / 8) + searches,
            .posix = posix};
}

}  // namespace d4r
