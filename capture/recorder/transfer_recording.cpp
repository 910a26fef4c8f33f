// Turns the ends of a transfer into resources and offsets.
#include "capture/recorder/transfer_recording.h"

namespace d4r::capture {
namespace {

// Null if the place is not wholly inside one recordable resource, as with the program's ordinary memory.
ResourcePointer locate(const ResourceTable& resources, const Place& place, const TransferCall& call, TransferEnd& end) {
    ResourcePointer resource;
    if (place.array != nullptr) {
        const ArrayLevel found = resources.array(place.array);
        resource = found.resource;
        if (!resource || !resource->obstacle.empty()) {
            return nullptr;
        }
        const ImageShape& shape = resource->record.shape;
        const LevelExtent extent = shape.extent(found.level);
        end.row_pitch = std::uint64_t{extent.width} * shape.texel.texel_bytes();
        end.slice_pitch = end.row_pitch * extent.height;
        end.offset = shape.level_offset(found.level);
    } else {
        resource = resources.buffer_at(DeviceAddress{place.address});
        if (!resource) {
            return nullptr;
        }
        end.row_pitch = place.row_pitch != 0 ? place.row_pitch : call.row_bytes;
        end.slice_pitch = end.row_pitch * (place.slice_rows != 0 ? place.slice_rows : call.rows);
        end.offset = DeviceAddress{place.address} - resource->record.address;
    }
    end.resource = resource->record.id;
    end.offset += place.z * end.slice_pitch + place.y * end.row_pitch + place.x_bytes;
    const std::uint64_t span = (call.slices - 1) * end.slice_pitch + (call.rows - 1) * end.row_pitch + call.row_bytes;
    return fits_within(end.offset, span, resource->record.size) ? resource : nullptr;
}

std::optional<PendingTransfer> describe_transfer(const ResourceTable& resources, const TransferCall& call) {
    PendingTransfer pending{.transfer = {.row_bytes = call.row_bytes, .rows = call.rows, .slices = call.slices}};
    Transfer& transfer = pending.transfer;
    if (call.row_bytes != 0 && call.rows != 0 && call.slices != 0) {
        pending.destination = locate(resources, call.destination, call, transfer.destination);
    }
    if (!pending.destination) {
        return std::nullopt;
    }
    if (call.pattern_bytes != 0) {
        transfer.kind = TransferKind::clear;
        transfer.pattern = copy_of({reinterpret_cast<const std::byte*>(&call.pattern), call.pattern_bytes});
        return pending;
    }
    TransferEnd source;
    ResourcePointer source_resource = locate(resources, call.source, call, source);
    // The program fills its pinned memory with ordinary stores, so a copy out of it is an upload.
    if (source_resource && source_resource->record.kind != ResourceKind::host_memory) {
        transfer.kind = TransferKind::copy;
        transfer.source = source;
        pending.source = std::move(source_resource);
    }
    return pending;
}

// Holds an activity open while the work is queued, and journals the transfer, if it is one, once it has been.
CUresult run_as_activity(Session& session, StreamArgument stream_argument, const char* description,
                         const PendingTransfer* transfer, const std::function<CUresult()>& work) noexcept {
    std::optional<ActivityScope> scope;
    std::string failure;
    try {
        const GraphSafeScope graph_safe(session.driver);
        session.journal.wait_for_room();
        std::unique_lock lock(session.mutex);
        if (const std::optional<Stream> stream = session.resolve(stream_argument)) {
            scope.emplace(session.timeline, *stream, false, description);
            lock.unlock();
            if (transfer != nullptr) {
                session.timeline.set_resources(*scope->activity(), {transfer->transfer.destination.resource});
            }
            scope->start();
        }
    } catch (const std::exception& error) {
        failure = error.what();
    }
    const CUresult result = work();
    if (result != CUDA_SUCCESS) {
        return result;
    }
    if (!failure.empty()) {
        session.note_gap(text("{} could not be followed: {}", description, failure));
    } else if (scope && transfer != nullptr) {
        std::unique_lock lock(session.mutex);
        if (session.counter.position().launch != 0 && session.counter.is_in_selected_frame()) {
            session.add_to_journal(*transfer);
            lock.unlock();
            scope.reset();
            session.finish_if_ending();
        }
    }
    return result;
}

}  // namespace

CUresult record_transfer(Session& session, const TransferCall& call, bool null_is_per_thread,
                         const std::function<CUresult()>& work) noexcept {
    std::unique_lock lock(session.mutex);
    const std::optional<PendingTransfer> transfer = describe_transfer(session.resources, call);
    lock.unlock();
    if (!transfer) {
        return work();
    }
    const char* description = call.pattern_bytes != 0 ? "a clear" : "a copy";
    return run_as_activity(session, {call.stream, null_is_per_thread}, description, &*transfer, work);
}

CUresult keep_apart(Session& session, StreamArgument stream, const char* description,
                    const std::function<CUresult()>& work) noexcept {
    return run_as_activity(session, stream, description, nullptr, work);
}

}  // namespace d4r::capture
