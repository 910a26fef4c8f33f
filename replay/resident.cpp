// Moves and hashes chunks on all processors.
#include "replay/resident.h"

#include <mutex>
#include <utility>

namespace d4r::replay {

Resident::Resident(Backend& backend, WorkerPool& workers, const Resource& resource,
                   std::span<const std::uint64_t> address_offsets)
    : backend_(backend),
      workers_(workers),
      resource_(resource),
      address_(backend.create_resource(resource)),
      loader_words_(backend, resource, address_offsets) {
    if (resource.kind != ResourceKind::module_global) {
        held_ = Snapshot::zeros(resource.size);
    }
}

void Resident::put(const Snapshot& state, std::span<const Placement> placements) {
    const std::optional<Snapshot> held = std::exchange(held_, std::nullopt);
    std::vector<std::uint64_t> stale;
    if (held != state || resource_.kind == ResourceKind::module_global) {
        for (std::uint64_t index = 0; index < state.count(); ++index) {
            if (!held || (*held)[index].id != state[index].id || loader_words_.any_in(index)) {
                stale.push_back(index);
            }
        }
    }
    if (!stale.empty()) {
        backend_.upload(resource_.id, stale, [&](std::span<const ChunkSlot> slots) {
            workers_.for_each(slots.size(), [&](std::uint64_t item) {
                const ChunkSlot& slot = slots[item];
                state[slot.index].read(slot.bytes);
                if (loader_words_.any_in(slot.index)) {
                    loader_words_.to_device(slot.index, slot.bytes, placements);
                }
            });
        });
    }
    held_ = state;
}

Snapshot Resident::fetch(const Snapshot& likely) {
    const Snapshot before = std::exchange(held_, std::nullopt).value();
    std::vector<Chunk> chunks;
    std::once_flag copied;
    backend_.download_changes(resource_.id, [&](std::span<const ChunkView> views) {
        workers_.for_each(views.size(), [&](std::uint64_t item) {
            auto [index, actual] = views[item];
            if (index >= before.count() || actual.size() != chunk_size(resource_.size, index)) {
                fail("the back end returned {} bytes as chunk {} of resource {}", actual.size(), index,
                     raw(resource_.id));
            }
            Bytes translated;
            if (loader_words_.any_in(index)) {
                translated = copy_of(actual);
                loader_words_.from_device(index, translated);
                actual = translated;
            }
            if (const ChunkId id = chunk_id_of(actual); id != before[index].id) {
                std::call_once(copied, [&] { chunks.assign(&before[0], &before[0] + before.count()); });
                chunks[index] = id == likely[index].id ? likely[index] : Chunk::holding(id, actual);
            }
        });
    });
    const Snapshot after = chunks.empty() ? before : Snapshot(resource_.size, std::move(chunks));
    held_ = after == likely ? likely : after;
    return *held_;
}

}  // namespace d4r::replay
