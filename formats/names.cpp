// Demangles with the C++ runtime, and shortens by dropping the least telling parts of a name first.
#include "formats/names.h"

#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

namespace d4r {
namespace {

// Drops the return type and the parameters, and empties template argument lists nested deeper than `template_depth`.
std::string function_name(std::string signature, int template_depth) {
    constexpr std::string_view anonymous = "(anonymous namespace)::";
    for (std::size_t found = 0; (found = signature.find(anonymous, found)) != std::string::npos;) {
        signature.erase(found, anonymous.size());
    }
    std::string name;
    int depth = 0;
    for (const char character : signature) {
        if (depth == 0 && character == '(') {
            break;
        }
        depth += character == '<' ? 1 : 0;
        if (depth == 0 && character == ' ') {
            name.clear();
        } else if (depth <= template_depth) {
            name += character;
        }
        depth -= character == '>' && depth > 0 ? 1 : 0;
    }
    return name.empty() ? signature : name;
}

}  // namespace

std::string demangled(const std::string& symbol) {
    // Without the prefix the runtime would read a kernel called "f" as the type float.
    if (!symbol.starts_with("_Z")) {
        return symbol;
    }
    const std::unique_ptr<char, decltype(&std::free)> readable(
        abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), &std::free);
    return readable ? readable.get() : symbol;
}

std::string qualified_name(const std::string& symbol) {
    const std::string signature = demangled(symbol);
    return signature == symbol ? symbol : function_name(signature, 0);
}

std::string short_name(const std::string& symbol, std::size_t width) {
    std::string name = demangled(symbol);
    if (name != symbol) {
        const std::string signature = name;
        for (const int template_depth : {INT32_MAX, 1, 0}) {
            name = function_name(signature, template_depth);
            if (name.size() <= width) {
                break;
            }
        }
        for (std::size_t scope = 0; name.size() > width && (scope = name.find("::")) != std::string::npos;) {
            name.erase(0, scope + 2);
        }
    }
    constexpr std::string_view gap = "...";
    if (name.size() > width && width > gap.size()) {
        // Generated names differ at their ends as often as at their starts.
        const std::size_t tail = (width - gap.size()) / 3;
        name.replace(width - gap.size() - tail, name.size() - width + gap.size(), gap);
    }
    return printable(name);
}

std::string printable(std::string_view characters) {
    std::string result(characters);
    std::replace_if(
        result.begin(), result.end(), [](unsigned char character) { return character < 0x20 || character == 0x7f; },
        '?');
    return result;
}

std::string file_name_part(const std::string& symbol) {
    constexpr std::size_t longest = 64;
    std::string name = qualified_name(symbol).substr(0, longest);
    const auto unsafe = [](char character) {
        const bool letter = (character >= 'a' && character <= 'z') || (character >= 'A' && character <= 'Z');
        return !letter && !(character >= '0' && character <= '9') && character != '-';
    };
    std::replace_if(name.begin(), name.end(), unsafe, '_');
    return name.empty() ? "_" : name;
}

}  // namespace d4r
