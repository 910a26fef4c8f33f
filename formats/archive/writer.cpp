// Appends records in one sequence, so that a file cut anywhere holds everything that its launches refer to.
#include "formats/archive/writer.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>
#include <optional>
#include <utility>

#include "formats/archive/codec.h"
#include "formats/archive/index_builder.h"
#include "formats/archive/output_file.h"
#include "formats/archive/recent_ids.h"
#include "formats/stage_dump.h"

namespace d4r {

using archive::RecordType;

struct ArchiveWriter::State {
    // Small records wait for company; anything larger goes out by itself, without a copy.
    static constexpr std::size_t buffer_bytes = 16 << 10;
    static constexpr std::size_t page_entries = 1024;

    explicit State(const std::filesystem::path& name) try
        : path(name), folder(std::filesystem::absolute(name).parent_path()), file(name) {
    } catch (const Error& error) {
        fail("cannot write {}: {}", name.string(), error.what());
    }

    bool has_chunk(ChunkId id) {
        const std::lock_guard lock(chunks_mutex);
        return chunks.contains(id);
    }

    // A chunk becomes known only once it has its place in the file, so no launch can get ahead of it. Two threads that
    // bring the same new chunk both compress it, and the first one wins.
    void store(std::span<const ChunkId> ids, std::span<const ByteView> plain, std::uint32_t element_bytes) {
        std::optional<archive::CodecPool::Loan> codec;
        archive::RunOfChunks run;
        std::vector<std::pair<ChunkId, std::size_t>> packed;  // with the size of its record
        for (std::size_t item = 0; item < ids.size(); ++item) {
            const ChunkId id = ids[item];
            if (is_constant(id) || std::find(ids.begin(), ids.begin() + item, id) != ids.begin() + item ||
                has_chunk(id)) {
                continue;
            }
            if (!codec) {
                codec.emplace(codecs)->records().clear();
            }
            const ByteView payload = (*codec)->pack(id, plain[item], element_bytes, ids.size() > 1 ? &run : nullptr);
            const archive::RecordHeader header = archive::header_for(RecordType::chunk, payload);
            Bytes& records = (*codec)->records();
            for (const ByteView part : {archive::view_of(header), payload}) {
                records.insert(records.end(), part.begin(), part.end());
            }
            packed.emplace_back(id, header.record_bytes());
        }
        if (!codec) {
            return;
        }

        const std::lock_guard file_lock(file_mutex);
        ByteView rest = (*codec)->records();
        std::size_t new_bytes = 0;  // at the start of `rest`
        for (const auto& [id, record_bytes] : packed) {
            if (has_chunk(id)) {
                append_bytes(rest.first(new_bytes));
                rest = rest.subspan(std::exchange(new_bytes, 0) + record_bytes);
            } else {
                table(RecordType::chunk).add({id.high, id.low, size + new_bytes});
                new_bytes += record_bytes;
            }
        }
        append_bytes(rest.first(new_bytes));
        const std::lock_guard lock(chunks_mutex);
        for (const auto& [id, record_bytes] : packed) {
            chunks.insert(id);
        }
    }

    void write(RecordType type, const Bytes& payload, std::uint64_t major = 0, std::uint64_t minor = 0) {
        const archive::RecordHeader header = archive::header_for(type, payload);
        const std::lock_guard lock(file_mutex);
        append(header, payload, major, minor);
        if (type == RecordType::launch || type == RecordType::gap || type == RecordType::provenance) {
            flush();
        }
    }

    // The functions below need file_mutex.

    std::uint64_t append(const archive::RecordHeader& header, ByteView payload, std::uint64_t major = 0,
                         std::uint64_t minor = 0) {
        const std::uint64_t offset = size;
        append_bytes(archive::view_of(header));
        append_bytes(payload);
        if (archive::is_indexed(header.type)) {
            table(header.type).add({major, minor, offset});
        }
        return offset;
    }

    void append_bytes(ByteView bytes) {
        check_sound();
        if (buffer.size() + bytes.size() <= buffer_bytes) {
            buffer.insert(buffer.end(), bytes.begin(), bytes.end());
        } else {
            flush(bytes);
        }
        size += bytes.size();
    }

    archive::IndexBuilder& table(RecordType type) { return tables.try_emplace(type, folder).first->second; }

    std::uint64_t append(RecordType type, ByteView payload) {
        return append(archive::header_for(type, payload), payload);
    }

    void flush(ByteView more = {}) {
        const auto began = std::chrono::steady_clock::now();
        ByteView waiting = buffer;
        try {
            while (!waiting.empty() || !more.empty()) {
                const std::size_t count = file.append(waiting, more);
                const std::size_t from_buffer = std::min(count, waiting.size());
                waiting = waiting.subspan(from_buffer);
                more = more.subspan(count - from_buffer);
                written += count;
            }
        } catch (const Error& error) {
            failure = error.what();
        }
        nanoseconds_writing += std::chrono::nanoseconds(std::chrono::steady_clock::now() - began).count();
        check_sound();
        buffer.clear();
    }

    void check_sound() const {
        if (!failure.empty()) {
            fail("cannot write {}: {}", path, failure);
        }
    }

