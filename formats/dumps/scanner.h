// Takes file names and lines of text apart, from the left.
#pragma once

#include <charconv>
#include <filesystem>
#include <string_view>
#include <vector>

#include "formats/error.h"

namespace d4r::dumps {

// Each function consumes what it matches, and says whether it did.
struct Scanner {
    std::string_view rest;

    bool literal(std::string_view expected) {
        const bool found = rest.starts_with(expected);
        rest.remove_prefix(found ? expected.size() : 0);
        return found;
    }

    // A hexadecimal number may start with 0x.
    template <typename Number>
    bool number(Number& value, int base = 10) {
        if (base == 16 && !literal("0x")) {
            literal("0X");
        }
        const auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), value, base);
        rest.remove_prefix(end - rest.data());
        return error == std::errc();
    }

    // The next word between blanks; empty at the end.
    std::string_view word() {
        rest.remove_prefix(std::min(rest.find_first_not_of(" \t\r"), rest.size()));
        const std::string_view found = rest.substr(0, rest.find_first_of(" \t\r"));
        rest.remove_prefix(found.size());
        return found;
    }

    // The next word, if all of it is a number.
    template <typename Number>
    bool number_word(Number& value, int base = 10) {
        Scanner digits{word()};
        return digits.number(value, base) && digits.rest.empty();
    }
};

// Sorted. Throws Error.
std::vector<std::filesystem::path> entries_of(const std::filesystem::path& folder);

}  // namespace d4r::dumps
