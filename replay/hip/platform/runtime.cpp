// The back end's calls into HIP. The same source is built for HIP's AMD platform and for its NVIDIA platform.
#include "replay/hip/runtime.h"

#include <hip/hip_runtime_api.h>

#include <algorithm>
#include <cstdio>

#define D4R_HIP(call, ...) status_of(#call, (OnOwnDevice(), call(__VA_ARGS__)))

namespace d4r::replay::hip {
namespace {

// Makes the chosen device current for as long as it lives. The cuda back end may share this thread, and its own choice
// lies in the same place: in the driver's current context, or under ZLUDA in HIP's current device.
class OnOwnDevice {
public:
    OnOwnDevice(const OnOwnDevice&) = delete;
    OnOwnDevice& operator=(const OnOwnDevice&) = delete;

#ifdef __HIP_PLATFORM_NVIDIA__
    static hipError_t choose(int index) {
        return hipDevicePrimaryCtxRetain(&chosen, index);
    }

    OnOwnDevice() : has_switched_(chosen != nullptr && hipCtxPushCurrent(chosen) == hipSuccess) {}
    ~OnOwnDevice() {
        if (has_switched_) {
            hipCtx_t popped = nullptr;
            static_cast<void>(hipCtxPopCurrent(&popped));
        }
    }

private:
    static inline hipCtx_t chosen = nullptr;
#else
    static hipError_t choose(int index) {
        chosen = index;
        return hipSuccess;
    }

    OnOwnDevice()
        : has_switched_(chosen >= 0 && hipGetDevice(&before_) == hipSuccess && before_ != chosen &&
                        hipSetDevice(chosen) == hipSuccess) {}
    ~OnOwnDevice() {
        if (has_switched_) {
            static_cast<void>(hipSetDevice(before_));
        }
    }

private:
    static inline int chosen = -1;
    int before_ = 0;
#endif
    bool has_switched_;
};

Status status_of(const char* call, hipError_t result) {
    if (result == hipSuccess) {
        return {};
    }
    static_cast<void>(hipGetLastError());  // or the next launch would report it again
    return {call, hipGetErrorName(result)};
}

// HIP's handles are pointers on one platform and integers on the other.
template <typename Type>
Type as(Handle handle) {
    return std::bit_cast<Type>(handle);
}

// Runs create(&object), and hands the object over as a Handle.
template <typename Type, typename Create>
Status created(Handle& handle, const Create& create) {
    Type object{};
    const Status status = create(&object);
    handle = std::bit_cast<Handle>(object);
    return status;
}

hipChannelFormatDesc format_of(const Channels& channels) {
    const auto bits = [&](std::uint32_t index) { return static_cast<int>(index < channels.count ? channels.bits : 0); };
    hipChannelFormatDesc format{bits(0), bits(1), bits(2), bits(3), hipChannelFormatKindFloat};
    if (channels.kind != ChannelKind::floating) {
        const bool is_signed = channels.kind == ChannelKind::signed_integer;
        format.f = is_signed ? hipChannelFormatKindSigned : hipChannelFormatKindUnsigned;
    }
    return format;
}

hipResourceDesc resource_of(const TextureSource& source) {
    hipResourceDesc resource{};
    if (source.storage == ImageStorage::linear) {
        resource.resType = hipResourceTypeLinear;
        resource.res.linear.devPtr = as<void*>(source.handle);
        resource.res.linear.desc = format_of(source.layout.channels);
        resource.res.linear.sizeInBytes = source.layout.width * source.layout.channels.texel_bytes();
    } else if (source.storage == ImageStorage::pitched) {
        resource.resType = hipResourceTypePitch2D;
        resource.res.pitch2D.devPtr = as<void*>(source.handle);
        resource.res.pitch2D.desc = format_of(source.layout.channels);
        resource.res.pitch2D.width = source.layout.width;
        resource.res.pitch2D.height = std::max(source.layout.height, 1U);
        resource.res.pitch2D.pitchInBytes = source.row_pitch;
    } else {
        resource.resType = hipResourceTypeArray;
        resource.res.array.array = as<hipArray_t>(source.handle);
    }
    return resource;
}

hipTextureDesc texture_of(const Sampler& sampler) {
    constexpr std::array modes{hipAddressModeWrap, hipAddressModeClamp, hipAddressModeMirror, hipAddressModeBorder};
    hipTextureDesc texture{};
    for (std::size_t axis = 0; axis < sampler.address_modes.size(); ++axis) {
        texture.addressMode[axis] = modes[raw(sampler.address_modes[axis]) % modes.size()];
    }
    texture.filterMode = sampler.filter == FilterMode::linear ? hipFilterModeLinear : hipFilterModePoint;
    texture.readMode =
        (sampler.flags & Sampler::read_as_integer) != 0 ? hipReadModeElementType : hipReadModeNormalizedFloat;
    texture.sRGB = (sampler.flags & Sampler::srgb) != 0 ? 1 : 0;
    texture.normalizedCoords = (sampler.flags & Sampler::normalized_coordinates) != 0 ? 1 : 0;
    texture.maxAnisotropy = sampler.max_anisotropy;
    std::memcpy(texture.borderColor, sampler.border_bits.data(), sizeof texture.borderColor);
    return texture;
}

class HipRuntime final : public Runtime {
public:
    Status count_devices(int& count) override { return D4R_HIP(hipGetDeviceCount, &count); }

