// Appends records in one sequence, so that a file cut anywhere holds everything that its launches refer to.
#include "formats/archive/writer.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <optional>
#include <utility>

#include "formats/archive/codec.h"
#include "formats/archive/index_builder.h"
#include "formats/archive/output_queue.h"
#include "formats/archive/recent_ids.h"
#include "formats/presented.h"
#include "formats/stage_dump.h"

namespace d4r {

using archive::RecordType;

struct ArchiveWriter::State {
    static constexpr std::size_t page_entries = 1024;
    // A tree's node does not wait behind the chunks of later launches.
    static constexpr std::size_t unqueued_bytes = 2 * archive::tree_fan_out * sizeof(ChunkId);

    explicit State(const std::filesystem::path& path)
        : folder(std::filesystem::absolute(path).parent_path()), output(path) {}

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

        Bytes& records = (*codec)->records();
        if (records.size() > unqueued_bytes) {
            output.wait_for_room();
        }
        const std::lock_guard file_lock(file_mutex);
        std::size_t offset = 0;
        for (const auto& [id, record_bytes] : packed) {
            if (has_chunk(id)) {
                const auto first = records.begin() + static_cast<std::ptrdiff_t>(offset);
                records.erase(first, first + static_cast<std::ptrdiff_t>(record_bytes));
            } else {
                table(RecordType::chunk).add({id.high, id.low, size + offset});
                offset += record_bytes;
            }
        }
        output.take(records);
        size += offset;
        const std::lock_guard lock(chunks_mutex);
        for (const auto& [id, record_bytes] : packed) {
            chunks.insert(id);
        }
    }

    void write(RecordType type, const Bytes& payload, std::uint64_t major = 0, std::uint64_t minor = 0) {
        const archive::RecordHeader header = archive::header_for(type, payload);
        std::unique_lock lock(file_mutex);
        append(header, payload, major, minor);
        const std::uint64_t end = size;
        lock.unlock();
        if (type == RecordType::launch || type == RecordType::gap || type == RecordType::provenance) {
            output.flush(end);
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
        output.append(bytes);
        size += bytes.size();
    }

    archive::IndexBuilder& table(RecordType type) { return tables.try_emplace(type, folder).first->second; }

    std::uint64_t append(RecordType type, ByteView payload) {
        return append(archive::header_for(type, payload), payload);
    }

    const std::filesystem::path folder;
    archive::CodecPool codecs;
    archive::OutputQueue output;

    // Held while a record takes its place in the output.
    std::mutex file_mutex;
    std::uint64_t size = 0;  // with what has not been written yet
    std::map<RecordType, archive::IndexBuilder> tables;

    // Apart from file_mutex, so that known chunks never wait for the disk.
    std::mutex chunks_mutex;
    archive::RecentIds chunks;
};

ArchiveWriter::ArchiveWriter(const std::filesystem::path& path) : state_(std::make_unique<State>(path)) {
    state_->append_bytes(archive::file_header());
    state_->output.flush(state_->size);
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
    if (chunks.size() > 1) {
        state_->output.start_thread();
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

void ArchiveWriter::write(const PresentedImage& image) {
    state_->write(RecordType::presented_image, archive::encode_record(image));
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
    state_->output.flush(state_->size);
}

std::uint64_t ArchiveWriter::bytes_written() const {
    return state_->output.bytes_written();
}

std::chrono::nanoseconds ArchiveWriter::time_writing() const {
    return state_->output.time_writing();
}

}  // namespace d4r
