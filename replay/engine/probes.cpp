// Finds the names of stages in source text, without a preprocessor.
#include "replay/engine/probes.h"

#include <set>

#include "formats/files.h"
#include "formats/text_files.h"
#include "replay/nvrtc/includes.h"

namespace d4r::replay::engine {
namespace {

// The first argument of every macro whose name starts as the probes' do.
void add_stage_names(std::string_view source, std::set<std::string>& names) {
    constexpr std::string_view letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
    constexpr std::string_view blanks = " \t\r\n";
    for (std::size_t at = source.find("D4R_PROBE"); at != std::string_view::npos;
         at = source.find("D4R_PROBE", at + 1)) {
        const std::size_t open = source.find_first_not_of(blanks, source.find_first_not_of(letters, at));
        if (open == std::string_view::npos || source[open] != '(') {
            continue;
        }
        const std::size_t start = source.find_first_not_of(blanks, open + 1);
        const std::size_t end = source.find_first_not_of(letters, start);
        if (end != std::string_view::npos && end != start) {
            names.emplace(source.substr(start, end - start));
        }
    }
}

}  // namespace

std::uint32_t stage_number(std::string_view name) {
    std::uint32_t hash = 2166136261;
    for (const unsigned char letter : name) {
        hash = (hash ^ letter) * 16777619;
    }
    return hash;
}

void add_probe_headers(CompileRequest& request) {
    request.include_folders.push_back(support_folder() / "include");
}

std::optional<CompileRequest> with_probes(CompileRequest request, bool is_shader, std::uint64_t log_bytes) {
    std::set<std::string> names;
    for (const std::filesystem::path& file : included_files(request)) {
        if (file.stem() != "probe" || file.parent_path().filename() != "d4r") {
            add_stage_names(characters_of(without_byte_order_mark(read_file(file))), names);
        }
    }
    if (names.empty()) {
        return std::nullopt;
    }
    // A shader's log has any length, so one compilation serves for all.
    request.defines.push_back({"D4R_PROBE_WORDS", std::to_string(is_shader ? 1 : log_bytes / 4)});
    for (const std::string& name : is_shader ? names : std::set<std::string>()) {
        request.defines.push_back({"D4R_STAGE_" + name, text("{}u", stage_number(name))});
    }
    return request;
}

}  // namespace d4r::replay::engine
