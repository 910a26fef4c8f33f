// Follows the ends of contexts and streams, and the capturing of streams into graphs.
#include "capture/interposer/hooks.h"

namespace d4r::capture {
namespace {

CUresult destroy_context(const DriverCall& call, CUcontext context) {
    const HookScope scope;
    Session* session = scope.session();
    return session == nullptr ? call.forward() : session->end_context(context, call.forward, [] { return true; });
}

// PyCUDA ends its contexts this way. The context must be current, and is popped if this was its last use.
CUresult detach_context(const DriverCall& call, CUcontext context) {
    const HookScope scope;
    Session* session = scope.session();
    if (session == nullptr) {
        return call.forward();
    }
    return session->end_context(context, call.forward, [&] {
        CUdevice device = 0;
        return session->current_context() != context ||
               D4R_CALL(session->driver, cuCtxGetDevice, &device) == CUDA_ERROR_CONTEXT_IS_DESTROYED;
    });
}

bool is_primary_context_active(const Driver& driver, CUdevice device) {
    unsigned flags = 0;
    int active = 0;
    D4R_CALL(driver, cuDevicePrimaryCtxGetState, device, &flags, &active);
    return active != 0;
}

// Whether a release is the last one is known only afterwards: the runtime retains through calls that are not exported.
CUresult release_primary_context(const DriverCall& call, CUdevice device) {
    const HookScope scope;
    Session* session = scope.session();
    CUcontext context = nullptr;
    if (session == nullptr || !is_primary_context_active(session->driver, device) ||
        D4R_CALL(session->driver, cuDevicePrimaryCtxRetain, &context, device) != CUDA_SUCCESS) {
        return call.forward();
    }
    D4R_CALL(session->driver, cuDevicePrimaryCtxRelease_v2, device);
    const bool is_reset = info_of(call.entry_point).plain_name() == "cuDevicePrimaryCtxReset";
    return session->end_context(context, call.forward,
                                [&] { return is_reset || !is_primary_context_active(session->driver, device); });
}

void destroyed_stream(Session& session, CUstream stream) {
    session.forget_stream(stream);
}

// The signatures are given, since older headers lack some of these.
template <EntryPoint Entry, typename... Rest>
Hook capture_beginning() {
    return make_hook<Entry, CUresult(CUstream, Rest...)>([](const DriverCall& call, auto... /*arguments*/) {
        has_captured_a_stream = true;
        return call.forward();
    });
}

template <EntryPoint Entry>
Hook capture_beginning_in_graph() {
    return capture_beginning<Entry, CUgraph, const CUgraphNode*, const void*, std::size_t, CUstreamCaptureMode>();
}

}  // namespace

std::vector<Hook> context_hooks() {
    return {
        D4R_HOOK(cuCtxDestroy, destroy_context(call, arguments...)),
        D4R_HOOK(cuCtxDestroy_v2, destroy_context(call, arguments...)),
        D4R_HOOK(cuCtxDetach, detach_context(call, arguments...)),
        D4R_HOOK(cuDevicePrimaryCtxRelease, release_primary_context(call, arguments...)),
        D4R_HOOK(cuDevicePrimaryCtxRelease_v2, release_primary_context(call, arguments...)),
        D4R_HOOK(cuDevicePrimaryCtxReset, release_primary_context(call, arguments...)),
        D4R_HOOK(cuDevicePrimaryCtxReset_v2, release_primary_context(call, arguments...)),
        capture_beginning<EntryPoint::cuStreamBeginCapture>(),
        capture_beginning<EntryPoint::cuStreamBeginCapture_ptsz>(),
        capture_beginning<EntryPoint::cuStreamBeginCapture_v2, CUstreamCaptureMode>(),
        capture_beginning<EntryPoint::cuStreamBeginCapture_v2_ptsz, CUstreamCaptureMode>(),
        capture_beginning_in_graph<EntryPoint::cuStreamBeginCaptureToGraph>(),
        capture_beginning_in_graph<EntryPoint::cuStreamBeginCaptureToGraph_ptsz>(),
        D4R_BEFORE(cuStreamDestroy, destroyed_stream),
        D4R_BEFORE(cuStreamDestroy_v2, destroyed_stream),
    };
}

}  // namespace d4r::capture
