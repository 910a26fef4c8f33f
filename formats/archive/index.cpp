// Reads the stored index lazily, and rebuilds it where the writer died.
#include "formats/archive/index.h"

namespace d4r::archive {
namespace {

constexpr std::uint64_t end_record_bytes = sizeof(RecordHeader) + sizeof(EndPayload);

void refuse_if_unknown(RecordType type, bool required) {
    if (required && !is_known(type)) {
        throw NewerFormat(text("required records of type {}", raw(type)));
    }
}

IndexEntry entry_for(const RecordFile& file, std::uint64_t offset, const RecordHeader& header, Bytes& payload) {
    if (header.type == RecordType::chunk && header.payload_bytes >= sizeof(ChunkId)) {
        // Chunks are nearly all of the file, and each is checked when it is read.
        ChunkId id;
        file.read(offset + sizeof header, std::as_writable_bytes(std::span(&id, 1)));
        return {id.high, id.low, offset};
    }
    file.read_record(offset, header.type, payload);
    refuse_if_unknown(header.type, (header.flags & RecordHeader::required) != 0);
    switch (header.type) {
        case RecordType::module: return {raw(decode_record<Module>(payload).id), 0, offset};
        case RecordType::resource: return {raw(decode_record<Resource>(payload).id), 0, offset};
        case RecordType::launch: {
            const auto launch = decode_record<Launch>(payload);
            return {launch.index, launch.frame, offset};
        }
        default: return {0, 0, offset};
    }
}

}  // namespace

ScanResult scan_records(const RecordFile& file) {
    ScanResult result;
    Bytes payload;
    std::uint64_t offset = file_header_bytes;
    bool ended = false;
    while (result.ending.empty() && offset != file.size()) {
        const auto header = file.header_at(offset);
        if (!header) {
            result.ending = text("it is cut short at byte {}", file.size());
            break;
        }
        try {
            const IndexEntry entry = entry_for(file, offset, *header, payload);
            if (is_indexed(header->type)) {
                result.tables[header->type].push_back(entry);
            }
        } catch (const NewerFormat&) {
            throw;
        } catch (const Error&) {
            result.ending = text("the record at byte {} is damaged", offset);
            result.damaged = true;
        }
        ended = header->type == RecordType::end;
        offset += header->record_bytes();
    }
    if (result.ending.empty() && !ended) {
        result.ending = "it ends without an index: the capture was killed, or is still running";
    }
    for (auto& [type, entries] : result.tables) {
        std::sort(entries.begin(), entries.end());
    }
    return result;
}

Index::Index(const RecordFile& file) : file_(file) {
    if (read_directory()) {
        return;
    }
    ScanResult scan = scan_records(file);
    unfinished_reason_ = scan.ending.empty() ? "its index is damaged" : scan.ending;
    for (auto& [type, entries] : scan.tables) {
        Table& table = tables_[type];
        table.count = entries.size();
        table.pages.push_back({{}, std::move(entries)});
    }
}

bool Index::read_directory() {
    if (file_.size() < file_header_bytes + end_record_bytes) {
        return false;
    }
    const std::uint64_t end_offset = file_.size() - end_record_bytes;
    Directory directory;
    try {
        const auto end = read_at<EndPayload>(file_.read_record(end_offset, RecordType::end), 0);
        if (end.own_offset != end_offset) {
            return false;
        }
        directory = decode_record<Directory>(file_.read_record(end.directory_offset, RecordType::directory));
    } catch (const NewerFormat&) {
        throw;
    } catch (const Error&) {
        return false;
    }
    for (const Directory::Table& stored : directory.tables) {
        refuse_if_unknown(stored.type, stored.required);
        Table& table = tables_[stored.type];
        table.count += stored.entries;
        for (const Directory::Page& page : stored.pages) {
            // Pages that lie in order cannot be listed twice to make a small file look endless.
            if (!table.pages.empty() && (page.offset <= table.pages.back().place.offset ||
                                         page.first_major < table.pages.back().place.first_major)) {
                tables_.clear();
                return false;
            }
            table.pages.push_back({page, {}});
        }
    }
    return true;
}

std::vector<RecordType> Index::types() const {
    std::vector<RecordType> types;
    types.reserve(tables_.size());
    for (const auto& [type, table] : tables_) {
        types.push_back(type);
    }
    return types;
}

std::uint64_t Index::count(RecordType type) const {
    const auto table = tables_.find(type);
    return table == tables_.end() ? 0 : table->second.count;
}

const std::vector<IndexEntry>& Index::entries_of(const Page& page) const {
    const std::lock_guard lock(mutex_);
    if (page.entries.empty()) {
        Bytes payload;
        try {
            payload = file_.read_record(page.place.offset, RecordType::index_page);
        } catch (const Error& error) {
            fail("{}; it is part of the index, which is rebuilt if you cut the file's last byte off", error.what());
        }
        std::vector<IndexEntry> entries(payload.size() / sizeof(IndexEntry));
        std::copy_n(payload.begin(), entries.size() * sizeof(IndexEntry), reinterpret_cast<std::byte*>(entries.data()));
        if (entries.empty() || payload.size() % sizeof(IndexEntry) != 0 ||
            entries.front().major != page.place.first_major || !std::is_sorted(entries.begin(), entries.end())) {
            fail("the index page at byte {} is malformed", page.place.offset);
        }
        page.entries = std::move(entries);
    }
    return page.entries;
}

std::vector<IndexEntry> Index::find(RecordType type, std::uint64_t first_major, std::uint64_t last_major) const {
    std::vector<IndexEntry> found;
    const auto table = tables_.find(type);
    if (table == tables_.end()) {
        return found;
    }
    const std::vector<Page>& pages = table->second.pages;
    auto page = std::partition_point(pages.begin(), pages.end(), [first_major](const Page& candidate) {
        return candidate.place.first_major < first_major;
    });
    page -= page == pages.begin() ? 0 : 1;
    for (; page != pages.end() && page->place.first_major <= last_major; ++page) {
        const std::vector<IndexEntry>& entries = entries_of(*page);
        auto entry = std::lower_bound(entries.begin(), entries.end(), IndexEntry{first_major});
        for (; entry != entries.end() && entry->major <= last_major; ++entry) {
            found.push_back(*entry);
        }
    }
    return found;
}

}  // namespace d4r::archive
