// Copies the sources into a scratch folder under their whole paths, so that they still find one another.
#include "replay/engine/plain_sources.h"

#include <algorithm>

#include "formats/files.h"
#include "formats/process.h"
#include "formats/text_files.h"
#include "replay/nvrtc/includes.h"

namespace d4r::replay::engine {
namespace {

std::string without_scratch_path(std::string words, const ScratchFolder& scratch) {
    const std::string prefix = scratch.path().lexically_normal();
    for (std::size_t place = words.find(prefix); place != std::string::npos; place = words.find(prefix, place)) {
        words.erase(place, prefix.size());
    }
    return words;
}

}  // namespace

CompiledKernel compile_plain_sources(const Compiler& compiler, const CompileRequest& request) {
    const std::vector<std::filesystem::path> files = included_files(request);
    if (std::ranges::none_of(files, [](const auto& file) { return has_byte_order_mark(read_file(file)); })) {
        return compiler.compile(request);
    }
    const ScratchFolder scratch;
    const auto copy_place = [&scratch](const std::filesystem::path& path) {
        return scratch.path().lexically_normal() / absolute(path).lexically_normal().relative_path();
    };
    std::error_code ignored;
    for (const std::filesystem::path& file : files) {
        create_directories(copy_place(file).parent_path(), ignored);
        write_file(copy_place(file), without_byte_order_mark(read_file(file)));
    }
    CompileRequest copied = request;
    copied.source = copy_place(request.source);
    for (std::filesystem::path& folder : copied.include_folders) {
        folder = copy_place(folder);
        create_directories(folder, ignored);
    }
    try {
        CompiledKernel kernel = compiler.compile(copied);
        kernel.warnings = without_scratch_path(kernel.warnings, scratch);
        for (std::filesystem::path& file : kernel.files_read) {
            file = without_scratch_path(file, scratch);
        }
        return kernel;
    } catch (const Error& error) {
        throw Error(without_scratch_path(error.what(), scratch));
    }
}

}  // namespace d4r::replay::engine
