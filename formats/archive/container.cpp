// Frames records, and reads them with pread: a mapping would turn a file that shrinks into a crash.
#include "formats/archive/container.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

namespace d4r::archive {
namespace {

constexpr std::string_view magic = "\x89\x44\x34\x52\r\n\x1a\n";
constexpr std::uint64_t version_offset = 8;
constexpr std::uint64_t header_checksum_offset = 16;

}  // namespace

Bytes file_header() {
    Bytes header = copy_of(bytes_of(magic));
    header.resize(file_header_bytes);
    write_at(header, version_offset, format_version);
    write_at(header, header_checksum_offset, checksum_of(ByteView(header).first(header_checksum_offset), 0));
    return header;
}

RecordHeader header_for(RecordType type, ByteView payload, std::uint16_t flags) {
    if (payload.size() > largest_payload) {
        fail("a record of {} is over the archive format's limit", byte_count_text(payload.size()));
    }
    RecordHeader header{static_cast<std::uint32_t>(payload.size()), type, flags};
    header.checksum = checksum_of(payload, read_at<std::uint64_t>(view_of(header), 0));
    return header;
}

NewerFormat::NewerFormat(std::string_view feature)
    : Error(text("it uses {}, which this version of d4r does not know; use a newer one", feature)) {}

RecordFile::RecordFile(const std::filesystem::path& path)
    : descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
    if (descriptor_ < 0) {
        fail("cannot open it: {}", std::strerror(errno));
    }
    try {
        struct stat status {};
        if (fstat(descriptor_, &status) != 0 || !S_ISREG(status.st_mode)) {
            fail("not a regular file; name an archive that d4r-capture wrote");
        }
        size_ = status.st_size;
        check_header();
    } catch (...) {
        close(descriptor_);
        throw;
    }
}

RecordFile::~RecordFile() {
    close(descriptor_);
}

void RecordFile::check_header() const {
    Bytes header(std::min(size_, file_header_bytes));
    read(0, header);
    if (!magic.starts_with(characters_of(header).substr(0, magic.size()))) {
        fail("not a d4r archive; name a file that d4r-capture wrote");
    }
    if (header.size() < file_header_bytes) {
        return;
    }
    if (read_at<std::uint64_t>(header, header_checksum_offset) !=
        checksum_of(ByteView(header).first(header_checksum_offset), 0)) {
        fail("the file header is damaged");
    }
    const auto version = read_at<std::uint32_t>(header, version_offset);
    if (version != format_version) {
        throw NewerFormat(text("format version {}", version));
    }
}

void RecordFile::read(std::uint64_t offset, MutableByteView bytes) const {
    while (!bytes.empty()) {
        const ssize_t count = pread(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
        if (count > 0) {
            bytes = bytes.subspan(count);
            offset += count;
        } else if (count == 0 || errno != EINTR) {
            fail("cannot read byte {}: {}", offset, count == 0 ? "the file has shrunk" : std::strerror(errno));
        }
    }
}

std::optional<RecordHeader> RecordFile::header_at(std::uint64_t offset) const {
    RecordHeader header;
    if (!fits_within(offset, sizeof header, size_)) {
        return std::nullopt;
    }
    read(offset, std::as_writable_bytes(std::span(&header, 1)));
    return fits_within(offset, header.record_bytes(), size_) ? std::optional(header) : std::nullopt;
}

void RecordFile::read_record(std::uint64_t offset, RecordType type, Bytes& payload) const {
    const auto header = header_at(offset);
    if (header && header->type == type && header->payload_bytes <= largest_payload) {
        payload.resize(header->payload_bytes);
        read(offset + sizeof(RecordHeader), payload);
        if (header_for(type, payload, header->flags).checksum == header->checksum) {
            return;
        }
    }
    fail("the record at byte {} is damaged", offset);
}

Bytes RecordFile::read_record(std::uint64_t offset, RecordType type) const {
    Bytes payload;
    read_record(offset, type, payload);
    return payload;
}

}  // namespace d4r::archive
