// Whole-file reading and writing over stdio, with the system's reason in every error.
#include "formats/files.h"
#include "formats/overwriting.h"

#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>

namespace d4r {
namespace {

constexpr std::uint64_t largest_whole_file = std::uint64_t{1} << 34;
constexpr std::uint64_t longest_stream = std::uint64_t{1} << 30;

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
    struct stat status {};
    if (!file || fstat(fileno(file.get()), &status) != 0) {
        fail("cannot read {}: {}", path.string(), std::strerror(errno));
    }
    const bool is_regular = S_ISREG(status.st_mode);
    const std::uint64_t limit = is_regular ? largest_whole_file : longest_stream;
    const auto check_size = [&](std::uint64_t size) {
        if (size > limit) {
            fail("cannot read {}: it is over the limit of {} for {}", path.string(), byte_count_text(limit),
                 is_regular ? "a file that is read whole" : "a pipe or a device");
        }
    };
    constexpr std::size_t step = 1 << 16;
    Bytes contents;
    if (is_regular) {
        check_size(status.st_size);
        contents.reserve(status.st_size);
    }
    std::array<std::byte, step> piece;
    while (const std::size_t count = std::fread(piece.data(), 1, step, file.get())) {
        check_size(contents.size() + count);
        contents.insert(contents.end(), piece.begin(), piece.begin() + count);
    }
    if (std::ferror(file.get()) != 0) {
        fail("cannot read {}: {}", path.string(), std::strerror(errno));
    }
    return contents;
}

void write_file(const std::filesystem::path& path, ByteView contents) {
    std::optional<PendingFile> pending;
    if (replaceable_file(path)) {
        pending.emplace(path);
    } else {
        refuse_to_overwrite("", path);
    }
    if (!write_whole(pending ? pending->path() : path, contents)) {
        fail("cannot write {}: {}", path.string(), std::strerror(errno));
    }
    if (pending) {
        pending->keep();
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
