// Taking apart the short notations that people type.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace d4r::words {

std::string lower_case(std::string_view word);
std::string trimmed(std::string_view word);
// With `value` in place of each `mark`. An empty mark is found nowhere.
std::string replaced(std::string pattern, std::string_view mark, std::string_view value);
// Trimmed, and without the empty ones.
std::vector<std::string> split_list(std::string_view list, std::string_view separators);
// Decimal, or hexadecimal after 0x. Throws Error.
std::uint64_t whole_number(std::string_view given, std::uint64_t most);
// The name that `given` is most likely a slip for; empty if none is near.
std::string_view closest(std::string_view given, const std::vector<std::string_view>& names);

}  // namespace d4r::words
