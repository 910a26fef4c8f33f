// Moves and compares chunks on all processors.
#include "replay/resident.h"

#include <mutex>

namespace d4r::replay {
namespace {

constexpr ChunkId unknown_chunk{UINT64_MAX, UINT64_MAX};

using ChunkBuffer = std::array<std::byte, chunk_bytes>;

}  // namespace

Resident::Resident(const Workbench& bench, const Resource& resource, std::span<const std::uint64_t> address_offsets)
    : bench_(bench),
      resource_(resource),
      address_(bench.backend.create_resource(resource)),
      loader_words_(bench.backend, resource, address_offsets),
      held_(chunk_count(resource.size), resource.kind == ResourceKind::module_global ? unknown_chunk : zero_chunk_id) {}

void Resident::restore(const Content& state, std::span<const Placement> placements) {
    restored_ = held_content_ == state ? held_ : bench_.archive.chunks_of(state);
    restored_content_ = state;
    std::vector<std::uint64_t> stale;
    for (std::uint64_t index = 0; index < restored_.size(); ++index) {
        if (held_[index] != restored_[index] || loader_words_.any_in(index)) {
            stale.push_back(index);
            held_[index] = unknown_chunk;
        }
    }
    held_content_.reset();
    if (!stale.empty()) {
        bench_.backend.upload(resource_.id, stale, [&](std::span<const ChunkSlot> slots) {
            bench_.workers.for_each(slots.size(), [&](std::uint64_t item) {
                const ChunkSlot& slot = slots[item];
                bench_.archive.read_chunk(restored_.at(slot.index), slot.bytes);
                if (loader_words_.any_in(slot.index)) {
                    loader_words_.to_device(slot.index, slot.bytes, placements);
                }
            });
        });
    }
    held_ = restored_;
    held_content_ = state;
}

compare::Difference Resident::compare_chunk(std::uint64_t index, ChunkId expected, ByteView actual) const {
    const std::uint64_t size = chunk_size(resource_.size, index);
    const auto expand = [&](ChunkId id, ChunkBuffer& buffer) {
        bench_.archive.read_chunk(id, std::span(buffer).first(size));
        return ByteView(buffer).first(size);
    };
    ChunkBuffer before_buffer;
    ChunkBuffer expected_buffer;
    const ByteView before = expand(restored_[index], before_buffer);
    const ByteView wanted = expected == restored_[index] ? before : expand(expected, expected_buffer);
    if (actual.empty()) {
        actual = held_[index] == expected ? wanted : before;
    }
    const auto texel = resource_.kind == ResourceKind::array ? std::optional(resource_.shape.texel) : std::nullopt;
    return compare::compare_bytes(index * chunk_bytes, before, wanted, actual, texel);
}

std::optional<compare::Difference> Resident::compare_with(const Content& expected) {
    const std::vector<ChunkId> wanted = expected == restored_content_ ? restored_ : bench_.archive.chunks_of(expected);
    held_content_.reset();
    // Added up in the order of the chunks, so that the rounding of the errors does not depend on the threads.
    std::map<std::uint64_t, compare::Difference> parts;
    std::mutex parts_mutex;
    const auto add_part = [&](std::uint64_t index, ByteView actual) {
        const compare::Difference part = compare_chunk(index, wanted[index], actual);
        const std::lock_guard lock(parts_mutex);
        parts.emplace(index, part);
    };

    bench_.backend.download_changes(resource_.id, [&](std::span<const ChunkView> chunks) {
        bench_.workers.for_each(chunks.size(), [&](std::uint64_t item) {
            auto [index, actual] = chunks[item];
            if (index >= held_.size() || actual.size() != chunk_size(resource_.size, index)) {
                fail("the back end returned {} bytes as chunk {} of resource {}", actual.size(), index,
                     raw(resource_.id));
            }
            Bytes translated;
            if (loader_words_.any_in(index)) {
                translated = copy_of(actual);
                loader_words_.from_device(index, translated);
                actual = translated;
            }
            held_[index] = chunk_id_of(actual);
            if (held_[index] != wanted[index]) {
                add_part(index, actual);
            }
        });
    });
    if (held_ == wanted) {
        held_content_ = expected;
        return std::nullopt;
    }

    // The rest of what the reference wrote: the replay has either matched it, or left it as it was.
    std::vector<std::uint64_t> written;
    for (std::uint64_t index = 0; index < wanted.size(); ++index) {
        if (wanted[index] != restored_[index] && !parts.contains(index)) {
            written.push_back(index);
        }
    }
    bench_.workers.for_each(written.size(), [&](std::uint64_t item) { add_part(written[item], {}); });
    compare::Difference difference;
    for (const auto& [index, part] : parts) {
        difference += part;
    }
    // Another writer may have stored constant bytes under their digest, so unequal ids alone prove nothing.
    return difference.differing_bytes == 0 ? std::nullopt : std::optional(difference);
}

void Resident::forget_contents() {
    std::fill(held_.begin(), held_.end(), unknown_chunk);
    held_content_.reset();
}

}  // namespace d4r::replay
