// The archive's outermost layer: a header, then checksummed records. docs/archive-format.md is the specification.
#pragma once

#include <filesystem>
#include <optional>

#include "formats/chunks.h"

namespace d4r::archive {

// 1: the first. Additions that old readers can skip or refuse by their flags do not change it.
constexpr std::uint32_t format_version = 1;

constexpr std::uint64_t file_header_bytes = 24;
constexpr std::uint64_t tree_fan_out = 64;

constexpr std::uint64_t largest_payload = std::uint64_t{1} << 26;
constexpr std::uint64_t longest_list = std::uint64_t{1} << 20;
constexpr std::uint64_t largest_content = std::uint64_t{1} << 40;    // also for all of one launch's resources together
constexpr std::uint64_t largest_module = std::uint64_t{1} << 31;     // its image and link inputs together
constexpr std::uint64_t largest_dumps = std::uint64_t{1} << 31;      // all of one launch's stage dumps together
constexpr std::uint64_t largest_presented = std::uint64_t{1} << 30;  // one presented image

enum class RecordType : std::uint16_t {
    chunk = 1,
    provenance = 2,
    module = 3,
    resource = 4,
    release = 5,
    transfer = 6,
    launch = 7,
    gap = 8,
    index_page = 9,
    directory = 10,
    end = 11,
    stage_dump = 20,
    presented_image = 21,
};

constexpr bool is_known(RecordType type) {
    return (type >= RecordType::chunk && type <= RecordType::end) || type == RecordType::stage_dump ||
           type == RecordType::presented_image;
}

constexpr bool is_indexed(RecordType type) {
    return type < RecordType::index_page || type > RecordType::end;
}

struct RecordHeader {
    // A reader that does not know the type must refuse the archive.
    static constexpr std::uint16_t required = 1;

    std::uint32_t payload_bytes = 0;
    RecordType type{};
    std::uint16_t flags = 0;
    std::uint64_t checksum = 0;  // of the payload, seeded with the eight bytes above

    std::uint64_t record_bytes() const { return sizeof(RecordHeader) + payload_bytes; }
};
static_assert(sizeof(RecordHeader) == 16);

struct EndPayload {
    std::uint64_t directory_offset = 0;
    std::uint64_t own_offset = 0;  // tells a real end from the end of an archive that was recorded as data
};

template <typename Value>
ByteView view_of(const Value& value) {
    return {reinterpret_cast<const std::byte*>(&value), sizeof value};
}

Bytes file_header();
// Throws Error for a payload over the limit.
RecordHeader header_for(RecordType type, ByteView payload, std::uint16_t flags = 0);

// The archive needs a later version of the tools. Unlike damage, nothing can be salvaged by reading around it.
class NewerFormat : public Error {
public:
    explicit NewerFormat(std::string_view feature);
};

// An archive file, as long as it was when it was opened. Any thread may read. Errors do not name the path.
class RecordFile {
public:
    // Throws Error for a file that is not an archive. One that is cut within its header has no records.
    explicit RecordFile(const std::filesystem::path& path);
    ~RecordFile();
    RecordFile(const RecordFile&) = delete;
    RecordFile& operator=(const RecordFile&) = delete;

    std::uint64_t size() const { return size_; }
    void read(std::uint64_t offset, MutableByteView bytes) const;
    // Nothing if the record runs past the end of the file. The checksum is not looked at.
    std::optional<RecordHeader> header_at(std::uint64_t offset) const;
    // Throws Error unless a sound record of this type starts there.
    void read_record(std::uint64_t offset, RecordType type, Bytes& payload) const;
    Bytes read_record(std::uint64_t offset, RecordType type) const;

private:
    void check_header() const;

    int descriptor_ = -1;
    std::uint64_t size_ = 0;
};

}  // namespace d4r::archive
