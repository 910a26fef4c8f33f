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
    if (CUresult result = CUDA_SUCCESS; session->quiet_launches.try_launch(details, call.forward, result)) {
        return result;
    }
    const StreamContextScope context(session->driver, details.stream.handle);
    return record_launch(*session, details, call.forward);
}

CUresult launch_kernel(const DriverCall& call, CUfunction kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                       unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream,
                       void** parameters, void** extra = nullptr) {
    const bool cooperative = call.entry_point == EntryPoint::cuLaunchCooperativeKernel ||
                             call.entry_point == EntryPoint::cuLaunchCooperativeKernel_ptsz;
    // Quicker than call.stream(), which reads the symbol's name.
    const bool is_per_thread = call.entry_point == EntryPoint::cuLaunchKernel_ptsz ||
                               call.entry_point == EntryPoint::cuLaunchCooperativeKernel_ptsz;
    return launch(call, {.kernel = kernel,
                         .shape = {{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes, cooperative},
                         .stream = {stream, is_per_thread},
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

}  // namespace

std::vector<Hook> launch_hooks() {
    return {
        D4R_HOOK(cuLaunchKernel, launch_kernel(call, arguments...)),
        D4R_HOOK(cuLaunchKernel_ptsz, launch_kernel(call, arguments...)),
        D4R_HOOK(cuLaunchCooperativeKernel, launch_kernel(call, arguments...)),
        D4R_HOOK(cuLaunchCooperativeKernel_ptsz, launch_kernel(call, arguments...)),
        D4R_HOOK(cuLaunchKernelEx, launch_configured(call, arguments...)),
        D4R_HOOK(cuLaunchKernelEx_ptsz, launch_configured(call, arguments...)),
    };
}

}  // namespace d4r::capture
