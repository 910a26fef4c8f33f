// Gathers the hooks, and runs observers so that no failure of theirs reaches the program.
#include "capture/interposer/hooks.h"

namespace d4r::capture {
namespace {

void observe(Session& session, EntryPoint entry_point, const Observer& observer) noexcept {
    try {
        const std::lock_guard lock(session.mutex);
        observer(session);
    } catch (const std::exception& error) {
        finish_archive_at_exit();
        session.note_gap(text("{} could not be followed: {}", info_of(entry_point).symbol, error.what()));
    }
}

}  // namespace

void* hook_for(EntryPoint entry_point) {
    for (const auto group : {context_hooks, graph_hooks, graph_memory_hooks, image_hooks, launch_hooks, memory_hooks,
                             module_hooks, symbol_lookup_hooks, transfer_hooks}) {
        for (const Hook& hook : group()) {
            if (hook.entry_point == entry_point) {
                return hook.function;
            }
        }
    }
    return nullptr;
}

CUresult observe_after(const DriverCall& call, const Observer& observer) noexcept {
    const HookScope scope;
    const CUresult result = call.forward();
    if (Session* session = scope.recording_session(); session != nullptr && result == CUDA_SUCCESS) {
        observe(*session, call.entry_point, [&](Session& locked) {
            observer(locked);
            locked.prepare_context();
        });
    }
    return result;
}

CUresult observe_before(const DriverCall& call, const Observer& observer) noexcept {
    const HookScope scope;
    if (Session* session = scope.session()) {
        observe(*session, call.entry_point, observer);
        const GraphSafeScope graph_safe(session->driver);
        session->timeline.wait_for_recorded();
    }
    return call.forward();
}

}  // namespace d4r::capture
