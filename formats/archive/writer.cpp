// Appends records in one sequence, so that a file cut anywhere holds everything that its launches refer to.
#include "formats/archive/writer.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <unordered_set>

#include "formats/archive/codec.h"
#include "formats/archive/index.h"
#include "formats/archive/output_file.h"
#include "formats/stage_dump.h"

namespace d4r {

using archive::RecordType;

struct ArchiveWriter::State {
    // Small records wait for company; anything larger goes out by itself, without a copy.
    static constexpr std::size_t buffer_bytes = 16 << 10;
    static constexpr std::size_t page_entries = 1024;

    explicit State(const std::filesystem::path& name) try : path(name), file(name) {
    } catch (const Error& error) {
        fail("cannot write {}: {}", name.string(), error.what());
    }

    bool has_chunk(ChunkId id) {
        const std::lock_guard lock(chunks_mutex);
        return chunks.contains(id);
    }

    // A chunk becomes known only once it has its place in the file, so no launch can get ahead of it. Two threads that
    // bring the same new chunk both compress it, and the first one wins.
    void store(ChunkId id, ByteView bytes, std::uint32_t element_bytes) {
        if (is_constant(id) || has_chunk(id)) {
            return;
        }
        const archive::CodecPool::Loan codec(codecs);
        const ByteView payload = codec->pack(id, bytes, element_bytes);
        const archive::RecordHeader header = archive::header_for(RecordType::chunk, payload);
        const std::lock_guard file_lock(file_mutex);
        if (!has_chunk(id)) {
            append(header, payload, id.high, id.low);
            const std::lock_guard lock(chunks_mutex);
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
        check_sound();
        const std::uint64_t offset = size;
        const ByteView header_bytes = archive::view_of(header);
        buffer.insert(buffer.end(), header_bytes.begin(), header_bytes.end());
        if (buffer.size() + payload.size() <= buffer_bytes) {
            buffer.insert(buffer.end(), payload.begin(), payload.end());
        } else {
            flush(payload);
        }
        size += header.record_bytes();
        if (archive::is_indexed(header.type)) {
            tables[header.type].push_back({major, minor, offset});
        }
        return offset;
    }

    std::uint64_t append(RecordType type, ByteView payload) {
        return append(archive::header_for(type, payload), payload);
    }

    void flush(ByteView more = {}) {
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
        check_sound();
        buffer.clear();
    }

    void check_sound() const {
        if (!failure.empty()) {
            fail("cannot write {}: {}", path, failure);
        }
    }

    const std::string path;
    archive::CodecPool codecs;
    std::atomic<std::uint64_t> written = 0;

    std::mutex file_mutex;
    archive::OutputFile file;
    Bytes buffer = archive::file_header();
    std::uint64_t size = archive::file_header_bytes;  // with the buffer
    archive::IndexTables tables;
    std::string failure;

    // Apart from file_mutex, so that known chunks never wait for the disk.
    std::mutex chunks_mutex;
    std::unordered_set<ChunkId, ChunkIdHash> chunks;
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
    if (chunk.size() > chunk_bytes) {
        fail("a chunk cannot hold {} bytes", chunk.size());
    }
    const ChunkId id = chunk_id_of(chunk);
    state_->store(id, chunk, element_bytes);
    return id;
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
            parents.push_back(uniform && is_constant(children[0]) ? children[0] : digest_of(std::as_bytes(children)));
            state_->store(parents.back(), std::as_bytes(children), 1);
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
        std::sort(entries.begin(), entries.end());
        archive::Directory::Table table{type, false, entries.size()};
        for (std::size_t first = 0; first < entries.size(); first += State::page_entries) {
            const auto page = std::span(entries).subspan(first, std::min(State::page_entries, entries.size() - first));
            table.pages.push_back({state_->append(RecordType::index_page, std::as_bytes(page)), page[0].major});
        }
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

}  // namespace d4r
