// Cuts the library's files into pieces, and follows the names from one to the next.
#include "replay/translate/library.h"

#include <algorithm>
#include <cctype>

#include "formats/error.h"

namespace d4r::translate {
namespace {

constexpr std::pair<std::string_view, std::string_view> library_files[] = {
#include "formats/words.h"
#include "replay/translate/library.inc"
};

bool is_name_character(char character) {
    return std::isalnum(static_cast<unsigned char>(character)) != 0 || character == '_';
}

// Leaves out comments, and the members after a dot.
template <typename Visit>
void for_each_name(std::string_view source, Visit visit) {
    for (std::size_t start = 0; start < source.size();) {
        std::size_t end = start;
        while (end < source.size() && is_name_character(source[end])) {
            ++end;
        }
        if (end != start && (start == 0 || source[start - 1] != '.')) {
            visit(source.substr(start, end - start));
        }
        start = source.substr(start).starts_with("//") ? source.find('\n', start) : std::max(end, start + 1);
    }
}

// Empty if the line declares nothing.
std::string_view declared_name(std::string_view line) {
    if (line.starts_with("#define ")) {
        line.remove_prefix(line.find(' ') + 1);
        return line.substr(0, line.find_first_of("( "));
    }
    if (line.starts_with(' ') || line.starts_with('#')) {
        return {};
    }
    if (line.starts_with("layout(")) {
        line.remove_prefix(line.find(')'));
    }
    std::string_view last;
    for_each_name(line.substr(0, line.find_first_of("(={;[")), [&](std::string_view name) { last = name; });
    return last == "struct" ? std::string_view() : last;
}

}  // namespace

void Library::add_file(std::string_view file, std::string_view placeholder, std::string_view name) {
    const auto* const found = std::find_if(std::begin(library_files), std::end(library_files),
                                           [&](const auto& entry) { return entry.first == file; });
    if (found == std::end(library_files)) {
        fail("the translator's library has no {}.glsl", file);
    }
    add(words::replaced(std::string(found->second), placeholder, name));
}

void Library::add(std::string_view source) {
    while (!source.empty()) {
        const std::string_view piece = source.substr(0, source.find("\n\n"));
        source.remove_prefix(std::min(piece.size() + 2, source.size()));
        add_piece(piece.substr(0, piece.find_last_not_of('\n') + 1));
    }
}

void Library::define(std::string_view name, std::string_view value) {
    add_piece(text("#define {} {}", name, value));
}

void Library::add_piece(std::string_view piece) {
    pieces_.emplace_back(piece);
    while (!piece.empty()) {
        const std::string_view line = piece.substr(0, piece.find('\n'));
        piece.remove_prefix(std::min(line.size() + 1, piece.size()));
        if (const std::string_view name = declared_name(line); !name.empty()) {
            piece_by_name_.insert_or_assign(std::string(name), pieces_.size() - 1);
        }
    }
}

std::string Library::take_for(std::string_view user) {
    std::string taken;
    for_each_name(user, [&](std::string_view name) {
        const auto found = piece_by_name_.find(name);
        if (found != piece_by_name_.end() && taken_.insert(found->second).second) {
            const std::string& piece = pieces_[found->second];
            taken += take_for(piece);
            taken += piece + (piece.find('\n') == std::string::npos ? "\n" : "\n\n");
        }
    });
    return taken;
}

bool Library::has_taken(const std::string& name) const {
    const auto found = piece_by_name_.find(name);
    return found != piece_by_name_.end() && taken_.contains(found->second);
}

}  // namespace d4r::translate
