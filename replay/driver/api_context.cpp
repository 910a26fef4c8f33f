// Entry points for contexts, the primary one included, and for each thread's stack of them.
#include "replay/driver/call.h"

namespace d4r::software {
namespace {

CUcontext handle_of(const std::shared_ptr<Context>& context) {
    return reinterpret_cast<CUcontext>(context.get());
}

std::shared_ptr<Context> named_or_current(const Call& call, CUcontext handle) {
    return handle == nullptr ? call.context() : call.device.contexts.at(handle, CUDA_ERROR_INVALID_CONTEXT);
}

std::size_t& limit_of(const Call& call, CUlimit limit) {
    const auto found = call.context()->limits.find(limit);
    require(found != call.context()->limits.end(), CUDA_ERROR_UNSUPPORTED_LIMIT);
    return found->second;
}

}  // namespace

extern "C" {

CUresult cuCtxCreate_v2(CUcontext* handle, unsigned flags, CUdevice device) {
    return serve([&](Call& call) {
        require_device(device);
        require(handle != nullptr);
        auto context = std::make_shared<Context>();
        context->flags = flags;
        call.device.activate(context);
        call.thread.context_stack.push_back(context);
        *handle = call.device.contexts.add(context);
    });
}

// Execution affinity shares out multiprocessors, which changes no result.
CUresult cuCtxCreate_v3(CUcontext* handle, CUexecAffinityParam* /*affinities*/, int /*count*/, unsigned flags,
                        CUdevice device) {
    return cuCtxCreate_v2(handle, flags, device);
}

#if CUDA_VERSION < 12050
struct CUctxCreateParams;
#endif

CUresult cuCtxCreate_v4(CUcontext* handle, CUctxCreateParams* /*parameters*/, unsigned flags, CUdevice device) {
    return cuCtxCreate_v2(handle, flags, device);
}

CUresult cuCtxDestroy_v2(CUcontext handle) {
    return serve([&](Call& call) {
        require(handle != nullptr);
        const std::shared_ptr<Context> context = named_or_current(call, handle);
        require(context != call.device.primary_context, CUDA_ERROR_INVALID_CONTEXT);
        call.device.contexts.remove(handle);
        call.close(context);
        auto& stack = call.thread.context_stack;
        if (!stack.empty() && stack.back() == context) {
            stack.pop_back();
        }
    });
}

// Without cuCtxAttach, a context has only the one use that this ends.
CUresult cuCtxDetach(CUcontext handle) {
    CUcontext current = nullptr;
    const CUresult result = cuCtxGetCurrent(&current);
    if (result != CUDA_SUCCESS) {
        return result;
    }
    return handle == current ? cuCtxDestroy_v2(handle) : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuCtxPushCurrent_v2(CUcontext handle) {
    return serve([&](Call& call) {
        require(handle != nullptr);
        call.thread.context_stack.push_back(named_or_current(call, handle));
    });
}

CUresult cuCtxPopCurrent_v2(CUcontext* handle) {
    return serve([&](Call& call) {
        auto& stack = call.thread.context_stack;
        require(!stack.empty(), CUDA_ERROR_INVALID_CONTEXT);
        store_if_wanted(handle, handle_of(stack.back()));
        stack.pop_back();
    });
}

CUresult cuCtxSetCurrent(CUcontext handle) {
    return serve([&](Call& call) {
        const std::shared_ptr<Context> context = handle == nullptr ? nullptr : named_or_current(call, handle);
        auto& stack = call.thread.context_stack;
        if (!stack.empty()) {
            stack.pop_back();
        }
        if (context) {
            stack.push_back(context);
        }
    });
}

CUresult cuCtxGetCurrent(CUcontext* handle) {
    return serve([&](Call& call) {
        const auto& stack = call.thread.context_stack;
        required(handle) = stack.empty() ? nullptr : handle_of(stack.back());
    });
}

CUresult cuCtxGetDevice_v2(CUdevice* device, CUcontext handle) {
    return serve([&](Call& call) {
        named_or_current(call, handle);
        required(device) = 0;
    });
}

CUresult cuCtxGetDevice(CUdevice* device) {
    return cuCtxGetDevice_v2(device, nullptr);
}

CUresult cuCtxSynchronize_v2(CUcontext handle) {
    return serve([&](Call& call) {
        const std::shared_ptr<Context> context = named_or_current(call, handle);
        call.wait(context, context->pending_work());
    });
}

CUresult cuCtxSynchronize() {
    return cuCtxSynchronize_v2(nullptr);
}

CUresult cuCtxGetId(CUcontext handle, unsigned long long* id) {
    return serve([&](Call& call) { required(id) = named_or_current(call, handle)->id; });
}

CUresult cuCtxGetApiVersion(CUcontext handle, unsigned* version) {
    return serve([&](Call& call) {
        named_or_current(call, handle);
        required(version) = 3020;
    });
}

CUresult cuCtxGetFlags(unsigned* flags) {
    return serve([&](Call& call) { required(flags) = call.context()->flags; });
}

CUresult cuCtxGetLimit(std::size_t* value, CUlimit limit) {
    return serve([&](Call& call) { required(value) = limit_of(call, limit); });
}

CUresult cuCtxSetLimit(CUlimit limit, std::size_t value) {
    return serve([&](Call& call) { limit_of(call, limit) = value; });
}

// The cache configuration is a preference, which a device without such a cache is free to ignore.
CUresult cuCtxSetCacheConfig(CUfunc_cache /*preference*/) {
    return serve([](Call& call) { call.context(); });
}

CUresult cuCtxGetCacheConfig(CUfunc_cache* preference) {
    return serve([&](Call& call) {
        call.context();
        required(preference) = CU_FUNC_CACHE_PREFER_NONE;
    });
}

CUresult cuCtxGetStreamPriorityRange(int* least, int* greatest) {
    return serve([&](Call& call) {
        call.context();
        store_if_wanted(least, 0);
        store_if_wanted(greatest, highest_stream_priority);
    });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* handle, CUdevice device) {
    return serve([&](Call& call) {
        require_device(device);
        required(handle) = handle_of(call.device.primary_context);
        if (!call.device.primary_context->active) {
            call.device.activate(call.device.primary_context);
        }
        ++call.device.primary_references;
    });
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) {
    return serve([&](Call& call) {
        require_device(device);
        require(call.device.primary_references != 0, CUDA_ERROR_INVALID_CONTEXT);
        if (--call.device.primary_references == 0) {
            call.close(call.device.primary_context);
            // Another thread may have retained it while this one waited.
            if (call.device.primary_references != 0) {
                call.device.activate(call.device.primary_context);
            }
        }
    });
}

CUresult cuDevicePrimaryCtxReset_v2(CUdevice device) {
    return serve([&](Call& call) {
        require_device(device);
        call.close(call.device.primary_context);
    });
}

CUresult cuDevicePrimaryCtxSetFlags_v2(CUdevice device, unsigned flags) {
    return serve([&](Call& call) {
        require_device(device);
        call.device.primary_context->flags = flags;
    });
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned* flags, int* active) {
    return serve([&](Call& call) {
        require_device(device);
        required(flags) = call.device.primary_context->flags;
        required(active) = call.device.primary_context->active ? 1 : 0;
    });
}

// The first versions of these take the same arguments, and bindings written by hand often name them.
CUresult cuCtxCreate(CUcontext* handle, unsigned flags, CUdevice device) {
    return cuCtxCreate_v2(handle, flags, device);
}

CUresult cuCtxDestroy(CUcontext handle) {
    return cuCtxDestroy_v2(handle);
}

CUresult cuCtxPushCurrent(CUcontext handle) {
    return cuCtxPushCurrent_v2(handle);
}

CUresult cuCtxPopCurrent(CUcontext* handle) {
    return cuCtxPopCurrent_v2(handle);
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
    return cuDevicePrimaryCtxRelease_v2(device);
}

CUresult cuDevicePrimaryCtxReset(CUdevice device) {
    return cuDevicePrimaryCtxReset_v2(device);
}

CUresult cuDevicePrimaryCtxSetFlags(CUdevice device, unsigned flags) {
    return cuDevicePrimaryCtxSetFlags_v2(device, flags);
}

}  // extern "C"

}  // namespace d4r::software
