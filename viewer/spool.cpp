// The end of the whole pieces is kept in shared memory, and moves only after a piece has been written.
#include "viewer/spool.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include "formats/nameless_file.h"

namespace d4r::viewer {

Spool::Spool() {
    std::error_code problem;
    const std::filesystem::path chosen = std::filesystem::temp_directory_path(problem);
    const std::string folder = problem ? "/tmp" : chosen;
    descriptor_ = open_nameless_file(folder);
    if (descriptor_ < 0) {
        fail("--html: cannot create a file in {}: {}; set TMPDIR to a folder that can be written", folder,
             std::strerror(errno));
    }
    void* memory = mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) {
        close(descriptor_);
        throw std::bad_alloc();
    }
    shared_ = new (memory) Shared;
}

Spool::~Spool() {
    munmap(shared_, sizeof(Shared));
    close(descriptor_);
}

void Spool::add(Piece piece, ByteView bytes) {
    piece.size = bytes.size();
    piece.position = shared_->end + sizeof piece;
    std::uint64_t position = shared_->end;
    for (ByteView rest : {ByteView(std::as_bytes(std::span(&piece, 1))), bytes}) {
        while (!rest.empty()) {
            const ssize_t written = pwrite(descriptor_, rest.data(), rest.size(), static_cast<off_t>(position));
            if (written <= 0) {
                fail("It could not be kept in a temporary file: {}.", std::strerror(errno));
            }
            rest = rest.subspan(written);
            position += written;
        }
    }
    shared_->end = position;
}

void Spool::read_at(std::uint64_t position, MutableByteView bytes) const {
    if (pread(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(position)) != std::ssize(bytes)) {
        fail("--html: cannot read its temporary file back: {}", std::strerror(errno));
    }
}

std::vector<Piece> Spool::pieces() const {
    std::vector<Piece> list;
    for (std::uint64_t position = 0; position < shared_->end; position = list.back().position + list.back().size) {
        read_at(position, std::as_writable_bytes(std::span(&list.emplace_back(), 1)));
    }
    return list;
}

Bytes Spool::read(const Piece& piece) const {
    Bytes bytes(piece.size);
    read_at(piece.position, bytes);
    return bytes;
}

void Spool::clear() {
    *shared_ = {};
}

}  // namespace d4r::viewer
