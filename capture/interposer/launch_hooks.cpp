// The entry points that launch kernels.
#include "capture/interposer/hooks.h"
#include "capture/interposer/stream_context.h"
#include "capture/recorder/launch_recording.h"

namespace d4r::capture {
namespace {

CUresult launch(const DriverCall& call, const LaunchCall& details) {
    const HookScope scope;
    Session* session = scope.recording_session();
    if (session == nullptr) {
        return call.forward();
    }
    finish_archive_at_exit();
    const StreamContextScope context(session->driver, details.stream.handle);
    return record_launch(*session, details, call.forward);
}

CUresult launch_kernel(const DriverCall& call, CUfunction kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                       unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream,
                       void** parameters, void** extra = nullptr) {
    const bool cooperative = call.entry_point == EntryPoint::cuLaunchCooperativeKernel ||
                             call.entry_point == EntryPoint::cuLaunchCooperativeKernel_ptsz;
    return launch(call, {.kernel = kernel,
                         .shape = {{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes, cooperative},
                         .stream = call.stream(stream),
                         .parameters = parameters,
                         .extra = extra});
}

CUresult launch_configured(const DriverCall& call, const CUlaunchConfig* config, CUfunction kernel, void** parameters,
                           void** extra) {
    if (config == nullptr) {
        return call.forward();
    }
    return launch(call, {.kernel = kernel,
                         .shape = {{config->gridDimX, config->gridDimY, config->gridDimZ},
                                   {config->blockDimX, config->blockDimY, config->blockDimZ},
                                   config->sharedMemBytes},
                         .stream = call.stream(config->hStream),
                         .parameters = parameters,
                         .extra = extra,
                         .attributes = {config->attrs, config->attrs == nullptr ? 0 : config->numAttrs}});
}

struct LaunchTarget {
    CUfunction kernel;
    CUstream stream;
};

template <typename... Rest>
LaunchTarget target_of(CUfunction kernel, unsigned /*grid_x*/, unsigned /*grid_y*/, unsigned /*grid_z*/,
                       unsigned /*block_x*/, unsigned /*block_y*/, unsigned /*block_z*/, unsigned /*shared_bytes*/,
                       CUstream stream, Rest... /*arguments*/) {
    return {kernel, stream};
}

LaunchTarget target_of(const CUlaunchConfig* config, CUfunction kernel, void** /*parameters*/, void** /*extra*/) {
    return {kernel, config == nullptr ? nullptr : config->hStream};
}

template <EntryPoint Entry, typename Function>
struct LaunchHook;

// Most launches are only counted, so that way is tried before anything is built for the recorder.
template <EntryPoint Entry, typename... Arguments>
struct LaunchHook<Entry, CUresult(Arguments...)> {
    static constexpr bool is_per_thread = Entry == EntryPoint::cuLaunchKernel_ptsz ||
                                          Entry == EntryPoint::cuLaunchCooperativeKernel_ptsz ||
                                          Entry == EntryPoint::cuLaunchKernelEx_ptsz;

    struct Recorded {
        CUresult operator()(const DriverCall& call, Arguments... arguments) const {
            if constexpr (Entry == EntryPoint::cuLaunchKernelEx || Entry == EntryPoint::cuLaunchKernelEx_ptsz) {
                return launch_configured(call, arguments...);
            } else {
                return launch_kernel(call, arguments...);
            }
        }
    };

    [[gnu::noinline]] static CUresult run_recorded(Arguments... arguments) noexcept {
        return HookFunction<Entry, CUresult(Arguments...), Recorded>::run(arguments...);
    }

    [[gnu::flatten]] static CUresult run(Arguments... arguments) {
        const LaunchTarget target = target_of(arguments...);
        QuietScope quiet;
        if (!quiet.begin(target.kernel, {target.stream, is_per_thread})) {
            return run_recorded(arguments...);
        }
        const CUresult result = quiet.driver().call<CUresult(Arguments...)>(Entry, arguments...);
        quiet.end(result);
        return result;
    }

    static Hook hook() { return {Entry, reinterpret_cast<void*>(run)}; }
};

}  // namespace

#define D4R_LAUNCH_HOOK(symbol) LaunchHook<EntryPoint::symbol, decltype(::symbol)>::hook()

std::vector<Hook> launch_hooks() {
    return {
        D4R_LAUNCH_HOOK(cuLaunchKernel),
        D4R_LAUNCH_HOOK(cuLaunchKernel_ptsz),
        D4R_LAUNCH_HOOK(cuLaunchCooperativeKernel),
        D4R_LAUNCH_HOOK(cuLaunchCooperativeKernel_ptsz),
        D4R_LAUNCH_HOOK(cuLaunchKernelEx),
        D4R_LAUNCH_HOOK(cuLaunchKernelEx_ptsz),
    };
}

}  // namespace d4r::capture
