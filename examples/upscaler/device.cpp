// All of the example's CUDA calls. It keeps to the entry points that DLSS needs of a driver such as ZLUDA.
#include "examples/upscaler/device.h"

#ifdef _WIN32
#include <windows.h>
#else
#include <dlfcn.h>
#endif

#include <cstdio>
#include <functional>
#include <stdexcept>

#include "examples/upscaler/embedded_ptx.h"
#include "formats/driver/cuda_api.h"

// Looks the entry point up, calls it and checks its result.
#define CUDA_CALL(driver, name, ...) (driver).call<decltype(name)>(#name __VA_OPT__(, ) __VA_ARGS__)

namespace example {
namespace {

// The library is never closed: a driver's threads may outlive its last context.
#ifdef _WIN32
void* open_library(const std::string& path) {
    const std::string name = path.empty() ? "nvcuda.dll" : path;
    void* library = LoadLibraryA(name.c_str());
    if (library == nullptr) {
        throw std::runtime_error("cannot open the CUDA driver " + name + "; name one with --driver PATH");
    }
    return library;
}

void* find_symbol(void* library, const char* name) {
    return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(library), name));
}
#else
void* open_library(const std::string& path) {
    void* library = dlopen(path.empty() ? "libcuda.so.1" : path.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr) {
        throw std::runtime_error(std::string("cannot open the CUDA driver: ") + dlerror() +
                                 "; name one with --driver PATH, or run under d4r-capture --driver cpu");
    }
    return library;
}

void* find_symbol(void* library, const char* name) {
    return dlsym(library, name);
}
#endif

struct FormatLayout {
    CUarray_format format;
    unsigned channels;
    std::size_t texel_bytes;
};

FormatLayout layout_of(Format format) {
    switch (format) {
        case Format::depth32_float:
        case Format::r32_float: return {CU_AD_FORMAT_FLOAT, 1, 4};
        case Format::rg16_float: return {CU_AD_FORMAT_HALF, 2, 4};
        case Format::rgba16_float: return {CU_AD_FORMAT_HALF, 4, 8};
        case Format::rgba8_unorm: return {CU_AD_FORMAT_UNORM_INT8X4, 4, 4};
    }
    throw std::logic_error("an image format has no layout");
}

CUDA_RESOURCE_DESC resource_of(const Image& image) {
    CUDA_RESOURCE_DESC resource = {};
    resource.resType = CU_RESOURCE_TYPE_ARRAY;
    resource.res.array.hArray = static_cast<CUarray>(image.object);
    return resource;
}

// A copy of a whole image. The end that has no image is host memory, which the caller fills in.
CUDA_MEMCPY2D whole_copy(const Image& extent, void* from_array, void* to_array) {
    CUDA_MEMCPY2D copy = {};
    copy.srcMemoryType = from_array != nullptr ? CU_MEMORYTYPE_ARRAY : CU_MEMORYTYPE_HOST;
    copy.srcArray = static_cast<CUarray>(from_array);
    copy.dstMemoryType = to_array != nullptr ? CU_MEMORYTYPE_ARRAY : CU_MEMORYTYPE_HOST;
    copy.dstArray = static_cast<CUarray>(to_array);
    copy.srcPitch = copy.dstPitch = copy.WidthInBytes = extent.row_bytes;
    copy.Height = extent.size.height;
    return copy;
}

}  // namespace

class Device::Driver {
public:
    explicit Driver(const std::string& path) : library_(open_library(path)) {}
    Driver(const Driver&) = delete;
    Driver& operator=(const Driver&) = delete;

    // Once one call has failed the context is lost, so the first failure is the only one worth a message.
    ~Driver() {
        try {
            for (; !failed_ && !releases_.empty(); releases_.pop_back()) {
                releases_.back()();
            }
        } catch (const std::exception& error) {
            std::fprintf(stderr, "d4r-example: %s\n", error.what());
        }
    }

    template <class Function, class... Arguments>
    void call(const char* name, Arguments... arguments) {
        const CUresult result = reinterpret_cast<Function*>(entry_point(name))(arguments...);
        if (result != CUDA_SUCCESS) {
            fail(name, result);
        }
    }

    // Releases run in reverse order when the device is destroyed.
    void release_later(std::function<void()> release) { releases_.push_back(std::move(release)); }

private:
    void* entry_point(const char* name) const {
        void* symbol = find_symbol(library_, name);
        if (symbol == nullptr) {
            throw std::runtime_error(std::string("the CUDA driver lacks ") + name +
                                     "; name another with --driver PATH");
        }
        return symbol;
    }

    [[noreturn]] void fail(const char* name, CUresult result) {
        failed_ = true;
        const char* reason = nullptr;
        reinterpret_cast<decltype(&cuGetErrorString)>(entry_point("cuGetErrorString"))(result, &reason);
        throw std::runtime_error(std::string(name) + " failed with error " + std::to_string(result) + ": " +
                                 (reason != nullptr ? reason : "unknown"));
    }

    void* library_;
    std::vector<std::function<void()>> releases_;
    bool failed_ = false;
};