    const std::string path;
    const std::filesystem::path folder;
    archive::CodecPool codecs;
    std::atomic<std::uint64_t> written = 0;
    std::atomic<std::int64_t> nanoseconds_writing = 0;

    std::mutex file_mutex;
    archive::OutputFile file;
    Bytes buffer = archive::file_header();
    std::uint64_t size = archive::file_header_bytes;  // with the buffer
    std::map<RecordType, archive::IndexBuilder> tables;
    std::string failure;

    // Apart from file_mutex, so that known chunks never wait for the disk.
    std::mutex chunks_mutex;
    archive::RecentIds chunks;
};

ArchiveWriter::ArchiveWriter(const std::filesystem::path& path) : state_(std::make_unique<State>(path)) {
    state_->flush();
}

ArchiveWriter::~ArchiveWriter() = default;

Content ArchiveWriter::store(ByteView bytes, std::uint32_t element_bytes) {
    std::vector<ChunkId> chunks(chunk_count(bytes.size()));
    for (std::uint64_t index = 0; index < chunks.size(); ++index) {
        chunks[index] = store_chunk(chunk_of(bytes, index), element_bytes);
    }
    return store_tree(chunks, bytes.size());
}

ChunkId ArchiveWriter::store_chunk(ByteView chunk, std::uint32_t element_bytes) {
    ChunkId id;
    store_chunks({&chunk, 1}, element_bytes, {&id, 1});
    return id;
}

void ArchiveWriter::store_chunks(std::span<const ByteView> chunks, std::uint32_t element_bytes,
                                 std::span<ChunkId> ids) {
    for (std::size_t item = 0; item < chunks.size(); ++item) {
        if (chunks[item].size() > chunk_bytes) {
            fail("a chunk cannot hold {} bytes", chunks[item].size());
        }
        ids[item] = chunk_id_of(chunks[item]);
    }
    state_->store(ids, chunks, element_bytes);
}

Content ArchiveWriter::store_tree(std::span<const ChunkId> chunks, std::uint64_t size) {
    if (chunks.size() != chunk_count(size) || size > archive::largest_content) {
        fail("{} bytes cannot be stored as {}", size, counted(chunks.size(), "chunk"));
    }
    std::vector<ChunkId> nodes;
    while (chunks.size() > 1) {
        std::vector<ChunkId> parents;
        for (std::size_t first = 0; first < chunks.size(); first += archive::tree_fan_out) {
            const auto children = chunks.subspan(first, std::min(archive::tree_fan_out, chunks.size() - first));
            const bool uniform = std::equal(children.begin() + 1, children.end(), children.begin());
            const ByteView node = std::as_bytes(children);
            parents.push_back(uniform && is_constant(children[0]) ? children[0] : digest_of(node));
            state_->store({&parents.back(), 1}, {&node, 1}, 1);
        }
        nodes = std::move(parents);
        chunks = nodes;
    }
    return {chunks.empty() ? zero_chunk_id : chunks[0], size};
}

void ArchiveWriter::write(const Provenance& provenance) {
    state_->write(RecordType::provenance, archive::encode_record(provenance));
}

void ArchiveWriter::write(const Module& module) {
    state_->write(RecordType::module, archive::encode_record(module), raw(module.id));
}

void ArchiveWriter::write(const Resource& resource) {
    state_->write(RecordType::resource, archive::encode_record(resource), raw(resource.id));
}

void ArchiveWriter::write_release(ResourceId resource) {
    state_->write(RecordType::release, archive::encode_record(archive::Release{resource}));
}

void ArchiveWriter::write(const Transfer& transfer) {
    state_->write(RecordType::transfer, archive::encode_record(transfer));
}

void ArchiveWriter::write(const Launch& launch) {
    state_->write(RecordType::launch, archive::encode_record(launch), launch.index, launch.frame);
}

void ArchiveWriter::write(const StageDump& dump) {
    const archive::StoredDump stored{dump.launch, store(encode_stage_dump(dump), 4)};
    state_->write(RecordType::stage_dump, archive::encode_record(stored));
}

void ArchiveWriter::write_gap(std::string_view reason) {
    state_->write(RecordType::gap, archive::encode_record(archive::Gap{std::string(reason)}));
}

void ArchiveWriter::finish() {
    const std::lock_guard lock(state_->file_mutex);
    archive::Directory directory;
    for (auto& [type, entries] : state_->tables) {
        archive::Directory::Table table{type, false, entries.count()};
        entries.for_each_page(State::page_entries, [&](std::span<const archive::IndexEntry> page) {
            table.pages.push_back({state_->append(RecordType::index_page, std::as_bytes(page)), page[0].major});
        });
        directory.tables.push_back(std::move(table));
    }
    archive::EndPayload end;
    end.directory_offset = state_->append(RecordType::directory, archive::encode_record(directory));
    end.own_offset = state_->size;
    state_->append(RecordType::end, archive::view_of(end));
    state_->flush();
}

std::uint64_t ArchiveWriter::bytes_written() const {
    return state_->written;
}

std::chrono::nanoseconds ArchiveWriter::time_writing() const {
    return std::chrono::nanoseconds(state_->nanoseconds_writing);
}

}  // namespace d4r
