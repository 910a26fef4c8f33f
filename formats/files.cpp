// Whole-file reading and writing over stdio, with the system's reason in every error.
#include "formats/files.h"

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <memory>

namespace d4r {
namespace {

struct StdioCloser {
    void operator()(std::FILE* file) const { std::fclose(file); }
};
using StdioFile = std::unique_ptr<std::FILE, StdioCloser>;

bool write_whole(const std::filesystem::path& path, ByteView contents) {
    StdioFile file(std::fopen(path.c_str(), "wbe"));
    return file && (contents.empty() || std::fwrite(contents.data(), contents.size(), 1, file.get()) == 1) &&
           std::fclose(file.release()) == 0;
}

}  // namespace

Bytes read_file(const std::filesystem::path& path) {
    const StdioFile file(std::fopen(path.c_str(), "rbe"));
    constexpr std::size_t step = 1 << 16;
    Bytes contents;
    while (file && std::feof(file.get()) == 0 && std::ferror(file.get()) == 0) {
        const std::size_t start = contents.size();
        contents.resize(start + step);
        contents.resize(start + std::fread(contents.data() + start, 1, step, file.get()));
    }
    if (!file || std::ferror(file.get()) != 0) {
        fail("cannot read {}: {}", path.string(), std::strerror(errno));
    }
    return contents;
}

void write_file(const std::filesystem::path& path, ByteView contents) {
    std::error_code ignored;
    const auto status = std::filesystem::symlink_status(path, ignored);
    const bool direct = std::filesystem::exists(status) && !std::filesystem::is_regular_file(status);
    const std::filesystem::path first = direct ? path.string() : text("{}.{}.part", path.string(), getpid());
    if (!write_whole(first, contents) || (!direct && std::rename(first.c_str(), path.c_str()) != 0)) {
        const int cause = errno;
        if (!direct) {
            std::filesystem::remove(first, ignored);
        }
        fail("cannot write {}: {}", path.string(), std::strerror(cause));
    }
}

std::filesystem::path support_folder() {
    // Commands are in PREFIX/bin; test programs lie deeper in the build tree.
    const std::filesystem::path program = std::filesystem::read_symlink("/proc/self/exe");
    for (auto folder = program.parent_path(); folder.has_relative_path(); folder = folder.parent_path()) {
        std::error_code ignored;
        if (std::filesystem::is_directory(folder.parent_path() / "lib/d4r", ignored)) {
            return folder.parent_path() / "lib/d4r";
        }
    }
    fail("lib/d4r is missing beside {}; keep the bin and lib folders together", program.parent_path().string());
}

}  // namespace d4r
