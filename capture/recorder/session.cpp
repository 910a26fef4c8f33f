// Streams, contexts and the end of the process, as the recorder follows them.
#include "capture/recorder/session.h"

#include <algorithm>

namespace d4r::capture {

Session::Session(const Driver& real_driver, Settings chosen_settings)
    : driver(real_driver),
      settings(std::move(chosen_settings)),
      journal(driver, settings, timeline),
      modules(driver, resources),
      counter(settings) {}

CUcontext Session::current_context() const {
    CUcontext context = nullptr;
    D4R_CALL(driver, cuCtxGetCurrent, &context);
    return context;
}

const std::shared_ptr<RecordingContext>& Session::recording_context(CUcontext current) {
    auto& context = contexts_[current];
    if (!context) {
        context = std::make_shared<RecordingContext>(driver, current, settings);
    }
    return context;
}

void Session::prepare_context() {
    CUdevice device = 0;
    CUcontext current = current_context();
    // A context that has been destroyed can still be current.
    if (current != nullptr && !contexts_.contains(current) &&
        D4R_CALL(driver, cuCtxGetDevice, &device) == CUDA_SUCCESS) {
        recording_context(current);
    }
}

std::optional<Stream> Session::resolve(StreamArgument stream) {
    CUstream handle = stream.handle;
    if (handle == nullptr && stream.null_is_per_thread) {
        handle = CU_STREAM_PER_THREAD;
    } else if (handle == CU_STREAM_LEGACY) {
        handle = nullptr;
    }
    CUstreamCaptureStatus graph = CU_STREAM_CAPTURE_STATUS_NONE;
    const CUresult result = D4R_CALL(driver, cuStreamIsCapturing, handle, &graph);
    CUcontext current = current_context();
    if (current == nullptr || graph != CU_STREAM_CAPTURE_STATUS_NONE || result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT) {
        return std::nullopt;
    }

    const std::shared_ptr<RecordingContext>& context = recording_context(current);
    const auto thread = handle == CU_STREAM_PER_THREAD ? std::this_thread::get_id() : std::thread::id();
    std::uint64_t& number = stream_numbers_[{current, handle, thread}];
    if (number == 0) {
        number = ++last_stream_number_;
    }
    return Stream{context, handle, number};
}

void Session::forget_stream(CUstream stream) {
    quiet_launches.forget_stream(stream);
    std::erase_if(stream_numbers_, [stream](const auto& entry) { return std::get<CUstream>(entry.first) == stream; });
}

ResourcePointer Session::find_buffer(CUdeviceptr address) {
    if (ResourcePointer known = resources.buffer_at(DeviceAddress{address})) {
        return known;
    }
    CUdeviceptr base = 0;
    std::size_t size = 0;
    if (address == 0 || D4R_CALL(driver, cuMemGetAddressRange_v2, &base, &size, address) != CUDA_SUCCESS ||
        address - base >= size || resources.overlaps(DeviceAddress{base}, size)) {
        return nullptr;
    }
    // A stale pointer of the program's can lead into memory that the recorder has been given since.
    if (std::any_of(contexts_.begin(), contexts_.end(),
                    [base](const auto& entry) { return entry.second && entry.second->owns(base); })) {
        return nullptr;
    }
    unsigned memory_type = CU_MEMORYTYPE_DEVICE;
    D4R_CALL(driver, cuPointerGetAttribute, &memory_type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address);
    const auto kind = memory_type == CU_MEMORYTYPE_HOST ? ResourceKind::host_memory : ResourceKind::device_memory;
    return discovered_.emplace_back(resources.add_buffer(
        {.record = {.kind = kind, .size = size, .address = DeviceAddress{base}}, .context = current_context()}));
}

void Session::check_discovered_buffers() {
    std::erase_if(discovered_, [this](const ResourcePointer& buffer) {
        const Resource& record = buffer->record;
        if (resources.buffer_at(record.address) != buffer) {
            return true;
        }
        CUdeviceptr base = 0;
        std::size_t size = 0;
        D4R_CALL(driver, cuMemGetAddressRange_v2, &base, &size, raw(record.address));
        if (base == raw(record.address) && size == record.size) {
            return false;
        }
        resources.remove_buffers(record.address, record.size);
        return true;
    });
}

void Session::add_to_journal(JournalEntry entry) {
    for (const ResourceId released : resources.take_released()) {
        journal.add(released);
    }
    journal.add(std::move(entry));
}

void Session::note_gap(const std::string& reason) noexcept {
    try {
        const std::lock_guard lock(gaps_mutex_);
        if (!selection_is_over_ && gaps_.insert(reason).second) {
            report("the archive is incomplete: " + reason);
            journal.add(Gap{reason});
        }
    } catch (const std::exception& error) {
        report(error.what());
    }
}

CUresult Session::end_context(CUcontext context, const std::function<CUresult()>& call,
                              const std::function<bool()>& has_ended) {
    timeline.wait_for_recorded();
    journal.wait_for_earlier_entries();

    std::unique_lock lock(mutex);
    const auto found = contexts_.find(context);
    const std::shared_ptr<RecordingContext> recording = found == contexts_.end() ? nullptr : found->second;
    lock.unlock();

    auto exclusive = recording ? std::unique_lock(recording->lifetime()) : std::unique_lock<std::shared_mutex>();
    if (recording) {
        recording->wait_for_readers();
    }
    const CUresult result = call();
    if (result == CUDA_SUCCESS && has_ended()) {
        if (recording) {
            recording->mark_destroyed();
        }
        lock.lock();
        contexts_.erase(context);
        quiet_launches.forget_context(context);
        std::erase_if(stream_numbers_, [&](const auto& entry) { return std::get<CUcontext>(entry.first) == context; });
        resources.remove_context(context);
        modules.remove_context(context);
    }
    return result;
}

void Session::end_selection() {
    if (!selection_is_over_.exchange(true)) {
        journal.add(EndOfSelection{});
    }
}

void Session::end_process() {
    if (!ending_.exchange(true)) {
        const std::unique_lock lock(mutex, std::try_to_lock);
        if (const std::string doubt = lock ? counter.doubt() : std::string(); !doubt.empty()) {
            report(doubt);
        }
        journal.finish();
    }
}

void Session::finish_if_ending() {
    if (ending_) {
        journal.finish();
    }
}

}  // namespace d4r::capture
