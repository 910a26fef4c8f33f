// Finds records by key: through the pages at the end of a finished archive, or else by scanning the file.
#pragma once

#include <map>
#include <mutex>
#include <tuple>

#include "formats/archive/records.h"

namespace d4r::archive {

// The key is a chunk's id (high, low), a module's or resource's (id, 0), a launch's (index, frame), or else (0, 0).
struct IndexEntry {
    std::uint64_t major = 0;
    std::uint64_t minor = 0;
    std::uint64_t offset = 0;

    friend bool operator==(const IndexEntry&, const IndexEntry&) = default;
    friend bool operator<(const IndexEntry& left, const IndexEntry& right) {
        return std::tie(left.major, left.minor, left.offset) < std::tie(right.major, right.minor, right.offset);
    }
};
static_assert(sizeof(IndexEntry) == 24);

using IndexTables = std::map<RecordType, std::vector<IndexEntry>>;

struct ScanResult {
    IndexTables tables;  // each sorted
    std::string ending;  // how the run of whole records ended; empty if with the archive's end record
    bool damaged = false;
};

// Reads every record but the data of chunks, up to the first that is cut or damaged. Throws NewerFormat.
ScanResult scan_records(const RecordFile& file);

// Any thread may look up. A page is read when it is first needed, so opening costs the same for any size of archive.
class Index {
public:
    // Throws NewerFormat.
    explicit Index(const RecordFile& file);

    // Why the stored index could not be used; empty if it could.
    const std::string& unfinished_reason() const { return unfinished_reason_; }
    std::vector<RecordType> types() const;
    std::uint64_t count(RecordType type) const;
    // The entries whose major keys lie in a range, in order. Throws Error for a damaged page.
    std::vector<IndexEntry> find(RecordType type, std::uint64_t first_major = 0,
                                 std::uint64_t last_major = UINT64_MAX) const;

private:
    struct Page {
        Directory::Page place;
        mutable std::vector<IndexEntry> entries;  // empty until it is read, and then never changed
    };
    struct Table {
        std::uint64_t count = 0;
        std::vector<Page> pages;
    };

    bool read_directory();
    const std::vector<IndexEntry>& entries_of(const Page& page) const;

    const RecordFile& file_;
    std::map<RecordType, Table> tables_;
    std::string unfinished_reason_;
    mutable std::mutex mutex_;
};

}  // namespace d4r::archive
