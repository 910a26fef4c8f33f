// Snapshots share their lists of chunks, and the chunks themselves.
#include "replay/snapshot.h"

namespace d4r::replay {

Chunk Chunk::holding(ChunkId id, ByteView bytes) {
    return {id, nullptr, is_constant(id) ? nullptr : std::make_shared<const Bytes>(copy_of(bytes))};
}

void Chunk::read(MutableByteView into) const {
    if (archive != nullptr) {
        archive->read_chunk(id, into);
    } else if (bytes) {
        std::memcpy(into.data(), slice(ByteView(*bytes), 0, into.size()).data(), into.size());
    } else {
        fill_constant(id, into);
    }
}

Snapshot::Snapshot(std::uint64_t size, std::vector<Chunk> chunks)
    : size_(size), chunks_(std::make_shared<const std::vector<Chunk>>(std::move(chunks))) {}

Snapshot Snapshot::zeros(std::uint64_t size) {
    return {size, std::vector<Chunk>(chunk_count(size))};
}

ByteView Snapshot::view(std::uint64_t index, ChunkBuffer& buffer) const {
    const Chunk& chunk = (*this)[index];
    if (chunk.bytes) {
        return *chunk.bytes;
    }
    const MutableByteView bytes = MutableByteView(buffer).first(chunk_size(size_, index));
    chunk.read(bytes);
    return bytes;
}

bool operator==(const Snapshot& left, const Snapshot& right) {
    if (left.size_ != right.size_) {
        return false;
    }
    return left.size_ == 0 || left.chunks_ == right.chunks_ ||
           std::equal(left.chunks_->begin(), left.chunks_->end(), right.chunks_->begin(),
                      [](const Chunk& one, const Chunk& other) { return one.id == other.id; });
}

Snapshot RecordedStates::of(const Content& content) {
    constexpr std::size_t tidying_interval = 1024;
    if (known_.size() % tidying_interval == 0) {
        std::erase_if(known_, [](const auto& entry) { return entry.second.expired(); });
    }
    auto& known = known_[{content.root.low, content.root.high, content.size}];
    Snapshot snapshot;
    snapshot.size_ = content.size;
    snapshot.chunks_ = known.lock();
    if (!snapshot.chunks_) {
        std::vector<Chunk> chunks;
        for (const ChunkId id : archive_.chunks_of(content)) {
            chunks.push_back({id, &archive_});
        }
        snapshot = {content.size, std::move(chunks)};
        known = snapshot.chunks_;
    }
    return snapshot;
}

MutableByteView SnapshotEditor::chunk(std::uint64_t index) {
    auto found = expanded_.find(index);
    if (found == expanded_.end()) {
        Bytes bytes(chunk_size(start_.size(), index));
        start_[index].read(bytes);
        found = expanded_.emplace(index, std::move(bytes)).first;
    }
    return found->second;
}

// Calls visit(the part of a chunk, how far it is into the range).
template <typename Visit>
void SnapshotEditor::for_each_part(std::uint64_t offset, std::uint64_t size, const Visit& visit) {
    if (!fits_within(offset, size, start_.size())) {
        fail("{} bytes at offset {} run past the end of a resource of {} bytes", size, offset, start_.size());
    }
    for (std::uint64_t done = 0; done < size;) {
        const MutableByteView rest = chunk((offset + done) / chunk_bytes).subspan((offset + done) % chunk_bytes);
        const MutableByteView part = rest.first(std::min<std::uint64_t>(rest.size(), size - done));
        visit(part, done);
        done += part.size();
    }
}

void SnapshotEditor::read(std::uint64_t offset, MutableByteView bytes) {
    for_each_part(offset, bytes.size(),
                  [&](ByteView part, std::uint64_t done) { std::memcpy(&bytes[done], part.data(), part.size()); });
}

void SnapshotEditor::write(std::uint64_t offset, ByteView bytes) {
    for_each_part(offset, bytes.size(), [&](MutableByteView part, std::uint64_t done) {
        std::memcpy(part.data(), &bytes[done], part.size());
    });
}

void SnapshotEditor::copy_from(SnapshotEditor& source, std::uint64_t source_offset, std::uint64_t offset,
                               std::uint64_t size) {
    for_each_part(offset, size,
                  [&](MutableByteView part, std::uint64_t done) { source.read(source_offset + done, part); });
}

Snapshot SnapshotEditor::finish() const {
    if (expanded_.empty()) {
        return start_;
    }
    std::vector<Chunk> chunks;
    for (std::uint64_t index = 0; index < start_.count(); ++index) {
        chunks.push_back(start_[index]);
    }
    for (const auto& [index, bytes] : expanded_) {
        if (const ChunkId id = chunk_id_of(bytes); id != chunks[index].id) {
            chunks[index] = Chunk::holding(id, bytes);
        }
    }
    return {start_.size(), std::move(chunks)};
}

}  // namespace d4r::replay
