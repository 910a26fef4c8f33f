// Applies transfers to drifted states, and merges those with the next recorded ones, byte by byte.
#include "replay/chain.h"

#include <utility>

namespace d4r::replay {
namespace {

using compare::ResetCause;

// Calls visit(offset in the destination, offset in the source) for each row.
template <typename Visit>
void for_each_row(const Transfer& transfer, std::uint64_t destination_size, const Visit& visit) {
    if (transfer.row_bytes == 0 || transfer.rows == 0) {
        return;
    }
    if (transfer.slices > destination_size / transfer.row_bytes / transfer.rows) {
        fail("a transfer is larger than its destination, resource {}", raw(transfer.destination.resource));
    }
    for (std::uint64_t slice = 0; slice < transfer.slices; ++slice) {
        for (std::uint64_t row = 0; row < transfer.rows; ++row) {
            const auto place = [&](const TransferEnd& end) {
                return end.offset + slice * end.slice_pitch + row * end.row_pitch;
            };
            visit(place(transfer.destination), place(transfer.source));
        }
    }
}

// Joins the written bytes of one resource into ranges, and reports those that cost it some drift.
class ResetFinder {
public:
    ResetFinder(ResourceId resource, ResetCause cause, std::vector<compare::Reset>& resets)
        : resource_(resource), cause_(cause), resets_(resets) {}

    // In ascending order.
    void add(std::uint64_t offset, std::uint64_t size, bool had_drifted) {
        if (offset != range_.end() || range_.size == 0) {
            finish();
            range_.offset = offset;
        }
        range_.size += size;
        has_drift_ = has_drift_ || had_drifted;
    }

