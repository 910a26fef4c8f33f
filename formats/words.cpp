// Only ASCII letters have a case here.
#include "formats/words.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <numeric>
#include <utility>

#include "formats/error.h"

namespace d4r::words {
namespace {

std::size_t edit_distance(std::string_view from, std::string_view to) {
    std::vector<std::size_t> row(to.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (const char letter : lower_case(from)) {
        std::size_t diagonal = row[0]++;
        for (std::size_t column = 1; column <= to.size(); ++column) {
            const bool same = letter == to[column - 1];
            diagonal =
                std::exchange(row[column], std::min({row[column] + 1, row[column - 1] + 1, diagonal + (same ? 0 : 1)}));
        }
    }
    return row.back();
}

}  // namespace

std::string trimmed(std::string_view word) {
    const std::size_t start = word.find_first_not_of(" \t");
    return start == std::string_view::npos ? ""
                                           : std::string(word.substr(start, word.find_last_not_of(" \t") + 1 - start));
}

std::uint64_t whole_number(std::string_view given, std::uint64_t most) {
    const std::string word = lower_case(trimmed(given));
    const bool is_hexadecimal = word.starts_with("0x");
    const char* const end = word.data() + word.size();
    std::uint64_t number = 0;
    const auto read = std::from_chars(word.data() + (is_hexadecimal ? 2 : 0), end, number, is_hexadecimal ? 16 : 10);
    if (read.ec != std::errc() || read.ptr != end || number > most) {
        fail("expected a whole number up to {}, not \"{}\"", most, given);
    }
    return number;
}

std::string lower_case(std::string_view word) {
    std::string lower(word);
    std::transform(lower.begin(), lower.end(), lower.begin(), [](unsigned char each) { return std::tolower(each); });
    return lower;
}

std::string replaced(std::string pattern, std::string_view mark, std::string_view value) {
    for (std::size_t place = 0; !mark.empty() && (place = pattern.find(mark, place)) != std::string::npos;) {
        pattern.replace(place, mark.size(), value);
        place += value.size();
    }
    return pattern;
}

std::vector<std::string> split_list(std::string_view list, std::string_view separators) {
    std::vector<std::string> items;
    for (std::size_t start = 0; start <= list.size();) {
        const std::size_t end = std::min(list.find_first_of(separators, start), list.size());
        if (std::string item = trimmed(list.substr(start, end - start)); !item.empty()) {
            items.push_back(std::move(item));
        }
        start = end + 1;
    }
    return items;
}

std::string_view closest(std::string_view given, const std::vector<std::string_view>& names) {
    std::string_view best;
    std::size_t least = std::max<std::size_t>(given.size() / 3, 2) + 1;
    for (const std::string_view name : names) {
        const bool is_part = given.size() >= 4 && name.size() >= 4 &&
                             (name.find(given) != std::string_view::npos || given.find(name) != std::string_view::npos);
        const std::size_t distance = std::min(edit_distance(given, name), is_part ? 2 : SIZE_MAX);
        if (distance < least && distance < std::max<std::size_t>(given.size(), 2)) {
            best = name;
            least = distance;
        }
    }
    return best;
}

}  // namespace d4r::words
