// Demangles with the C++ runtime, and shortens by dropping the least telling parts of a name first.
#include "formats/names.h"

#include <cxxabi.h>

#include <algorithm>
#include <csetjmp>
#include <cstdlib>
#include <memory>

// What __cxa_demangle is made of. Only the static C++ runtime offers it.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" [[gnu::weak]] int __gcclibcxx_demangle_callback(const char* symbol,
                                                           void (*take)(const char*, std::size_t, void*), void* taker);

namespace d4r {
namespace {

// Each back reference can double a name, so a symbol of 300 bytes can stand for terabytes.
struct Demangling {
    static constexpr std::size_t longest = 1 << 20;

    std::string readable;
    std::jmp_buf escape{};
};

// The demangler has no way to be stopped, and keeps all of its state on the stack.
bool demangle_within_limit(const char* symbol, Demangling& demangling) {
    const auto take = [](const char* piece, std::size_t size, void* taker) {
        auto& under_way = *static_cast<Demangling*>(taker);
        if (under_way.readable.append(piece, size).size() > Demangling::longest) {
            std::longjmp(under_way.escape, 1);
        }
    };
    if (setjmp(demangling.escape) != 0) {
        return false;
    }
    return __gcclibcxx_demangle_callback(symbol, take, &demangling) == 0;
}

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
    if (__gcclibcxx_demangle_callback != nullptr) {
        Demangling demangling;
        return demangle_within_limit(symbol.c_str(), demangling) ? demangling.readable : symbol;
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
    // U+0080 to U+009F are control characters too, and U+009B starts a sequence as ESC [ does.
    for (std::size_t place = 0; place + 1 < result.size(); ++place) {
        if (result[place] == '\xc2' && (result[place + 1] & 0xe0) == 0x80) {
            result[place] = result[place + 1] = '?';
        }
    }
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
    // A script's `cat *` would take it for an option.
    return name.empty() || name.front() == '-' ? "_" + name : name;
}

}  // namespace d4r
