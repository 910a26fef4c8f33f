// Keeps the descriptor out of the program's way, and knows the file by its inode rather than by that number.
#include "formats/archive/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "formats/error.h"

namespace d4r::archive {
namespace {

// Programs are given the lowest free number, so a high one is not reused between a check and the write after it.
int moved_out_of_the_way(int descriptor) {
    for (const int lowest : {900, 200, STDERR_FILENO + 1}) {
        if (const int moved = fcntl(descriptor, F_DUPFD_CLOEXEC, lowest); moved >= 0) {
            close(descriptor);
            return moved;
        }
    }
    return descriptor;
}

}  // namespace

OutputFile::OutputFile(const std::filesystem::path& path) : path_(std::filesystem::absolute(path)) {
    open_file(O_CREAT | O_TRUNC);
    struct stat status {};
    fstat(descriptor_, &status);
    device_ = status.st_dev;
    inode_ = status.st_ino;
}

OutputFile::~OutputFile() {
    if (holds_descriptor()) {
        close(descriptor_);
    }
}

void OutputFile::open_file(int flags) {
    const int opened = open(path_.c_str(), O_WRONLY | O_CLOEXEC | flags, 0666);
    if (opened < 0) {
        fail("{}", std::strerror(errno));
    }
    descriptor_ = moved_out_of_the_way(opened);
}

bool OutputFile::holds_descriptor() const {
    struct stat status {};
    return fstat(descriptor_, &status) == 0 && status.st_dev == device_ && status.st_ino == inode_;
}

void OutputFile::check_untouched() const {
    struct stat status {};
    if (fstat(descriptor_, &status) == 0 && S_ISREG(status.st_mode) && status.st_size != size_) {
        fail("something else is writing to it; give each capture a name of its own with -o");
    }
}

std::size_t OutputFile::append(ByteView first, ByteView second) {
    const std::array<iovec, 2> parts = {
        {{const_cast<std::byte*>(first.data()), first.size()}, {const_cast<std::byte*>(second.data()), second.size()}}};
    while (true) {
        if (!holds_descriptor()) {
            open_file(O_APPEND);
            if (!holds_descriptor()) {
                close(descriptor_);
                fail("its descriptor was closed, and the name now leads to another file");
            }
        }
        check_untouched();
        const ssize_t count = writev(descriptor_, parts.data(), parts.size());
        if (count > 0) {
            size_ += count;
            return count;
        }
        const int cause = count == 0 ? ENOSPC : errno;
        if (cause != EINTR && holds_descriptor()) {
            fail("{}", std::strerror(cause));
        }
    }
}

}  // namespace d4r::archive