    Status describe_device(int index, DeviceInfo& info) override {
        hipDeviceProp_t properties{};
        const Status status = D4R_HIP(hipGetDeviceProperties, &properties, index);
        std::snprintf(info.name.data(), info.name.size(), "%s", properties.name);
#ifdef __HIP_PLATFORM_NVIDIA__
        std::snprintf(info.target.data(), info.target.size(), "sm_%d%d", properties.major, properties.minor);
#else
        std::snprintf(info.target.data(), info.target.size(), "%s", properties.gcnArchName);
#endif
        info.warp_size = properties.warpSize;
        info.threads_per_multiprocessor = properties.maxThreadsPerMultiProcessor;
        return status;
    }

    Status use_device(int index) override {
        return status_of("choosing the device", OnOwnDevice::choose(index));
    }

    Status synchronize() override {
        return D4R_HIP(hipDeviceSynchronize);
    }

    void release(HandleKind kind, Handle handle) override {
        static_cast<void>(D4R_HIP(destroy, kind, handle));
    }

    Status allocate(Handle& buffer, std::uint64_t size) override {
        return created<void*>(buffer, [&](void** made) { return D4R_HIP(hipMalloc, made, size); });
    }

    Status allocate_pinned(Handle& memory, std::uint64_t size) override {
        return created<void*>(memory, [&](void** made) { return D4R_HIP(hipHostMalloc, made, size, 0); });
    }

    Status clear(Handle address, std::uint64_t size) override {
        return D4R_HIP(hipMemsetAsync, as<void*>(address), 0, size, nullptr);
    }

    Status copy(Direction direction, Handle destination, Handle source, std::uint64_t size) override {
        constexpr std::array kinds{hipMemcpyHostToDevice, hipMemcpyDeviceToHost, hipMemcpyDeviceToDevice};
        return D4R_HIP(hipMemcpyAsync, as<void*>(destination), as<void*>(source), size, kinds[raw(direction)], nullptr);
    }

    Status copy_rows(Handle destination, std::uint64_t destination_pitch, Handle source, std::uint64_t source_pitch,
                     std::uint64_t row_bytes, std::uint64_t rows) override {
        return D4R_HIP(hipMemcpy2DAsync, as<void*>(destination), destination_pitch, as<void*>(source), source_pitch,
                       row_bytes, rows, hipMemcpyDeviceToDevice, nullptr);
    }

    Status create_array(Handle& array, const ArrayLayout& layout) override {
        static_assert(hipArrayLayered == ImageShape::layered &&
                      hipArraySurfaceLoadStore == ImageShape::surface_access &&
                      hipArrayCubemap == ImageShape::cubemap && hipArrayTextureGather == ImageShape::gather);
        const hipChannelFormatDesc format = format_of(layout.channels);
        return created<hipArray_t>(array, [&](hipArray_t* made) {
            return layout.depth == 0 ? D4R_HIP(hipMallocArray, made, &format, layout.width, layout.height, layout.flags)
                                     : D4R_HIP(hipMalloc3DArray, made, &format,
                                               hipExtent{layout.width, layout.height, layout.depth}, layout.flags);
        });
    }

    Status copy_array(Handle array, const ArrayLayout& layout, Handle buffer, bool to_array) override {
        const std::uint64_t row_bytes = layout.width * layout.channels.texel_bytes();
        const std::uint64_t rows = std::max(layout.height, 1U);
        if (layout.depth == 0) {
            return to_array ? D4R_HIP(hipMemcpy2DToArray, as<hipArray_t>(array), 0, 0, as<void*>(buffer), row_bytes,
                                      row_bytes, rows, hipMemcpyDeviceToDevice)
                            : D4R_HIP(hipMemcpy2DFromArray, as<void*>(buffer), row_bytes, as<hipArray_t>(array), 0, 0,
                                      row_bytes, rows, hipMemcpyDeviceToDevice);
        }
        hipMemcpy3DParms box{};
        (to_array ? box.dstArray : box.srcArray) = as<hipArray_t>(array);
        (to_array ? box.srcPtr : box.dstPtr) = hipPitchedPtr{as<void*>(buffer), row_bytes, layout.width, rows};
        box.extent = hipExtent{layout.width, rows, layout.depth};
        // On the NVIDIA platform this field has CUDA's type, whose values are the same.
        box.kind = static_cast<decltype(box.kind)>(hipMemcpyDeviceToDevice);
        return D4R_HIP(hipMemcpy3D, &box);
    }

