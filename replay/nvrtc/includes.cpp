// Follows #include lines without a preprocessor.
#include "replay/nvrtc/includes.h"

#include <algorithm>
#include <set>

#include "formats/files.h"
#include "formats/text_files.h"

namespace d4r::replay {
namespace {

// What stands between quotes or angle brackets.
void add_file_names(std::string_view line, std::vector<std::string>& names) {
    for (std::size_t open = line.find_first_of("\"<"); open != std::string_view::npos;) {
        const std::size_t close = line.find(line[open] == '<' ? '>' : '"', open + 1);
        if (close == std::string_view::npos) {
            return;
        }
        names.emplace_back(line.substr(open + 1, close - open - 1));
        open = line.find_first_of("\"<", close + 1);
    }
}

std::vector<std::string> names_in_directives(std::string_view source) {
    std::vector<std::string> names;
    for (std::size_t start = source.find('#'); start != std::string_view::npos;) {
        std::size_t end = source.find('\n', start);
        while (end != std::string_view::npos && source[source.find_last_not_of('\r', end - 1)] == '\\') {
            end = source.find('\n', end + 1);
        }
        add_file_names(source.substr(start, end - start), names);
        start = source.find('#', end);
    }
    return names;
}

}  // namespace

std::vector<std::filesystem::path> included_files(const CompileRequest& request) {
    std::vector<std::filesystem::path> folders = request.include_folders;
    std::vector<std::string> given_names;
    for (const Define& define : request.defines) {
        add_file_names(define.value, given_names);
        given_names.push_back(define.value);
    }
    for (const std::string& option : request.options) {
        const std::string value = option.starts_with("-I") ? option.substr(2) : option.substr(option.find('=') + 1);
        given_names.push_back(value);
        folders.emplace_back(value);
    }

    std::error_code ignored;
    std::vector<std::filesystem::path> files = {request.source};
    std::set<std::filesystem::path> seen = {std::filesystem::weakly_canonical(request.source, ignored)};
    const auto add = [&](const std::filesystem::path& path) {
        if (std::filesystem::is_regular_file(path, ignored) &&
            seen.insert(std::filesystem::weakly_canonical(path, ignored)).second) {
            files.push_back(path);
        }
    };
    // NOLINTNEXTLINE(modernize-loop-convert): the list grows
    for (std::size_t index = 0; index < files.size(); ++index) {
        const std::filesystem::path file = files[index];
        std::vector<std::string> names;
        try {
            names = names_in_directives(characters_of(without_byte_order_mark(read_file(file))));
        } catch (const Error&) {
            continue;
        }
        names.insert(names.end(), given_names.begin(), given_names.end());
        for (const std::string& name : names) {
            add(file.parent_path() / name);
            add(request.source.parent_path() / name);
            for (const std::filesystem::path& folder : folders) {
                add(folder / name);
            }
        }
    }
    return files;
}

}  // namespace d4r::replay
