// Outlines each file, and notes which of a module's variables each kernel names.
#include "formats/dumps/code_folder.h"

#include <algorithm>

#include "formats/chunks.h"
#include "formats/dumps/scanner.h"
#include "formats/files.h"
#include "formats/module/image.h"
#include "formats/module/outline.h"
#include "formats/module/ptx_lexer.h"
#include "formats/text_files.h"
#include "formats/words.h"

namespace d4r::dumps {
namespace {

struct VariableUses {
    std::map<std::string, std::set<std::string>> by_kernel;  // under "", those of functions, which any kernel may call
    std::set<std::string> initialised;
};

VariableUses variable_uses(std::string_view source, const std::map<std::string, std::uint64_t, std::less<>>& sizes) {
    VariableUses uses;
    std::string kernel;
    std::string declared;
    int depth = 0;
    for (ptx::Lexer lexer(source); lexer.peek().kind != ptx::TokenKind::end;) {
        const ptx::Token token = lexer.next();
        depth += token.is('{') ? 1 : token.is('}') ? -1 : 0;
        if (token.text == ".entry" || token.text == ".func") {
            kernel = token.text == ".entry" ? lexer.peek().text : "";
        } else if (token.is('=') && depth == 0) {
            uses.initialised.insert(declared);
        } else if (token.kind == ptx::TokenKind::word && sizes.contains(token.text)) {
            if (depth == 0) {
                declared = token.text;
            } else {
                uses.by_kernel[kernel].emplace(token.text);
            }
        }
    }
    return uses;
}

bool holds_code(const std::filesystem::path& file) {
    const std::string extension = words::lower_case(file.extension().string());
    return extension == ".ptx" || extension == ".cubin" || extension == ".fatbin";
}

}  // namespace

std::uint64_t FoundKernel::argument_bytes() const {
    return parameters.empty() ? 0 : std::uint64_t{parameters.back().offset} + parameters.back().size;
}

void CodeFolder::add(const std::filesystem::path& place, std::uint32_t compute_capability) {
    std::error_code ignored;
    if (std::filesystem::is_regular_file(place, ignored)) {
        return add_file(place, compute_capability);
    }
    for (const std::filesystem::path& path : entries_of(place)) {
        const bool is_subfolder = std::filesystem::is_directory(std::filesystem::symlink_status(path, ignored));
        if (is_subfolder || (holds_code(path) && std::filesystem::is_regular_file(path, ignored))) {
            add(path, compute_capability);
        }
    }
}

void CodeFolder::add_file(const std::filesystem::path& file, std::uint32_t compute_capability) {
    try {
        const Bytes image = without_byte_order_mark(read_file(file));
        // A fatbin and the PTX that was taken out of it are the same code.
        const std::optional<std::string> source = ptx_for(image, compute_capability);
        const std::uint64_t checksum = checksum_of(source ? bytes_of(*source) : ByteView(image), 0);
        if (!checksums_.insert(checksum).second) {
            return;
        }
        const ModuleOutline outline = source ? outline_ptx(*source) : outline_module(image, compute_capability);
        std::map<std::string, std::uint64_t, std::less<>> sizes;
        VariableUses uses;
        for (const GlobalOutline& global : outline.globals) {
            sizes.emplace(global.name, global.size);
            uses.by_kernel[""].insert(global.name);
        }
        if (source && !sizes.empty()) {
            uses = variable_uses(*source, sizes);
        }
        const auto named_by = [&](const std::string& owner, FoundKernel found) {
            for (const std::string& variable : uses.by_kernel[owner]) {
                constexpr std::uint64_t smallest_table = 64;
                const bool is_table = uses.initialised.contains(variable) && sizes.at(variable) >= smallest_table;
                (is_table ? found.tables : found.variables).insert(variable);
            }
            return found;
        };
        const auto common = std::make_shared<const FoundKernel>(named_by("", {}));
        for (const auto& [name, parameters] : outline.kernels) {
            kernels_[name].push_back(
                {named_by(name, {.file = file, .parameters = parameters, .checksum = checksum}), common});
        }
    } catch (const Error& error) {
        problems_.push_back(text("{}: {}", file.string(), error.what()));
    }
}

std::vector<FoundKernel> CodeFolder::find(const std::string& kernel) const {
    std::vector<FoundKernel> found;
    if (const auto definitions = kernels_.find(kernel); definitions != kernels_.end()) {
        for (const auto& [own, common] : definitions->second) {
            FoundKernel& whole = found.emplace_back(own);
            whole.variables.insert(common->variables.begin(), common->variables.end());
            whole.tables.insert(common->tables.begin(), common->tables.end());
        }
    }
    return found;
}

}  // namespace d4r::dumps