    Status create_texture(Handle& texture, const TextureSource& source, const Sampler& sampler) override {
        const hipResourceDesc resource = resource_of(source);
        const hipTextureDesc description = texture_of(sampler);
        return created<hipTextureObject_t>(texture, [&](hipTextureObject_t* made) {
            return D4R_HIP(hipCreateTextureObject, made, &resource, &description, nullptr);
        });
    }

    Status create_surface(Handle& surface, Handle array) override {
        const hipResourceDesc resource = resource_of({.handle = array});
        return created<hipSurfaceObject_t>(
            surface, [&](hipSurfaceObject_t* made) { return D4R_HIP(hipCreateSurfaceObject, made, &resource); });
    }

    Status load_module(Handle& module, const void* image) override {
        return created<hipModule_t>(module, [&](hipModule_t* made) { return D4R_HIP(hipModuleLoadData, made, image); });
    }

    Status find_function(Handle& function, Handle module, const char* name) override {
        return created<hipFunction_t>(function, [&](hipFunction_t* found) {
            return D4R_HIP(hipModuleGetFunction, found, as<hipModule_t>(module), name);
        });
    }

    Status find_global(Handle& address, std::uint64_t& size, Handle module, const char* name) override {
        return created<hipDeviceptr_t>(address, [&](hipDeviceptr_t* found) {
            return D4R_HIP(hipModuleGetGlobal, found, &size, as<hipModule_t>(module), name);
        });
    }

    Status describe_function(Handle function, const LaunchShape& shape, FunctionInfo& info) override {
        for (const auto& [attribute, field] : {std::pair{HIP_FUNC_ATTRIBUTE_NUM_REGS, &info.registers},
                                               std::pair{HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, &info.shared_bytes},
                                               std::pair{HIP_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, &info.local_bytes}}) {
            int value = 0;
            const Status status = D4R_HIP(hipFuncGetAttribute, &value, attribute, as<hipFunction_t>(function));
            if (status.failed()) {
                return status;
            }
            *field = value;
        }
        int blocks = 0;
        const Status status =
            D4R_HIP(hipModuleOccupancyMaxActiveBlocksPerMultiprocessor, &blocks, as<hipFunction_t>(function),
                    static_cast<int>(shape.block.volume()), shape.dynamic_shared_bytes);
        info.resident_blocks = blocks;
        return status;
    }

    Status launch(Handle function, const LaunchShape& shape, ByteView arguments) override {
        std::size_t size = arguments.size();
        std::array<void*, 5> extra{HIP_LAUNCH_PARAM_BUFFER_POINTER, const_cast<std::byte*>(arguments.data()),
                                   HIP_LAUNCH_PARAM_BUFFER_SIZE, &size, HIP_LAUNCH_PARAM_END};
        return D4R_HIP(hipModuleLaunchKernel, as<hipFunction_t>(function), shape.grid.x, shape.grid.y, shape.grid.z,
                       shape.block.x, shape.block.y, shape.block.z, shape.dynamic_shared_bytes, nullptr, nullptr,
                       size == 0 ? nullptr : extra.data());
    }

    Status create_event(Handle& event) override {
        return created<hipEvent_t>(event, [&](hipEvent_t* made) { return D4R_HIP(hipEventCreate, made); });
    }

    Status record_event(Handle event) override {
        return D4R_HIP(hipEventRecord, as<hipEvent_t>(event), nullptr);
    }

    Status query_event(Handle event, bool& reached) override {
        const OnOwnDevice device;
        const hipError_t result = hipEventQuery(as<hipEvent_t>(event));
        reached = result == hipSuccess;
        return status_of("hipEventQuery", result == hipErrorNotReady ? hipSuccess : result);
    }

    Status wait_for_event(Handle event) override {
        return D4R_HIP(hipEventSynchronize, as<hipEvent_t>(event));
    }

    Status time_between(Handle start, Handle end, float& milliseconds) override {
        return D4R_HIP(hipEventElapsedTime, &milliseconds, as<hipEvent_t>(start), as<hipEvent_t>(end));
    }

private:
    static hipError_t destroy(HandleKind kind, Handle handle) {
        switch (kind) {
            case HandleKind::buffer: return hipFree(as<void*>(handle));
            case HandleKind::pinned: return hipHostFree(as<void*>(handle));
            case HandleKind::array: return hipFreeArray(as<hipArray_t>(handle));
            case HandleKind::texture: return hipDestroyTextureObject(as<hipTextureObject_t>(handle));
            case HandleKind::surface: return hipDestroySurfaceObject(as<hipSurfaceObject_t>(handle));
            case HandleKind::module: return hipModuleUnload(as<hipModule_t>(handle));
            case HandleKind::event: return hipEventDestroy(as<hipEvent_t>(handle));
        }
        return hipErrorInvalidValue;
    }
};

}  // namespace

extern "C" __attribute__((visibility("default"))) Runtime* D4R_HIP_RUNTIME_ENTRY() {
    static HipRuntime runtime;
    return &runtime;
}

}  // namespace d4r::replay::hip