Device::Device(const std::string& driver_path) : driver_(std::make_unique<Driver>(driver_path)) {
    CUdevice device = 0;
    CUcontext context = nullptr;
    CUDA_CALL(*driver_, cuInit, 0U);
    CUDA_CALL(*driver_, cuDeviceGet, &device, 0);
    CUDA_CALL(*driver_, cuCtxCreate_v2, &context, 0U, device);
    driver_->release_later([&driver = *driver_, context] { CUDA_CALL(driver, cuCtxDestroy_v2, context); });
}

Device::~Device() = default;

std::uint64_t Device::allocate(std::size_t bytes) {
    CUdeviceptr address = 0;
    CUDA_CALL(*driver_, cuMemAlloc_v2, &address, bytes);
    driver_->release_later([&driver = *driver_, address] { CUDA_CALL(driver, cuMemFree_v2, address); });
    CUDA_CALL(*driver_, cuMemsetD8_v2, address, std::uint8_t{0}, bytes);
    return address;
}

Image Device::create_image(Size size, Format format, Usage /*usage*/) {
    const FormatLayout layout = layout_of(format);
    CUDA_ARRAY3D_DESCRIPTOR descriptor = {};
    descriptor.Width = size.width;
    descriptor.Height = size.height;
    descriptor.Format = layout.format;
    descriptor.NumChannels = layout.channels;
    descriptor.Flags = CUDA_ARRAY3D_SURFACE_LDST;
    CUarray array = nullptr;
    CUDA_CALL(*driver_, cuArray3DCreate_v2, &array, &descriptor);
    driver_->release_later([&driver = *driver_, array] { CUDA_CALL(driver, cuArrayDestroy, array); });

    const Image image = {array, size, layout.texel_bytes * descriptor.Width};
    upload(image, std::vector<std::byte>(image.row_bytes * descriptor.Height).data());
    return image;
}

Texture Device::create_texture(const Image& image, Sampling sampling) {
    const CUDA_RESOURCE_DESC resource = resource_of(image);
    CUDA_TEXTURE_DESC sampler = {};
    for (CUaddress_mode& mode : sampler.addressMode) {
        mode = CU_TR_ADDRESS_MODE_CLAMP;
    }
    sampler.filterMode = sampling == Sampling::linear ? CU_TR_FILTER_MODE_LINEAR : CU_TR_FILTER_MODE_POINT;
    sampler.flags = sampling == Sampling::texels ? 0 : CU_TRSF_NORMALIZED_COORDINATES;
    CUtexObject texture = 0;
    CUDA_CALL(*driver_, cuTexObjectCreate, &texture, &resource, &sampler, nullptr);
    driver_->release_later([&driver = *driver_, texture] { CUDA_CALL(driver, cuTexObjectDestroy, texture); });
    return texture;
}

Surface Device::create_surface(const Image& image) {
    const CUDA_RESOURCE_DESC resource = resource_of(image);
    CUsurfObject surface = 0;
    CUDA_CALL(*driver_, cuSurfObjectCreate, &surface, &resource);
    driver_->release_later([&driver = *driver_, surface] { CUDA_CALL(driver, cuSurfObjectDestroy, surface); });
    return surface;
}

Kernel Device::load_kernel(const std::string& module, const std::string& name) {
    if (!modules_.contains(module)) {
        CUmodule loaded = nullptr;
        CUDA_CALL(*driver_, cuModuleLoadData, &loaded, embedded_ptx(module));
        driver_->release_later([&driver = *driver_, loaded] { CUDA_CALL(driver, cuModuleUnload, loaded); });
        modules_[module] = loaded;
    }
    CUfunction function = nullptr;
    CUDA_CALL(*driver_, cuModuleGetFunction, &function, static_cast<CUmodule>(modules_[module]), name.c_str());
    return {function, name};
}

void Device::upload(std::uint64_t address, const std::vector<std::byte>& bytes) {
    CUDA_CALL(*driver_, cuMemcpyHtoD_v2, address, bytes.data(), bytes.size());
}

void Device::upload(const Image& image, const void* texels) {
    CUDA_MEMCPY2D copy = whole_copy(image, nullptr, image.object);
    copy.srcHost = texels;
    CUDA_CALL(*driver_, cuMemcpy2D_v2, &copy);
}

void Device::download(const Image& image, void* texels) {
    CUDA_MEMCPY2D copy = whole_copy(image, image.object, nullptr);
    copy.dstHost = texels;
    CUDA_CALL(*driver_, cuMemcpy2D_v2, &copy);
}

void Device::copy(const Image& from, const Image& to) {
    const CUDA_MEMCPY2D copy = whole_copy(from, from.object, to.object);
    CUDA_CALL(*driver_, cuMemcpy2D_v2, &copy);
}

void Device::synchronise() {
    CUDA_CALL(*driver_, cuCtxSynchronize);
}

void Device::launch_bytes(const Kernel& kernel, Extent grid, Extent block, void* arguments, std::size_t size) {
    void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, arguments, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                     CU_LAUNCH_PARAM_END};
    try {
        CUDA_CALL(*driver_, cuLaunchKernel, static_cast<CUfunction>(kernel.function), grid.x, grid.y, grid.z, block.x,
                  block.y, block.z, 0U, nullptr, nullptr, extra);
    } catch (const std::runtime_error& error) {
        throw std::runtime_error("kernel " + kernel.name + ": " + error.what());
    }
}

}  // namespace example
