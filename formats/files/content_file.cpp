// Positioned reads and writes, so that threads can share a descriptor.
#include "formats/files/content_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "formats/archive/container.h"

namespace d4r {
namespace {

struct InputFile {
    explicit InputFile(const std::filesystem::path& path)
        : descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {}
    ~InputFile() { close(descriptor); }
    InputFile(const InputFile&) = delete;
    InputFile& operator=(const InputFile&) = delete;

    int descriptor;
};

// A link among files that the user did not name one by one could lead anywhere.
const std::filesystem::path& unless_link(const std::filesystem::path& path) {
    if (std::error_code ignored; is_symlink(path, ignored)) {
        fail("cannot write {}: it is a symbolic link; remove it, or write to another folder", path.string());
    }
    return path;
}

}  // namespace

SparseFile::SparseFile(std::filesystem::path path)
    : path_(std::move(path)),
      pending_(unless_link(path_)),
      descriptor_(open(pending_.path().c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)) {
    check(descriptor_ >= 0);
}

SparseFile::~SparseFile() {
    close(descriptor_);
}

void SparseFile::write(std::uint64_t offset, ByteView bytes) const {
    while (!bytes.empty()) {
        const ssize_t count = pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
        check(count > 0);
        bytes = bytes.subspan(count);
        offset += count;
    }
}

void SparseFile::keep(std::uint64_t size) {
    check(ftruncate(descriptor_, static_cast<off_t>(size)) == 0);
    pending_.keep();
}

void SparseFile::check(bool succeeded) const {
    if (!succeeded) {
        fail("cannot write {}: {}", path_.string(), std::strerror(errno));
    }
}

std::filesystem::path made_folder(const std::filesystem::path& folder) {
    std::error_code error;
    std::filesystem::create_directories(folder, error);
    if (error) {
        fail("cannot make the folder {}: {}", folder.string(), error.message());
    }
    return folder;
}

void FileWriter::write(const std::filesystem::path& path, ByteView bytes) {
    SparseFile file(path);
    file.write(0, bytes);
    keep(file, bytes.size());
}

void FileWriter::write(const std::filesystem::path& path, const ArchiveReader& archive, const Content& content,
                       ByteView header, const Conversion* conversion) {
    const std::vector<ChunkId> chunks = archive.chunks_of(content);
    const std::uint64_t widening = conversion == nullptr ? 1 : conversion->widening;
    SparseFile file(path);
    file.write(0, header);
    workers_.for_each(chunks.size(), [&](std::uint64_t index) {
        if (chunks[index] != zero_chunk_id) {
            std::array<std::byte, chunk_bytes> buffer;
            const MutableByteView chunk = std::span(buffer).first(chunk_size(content.size, index));
            archive.read_chunk(chunks[index], chunk);
            const Bytes converted = conversion == nullptr ? Bytes() : conversion->apply(chunk);
            file.write(header.size() + index * chunk_bytes * widening,
                       conversion == nullptr ? chunk : ByteView(converted));
        }
    });
    keep(file, header.size() + content.size * widening);
}

void FileWriter::keep(SparseFile& file, std::uint64_t size) {
    file.keep(size);
    ++totals_.files;
    totals_.bytes += size;
}

Content store_file(ArchiveWriter& writer, const std::filesystem::path& path, std::uint64_t size,
                   std::uint32_t element_bytes, WorkerPool& workers) {
    const std::string name = path.filename().string();
    const InputFile file(path);
    struct stat status {};
    if (file.descriptor < 0 || fstat(file.descriptor, &status) != 0) {
        throw UnfitFile(text("cannot read {}: {}", name, std::strerror(errno)));
    }
    if (static_cast<std::uint64_t>(status.st_size) != size || size > archive::largest_content) {
        throw UnfitFile(text("{} has {}, not {}", name, counted(status.st_size, "byte"), size));
    }
    std::vector<ChunkId> chunks(chunk_count(size));
    workers.for_each(chunks.size(), [&](std::uint64_t index) {
        std::array<std::byte, chunk_bytes> buffer;
        const MutableByteView chunk = std::span(buffer).first(chunk_size(size, index));
        for (std::size_t done = 0; done < chunk.size();) {
            const ssize_t count = pread(file.descriptor, &chunk[done], chunk.size() - done,
                                        static_cast<off_t>(index * chunk_bytes + done));
            if (count <= 0) {
                throw UnfitFile(text("cannot read {}: {}", name, count == 0 ? "it has shrunk" : std::strerror(errno)));
            }
            done += count;
        }
        chunks[index] = writer.store_chunk(chunk, element_bytes);
    });
    return writer.store_tree(chunks, size);
}

}  // namespace d4r
