// A cache file is named by the digest of the request and its sources. It lists every file that the compiler read with
// that file's digest, and ends with a checksum. It is written whole and renamed into place.
#include "replay/engine/cache.h"

#include "formats/chunks.h"
#include "formats/files.h"
#include "replay/engine/plain_sources.h"
#include "replay/nvrtc/includes.h"

namespace d4r::replay::engine {
namespace {

constexpr std::uint64_t cache_version = 1;

void append_field(std::string& record, std::string_view field) {
    const std::uint64_t size = field.size();
    record += characters_of(std::as_bytes(std::span(&size, 1)));
    record += field;
}

std::string_view take_field(ByteView& record) {
    const ByteView field = slice(record, 8, read_at<std::uint64_t>(record, 0));
    record = record.subspan(8 + field.size());
    return characters_of(field);
}

std::string digest_text(ByteView bytes) {
    const ChunkId digest = digest_of(bytes);
    return text("{:016x}{:016x}", digest.high, digest.low);
}

// The sources are looked for afresh each time, so a new header that hides an old one changes the key.
std::string cache_key(const Compiler& compiler, const CompileRequest& request) {
    std::string key = text("{} {} {} {}", cache_version, request.defines.size(), request.options.size(),
                           request.include_folders.size());
    append_field(key, compiler.identity);
    append_field(key, request.target);
    for (const Define& define : request.defines) {
        append_field(key, define.name + "=" + define.value);
    }
    for (const std::string& option : request.options) {
        append_field(key, option);
    }
    for (const std::filesystem::path& folder : request.include_folders) {
        append_field(key, absolute(folder).string());
    }
    for (const std::filesystem::path& file : included_files(request)) {
        append_field(key, absolute(file).string());
        append_field(key, digest_text(read_file(file)));
    }
    return digest_text(bytes_of(key));
}

std::optional<CompiledKernel> load_cached(const std::filesystem::path& path) {
    try {
        const Bytes stored = read_file(path);
        ByteView record = stored;
        const std::string_view checksum = take_field(record);
        if (checksum != digest_text(record)) {
            return std::nullopt;
        }
        CompiledKernel kernel{copy_of(bytes_of(take_field(record)))};
        kernel.warnings = take_field(record);
        while (!record.empty()) {
            kernel.files_read.emplace_back(take_field(record));
            if (take_field(record) != digest_text(read_file(kernel.files_read.back()))) {
                return std::nullopt;
            }
        }
        return kernel;
    } catch (const Error&) {
        return std::nullopt;
    }
}

void store_cached(const std::filesystem::path& path, const CompiledKernel& kernel) {
    std::string record;
    append_field(record, characters_of(kernel.image));
    append_field(record, kernel.warnings);
    for (const std::filesystem::path& file : kernel.files_read) {
        append_field(record, absolute(file).string());
        append_field(record, digest_text(read_file(file)));
    }
    std::string checksum;
    append_field(checksum, digest_text(bytes_of(record)));
    std::error_code ignored;
    create_directories(path.parent_path(), ignored);
    write_file(path, bytes_of(checksum + record));
}

}  // namespace

CompiledKernel compile_cached(const std::filesystem::path& cache_folder, const Compiler& compiler,
                              const CompileRequest& request) {
    if (cache_folder.empty()) {
        return compile_plain_sources(compiler, request);
    }
    const std::string key = cache_key(compiler, request);
    const std::filesystem::path path = cache_folder / "kernels" / key;
    if (std::optional<CompiledKernel> cached = load_cached(path)) {
        return std::move(*cached);
    }
    CompiledKernel kernel = compile_plain_sources(compiler, request);
    try {
        // An editor may have saved a source while it was being compiled.
        if (cache_key(compiler, request) == key) {
            store_cached(path, kernel);
        }
    } catch (const Error&) {
        return kernel;
    }
    return kernel;
}

}  // namespace d4r::replay::engine
