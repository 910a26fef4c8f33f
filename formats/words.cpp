// Only ASCII letters have a case here.
#include "formats/words.h"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "formats/error.h"

namespace d4r::words {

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

}  // namespace d4r::words