    void finish() {
        // A write that changes only some bytes of each value would otherwise give millions.
        constexpr std::size_t most_ranges = 256;
        if (has_drift_ && count_ == most_ranges) {
            compare::ByteRange& last = resets_.back().range;
            last.size = std::max(last.end(), range_.end()) - last.offset;
        } else if (has_drift_) {
            resets_.push_back({resource_, range_, cause_});
            ++count_;
        }
        range_.size = 0;
        has_drift_ = false;
    }

private:
    ResourceId resource_;
    ResetCause cause_;
    std::vector<compare::Reset>& resets_;
    compare::ByteRange range_{0, 0};
    bool has_drift_ = false;
    std::size_t count_ = 0;
};

const ResourceUse* use_in(const Launch& launch, ResourceId resource) {
    const auto found = std::find_if(launch.resources.begin(), launch.resources.end(),
                                    [resource](const ResourceUse& use) { return use.resource == resource; });
    return found == launch.resources.end() ? nullptr : &*found;
}

}  // namespace

std::vector<const Events::ByOffset::value_type*> Events::between(std::uint64_t first, std::uint64_t last) {
    if (!events_) {
        ByOffset events;
        for (auto& [offset, transfer] : archive_.transfers()) {
            events.emplace(offset, Event{.transfer = std::move(transfer)});
        }
        for (const auto& [offset, resource] : archive_.releases()) {
            events.emplace(offset, Event{.released = resource});
        }
        for (const LaunchEntry& entry : archive_.launches()) {
            events.emplace(entry.offset, Event{.launch = entry});
        }
        events_ = std::move(events);
    }
    std::vector<const ByOffset::value_type*> found;
    for (auto event = events_->upper_bound(first); event != events_->end() && event->first < last; ++event) {
        found.push_back(&*event);
    }
    return found;
}

Snapshots Chain::enter(const Excerpt& excerpt) {
    try {
        catch_up(excerpt.entries.front());
        apply_transfers_within(excerpt, Moment::before);
    } catch (const Error&) {
        while (!drifts_.empty()) {
            drop(drifts_.begin()->first);
        }
        throw;
    }
    Snapshots before;
    for (const auto& [resource, use] : excerpt.resources) {
        const Snapshot recorded = states_->of(use.before);
        const auto drift = drifts_.find(resource.id);
        if (drift != drifts_.end() && drift->second.is_in_doubt && drift->second.recorded != recorded) {
            drop(resource.id);
        } else if (drift != drifts_.end()) {
            keep(resource.id, {recorded, merge(resource, drift->second, recorded)});
        }
        before.emplace(resource.id, has_drifted(resource.id) ? drifts_.at(resource.id).replayed : recorded);
    }
    return before;
}

void Chain::leave(const Excerpt& excerpt, const Snapshots& after) {
    for (const auto& [resource, use] : excerpt.resources) {
        keep(resource.id, {states_->of(use.after), after.at(resource.id)});
    }
    offset_ = std::max(offset_, excerpt.entries.back().offset);
    last_index_ = excerpt.entries.back().index;
    apply_transfers_within(excerpt, Moment::after);
}

std::vector<compare::Reset> Chain::take_resets() {
    return std::exchange(resets_, {});
}

void Chain::catch_up(const LaunchEntry& next) {
    const std::uint64_t start = std::exchange(offset_, std::max(offset_, next.offset - 1));
    if (drifts_.empty()) {
        return;
    }
    for (auto& [resource, drift] : drifts_) {
        drift.is_in_doubt = drift.is_in_doubt || next.index != last_index_ + 1;
    }
    for (const auto* entry : events_->between(start, next.offset)) {
        const Events::Event& event = entry->second;
        if (event.transfer) {
            apply(*event.transfer);
        } else if (!event.launch) {
            drifts_.erase(event.released);
        } else if (!drifts_.empty()) {
            for (const ResourceUse& use : states_->archive().launch(*event.launch).resources) {
                if (use.before != use.after) {
                    drop(use.resource);
                }
            }
        }
    }
}

// A plan that replaces a run does not stop for the transfers in it. One is applied before the plan if only later
// launches reach its destination, and after the plan if none of those does. The rest are the plan's own business.
void Chain::apply_transfers_within(const Excerpt& excerpt, Moment moment) {
    if (excerpt.entries.size() == 1 || drifts_.empty()) {
        return;
    }
    for (const auto* entry : events_->between(excerpt.entries.front().offset, excerpt.entries.back().offset)) {
        if (!entry->second.transfer) {
            continue;
        }
        Transfer transfer = *entry->second.transfer;
        bool reached_earlier = false;
        bool reached_later = false;
        for (std::size_t index = 0; index < excerpt.launches.size(); ++index) {
            const bool is_earlier = excerpt.entries[index].offset < entry->first;
            const Launch& launch = excerpt.launches[index];
            (is_earlier ? reached_earlier : reached_later) |= use_in(launch, transfer.destination.resource) != nullptr;
            // Then the bytes that were copied never exist in the replay.
            const ResourceUse* source = use_in(launch, transfer.source.resource);
            if (source != nullptr && source->before != source->after && is_earlier == (moment == Moment::before)) {
                transfer.kind = TransferKind::upload;
            }
        }
        if (moment == Moment::before ? reached_later && !reached_earlier : !reached_later) {
            apply(transfer);
        }
    }
}

void Chain::apply(const Transfer& transfer) {
    const auto source = drifts_.find(transfer.source.resource);
    const auto destination = drifts_.find(transfer.destination.resource);
    if (transfer.kind == TransferKind::copy && source != drifts_.end()) {
        copy(transfer, source->second);
    } else if (destination != drifts_.end()) {
        overwrite(transfer, destination->second);
    }
}

void Chain::copy(const Transfer& transfer, const Drift& source) {
    const ResourceId destination = transfer.destination.resource;
    const std::uint64_t size = states_->archive().resource(destination).size;
    // Where nothing has drifted, any two equal states will do: the next recorded state replaces them.
    Drift drift =
        has_drifted(destination) ? drifts_.at(destination) : Drift{Snapshot::zeros(size), Snapshot::zeros(size)};
    drift.is_in_doubt = drift.is_in_doubt || source.is_in_doubt;
    bool is_whole = source.recorded.size() == size;
    std::uint64_t copied = 0;
    for_each_row(transfer, size, [&](std::uint64_t to, std::uint64_t from) {
        is_whole = is_whole && to == copied && from == copied;
        copied += transfer.row_bytes;
    });
    if (is_whole && copied == size) {
        keep(destination, source);
        return;
    }
    for (Snapshot Drift::*side : {&Drift::recorded, &Drift::replayed}) {
        SnapshotEditor reader(source.*side);
        SnapshotEditor writer(drift.*side);
        for_each_row(transfer, size, [&](std::uint64_t to, std::uint64_t from) {
            writer.copy_from(reader, from, to, transfer.row_bytes);
        });
        drift.*side = writer.finish();
    }
    keep(destination, std::move(drift));
}

// An upload, a clear, or a copy of bytes that have not drifted: afterwards both sides hold the same.
void Chain::overwrite(const Transfer& transfer, const Drift& drift) {
    const ResourceId destination = transfer.destination.resource;
    const bool clears = transfer.kind == TransferKind::clear && !transfer.pattern.empty();
    SnapshotEditor recorded(drift.recorded);
    SnapshotEditor replayed(drift.replayed);
    ResetFinder resets(destination, ResetCause::upload, resets_);
    Bytes row;
    Bytes drifted_row;
    for_each_row(transfer, drift.recorded.size(), [&](std::uint64_t offset, std::uint64_t /*source*/) {
        row.resize(transfer.row_bytes);
        if (clears) {
            for (std::size_t at = 0; at < row.size(); ++at) {
                row[at] = transfer.pattern[at % transfer.pattern.size()];
            }
            recorded.write(offset, row);
        } else {
            recorded.read(offset, row);
        }
        if (transfer.kind == TransferKind::upload) {
            drifted_row.resize(row.size());
            replayed.read(offset, drifted_row);
            resets.add(offset, row.size(), characters_of(row) != characters_of(drifted_row));
        }
        replayed.write(offset, row);
    });
    resets.finish();
    keep(destination, {recorded.finish(), replayed.finish(), drift.is_in_doubt});
}

void Chain::drop(ResourceId resource) {
    if (const auto drift = drifts_.find(resource); drift != drifts_.end()) {
        resets_.push_back({resource, {0, drift->second.recorded.size()}, ResetCause::not_replayed});
        drifts_.erase(drift);
    }
}

Snapshot Chain::merge(const Resource& resource, const Drift& drift, const Snapshot& recorded) {
    if (drift.recorded == recorded) {
        return drift.replayed;
    }
    // Nothing writes part of a texel.
    const std::size_t unit = resource.kind == ResourceKind::array ? resource.shape.texel.texel_bytes() : 1;
    ResetFinder resets(resource.id, ResetCause::outside, resets_);
    std::vector<Chunk> chunks;
    const auto buffers = std::make_unique<std::array<ChunkBuffer, 3>>();
    for (std::uint64_t index = 0; index < recorded.count(); ++index) {
        const bool is_unwritten = drift.recorded[index].id == recorded[index].id;
        if (is_unwritten || drift.recorded[index].id == drift.replayed[index].id) {
            chunks.push_back(is_unwritten ? drift.replayed[index] : recorded[index]);
            continue;
        }
        const ByteView old = drift.recorded.view(index, (*buffers)[0]);
        const ByteView now = recorded.view(index, (*buffers)[1]);
        const MutableByteView merged = MutableByteView((*buffers)[2]).first(now.size());
        drift.replayed[index].read(merged);
        for (std::size_t at = 0; at < now.size(); at += unit) {
            if (std::memcmp(&old[at], &now[at], unit) != 0) {
                resets.add(index * chunk_bytes + at, unit, std::memcmp(&old[at], &merged[at], unit) != 0);
                std::memcpy(&merged[at], &now[at], unit);
            }
        }
        const ChunkId id = chunk_id_of(merged);
        chunks.push_back(id == recorded[index].id ? recorded[index] : Chunk::holding(id, merged));
    }
    resets.finish();
    return {recorded.size(), std::move(chunks)};
}

void Chain::keep(ResourceId resource, Drift drift) {
    if (drift.recorded == drift.replayed) {
        drifts_.erase(resource);
    } else {
        drifts_.insert_or_assign(resource, std::move(drift));
    }
}

}  // namespace d4r::replay
