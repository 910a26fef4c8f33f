// Turns a case's buffers and images into driver objects, launches its kernel and reads its outputs back.
#include "tests/hardware/frame/device.h"

#include <algorithm>

namespace d4r::hardware {
namespace {

bool is_in_array(const Argument& argument) {
    const ImageStorage storage = argument.image.storage;
    return argument.kind == Argument::Kind::image &&
           (storage == ImageStorage::array || storage == ImageStorage::array_level);
}

CUDA_TEXTURE_DESC texture_description(const Sampler& sampler) {
    CUDA_TEXTURE_DESC result{};
    for (std::size_t axis = 0; axis < 3; ++axis) {
        result.addressMode[axis] = static_cast<CUaddress_mode>(sampler.address_modes[axis]);
    }
    result.filterMode = static_cast<CUfilter_mode>(sampler.filter);
    result.flags = sampler.flags;
    result.maxAnisotropy = sampler.max_anisotropy;
    result.mipmapFilterMode = static_cast<CUfilter_mode>(sampler.mip_filter);
    result.mipmapLevelBias = sampler.mip_bias;
    result.minMipmapLevelClamp = sampler.min_mip_level;
    result.maxMipmapLevelClamp = sampler.max_mip_level;
    std::memcpy(result.borderColor, sampler.border_bits.data(), sizeof result.borderColor);
    return result;
}

CUDA_RESOURCE_VIEW_DESC view_description(const ResourceView& view) {
    CUDA_RESOURCE_VIEW_DESC result{};
    result.format = static_cast<CUresourceViewFormat>(view.format);
    result.width = view.width;
    result.height = view.height;
    result.depth = view.depth;
    result.firstMipmapLevel = view.first_level;
    result.lastMipmapLevel = view.last_level;
    result.firstLayer = view.first_layer;
    result.lastLayer = view.last_layer;
    return result;
}

// A texture or surface object, and its array if it has one.
class DeviceImage {
public:
    DeviceImage(const Driver& driver, const ImageDescription& description)
        : driver_(driver), description_(description) {}
    DeviceImage(const DeviceImage&) = delete;
    DeviceImage& operator=(const DeviceImage&) = delete;

    ~DeviceImage() {
        if (handle_ != 0 && description_.kind == ObjectKind::texture) {
            D4R_CALL(driver_, cuTexObjectDestroy, handle_);
        } else if (handle_ != 0) {
            D4R_CALL(driver_, cuSurfObjectDestroy, handle_);
        }
        if (mipmapped_ != nullptr) {
            D4R_CALL(driver_, cuMipmappedArrayDestroy, mipmapped_);
        } else if (!levels_.empty()) {
            D4R_CALL(driver_, cuArrayDestroy, levels_.front());
        }
    }

    // `address` is where linear and pitched texels lie.
    std::uint64_t create(CUdeviceptr address) {
        const CUDA_RESOURCE_DESC resource = make_resource(address);
        if (description_.kind == ObjectKind::surface) {
            D4R_CHECK(driver_, cuSurfObjectCreate, &handle_, &resource);
            return handle_;
        }
        const CUDA_TEXTURE_DESC texture = texture_description(description_.sampler);
        const CUDA_RESOURCE_VIEW_DESC view = view_description(description_.view.value_or(ResourceView{}));
        D4R_CHECK(driver_, cuTexObjectCreate, &handle_, &resource, &texture, description_.view ? &view : nullptr);
        return handle_;
    }

    enum class Direction { to_device, to_host };

    void copy_array(MutableByteView texels, Direction direction) const {
        const ImageShape& shape = description_.shape;
        for (std::uint32_t level = 0; level < levels_.size(); ++level) {
            const LevelExtent extent = shape.extent(level);
            CUDA_MEMCPY3D copy{};
            copy.WidthInBytes = std::size_t{extent.width} * shape.texel.texel_bytes();
            copy.Height = extent.height;
            copy.Depth = extent.slices;
            if (direction == Direction::to_device) {
                copy.srcMemoryType = CU_MEMORYTYPE_HOST;
                copy.srcHost = &texels[shape.level_offset(level)];
                copy.srcPitch = copy.WidthInBytes;
                copy.srcHeight = copy.Height;
                copy.dstMemoryType = CU_MEMORYTYPE_ARRAY;
                copy.dstArray = levels_[level];
            } else {
                copy.dstMemoryType = CU_MEMORYTYPE_HOST;
                copy.dstHost = &texels[shape.level_offset(level)];
                copy.dstPitch = copy.WidthInBytes;
                copy.dstHeight = copy.Height;
                copy.srcMemoryType = CU_MEMORYTYPE_ARRAY;
                copy.srcArray = levels_[level];
            }
            D4R_CHECK(driver_, cuMemcpy3D_v2, &copy);
        }
    }

private:
    CUDA_RESOURCE_DESC make_resource(CUdeviceptr address) {
        const ImageShape& shape = description_.shape;
        const auto format = static_cast<CUarray_format>(shape.texel.format);
        const unsigned channels = shape.texel.channels;
        const CUDA_ARRAY3D_DESCRIPTOR array{shape.width, shape.height, shape.depth, format, channels, shape.flags};
        CUDA_RESOURCE_DESC resource{};
        if (description_.storage == ImageStorage::linear) {
            resource.resType = CU_RESOURCE_TYPE_LINEAR;
            resource.res.linear = {address, format, channels, description_.byte_size()};
        } else if (description_.storage == ImageStorage::pitched) {
            resource.resType = CU_RESOURCE_TYPE_PITCH2D;
            resource.res.pitch2D = {address, format, channels, shape.width, shape.height, description_.row_pitch};
        } else if (shape.mip_levels == 0) {
            resource.resType = CU_RESOURCE_TYPE_ARRAY;
            D4R_CHECK(driver_, cuArray3DCreate_v2, &resource.res.array.hArray, &array);
            levels_.push_back(resource.res.array.hArray);
        } else {
            D4R_CHECK(driver_, cuMipmappedArrayCreate, &mipmapped_, &array, shape.mip_levels);
            for (std::uint32_t level = 0; level < shape.mip_levels; ++level) {
                D4R_CHECK(driver_, cuMipmappedArrayGetLevel, &levels_.emplace_back(), mipmapped_, level);
            }
            resource.resType = CU_RESOURCE_TYPE_MIPMAPPED_ARRAY;
            resource.res.mipmap.hMipmappedArray = mipmapped_;
        }
        return resource;
    }

    const Driver& driver_;
    ImageDescription description_;
    CUmipmappedArray mipmapped_ = nullptr;
    std::vector<CUarray> levels_;
    unsigned long long handle_ = 0;
};

}  // namespace

Device::Device(const std::string& driver) : driver_(Driver::open(driver)) {
    CUcontext context = nullptr;
    D4R_CHECK(driver_, cuInit, 0);
    D4R_CHECK(driver_, cuDeviceGet, &device_, 0);
    D4R_CHECK(driver_, cuDevicePrimaryCtxRetain, &context, device_);
    D4R_CHECK(driver_, cuCtxSetCurrent, context);
}

std::string Device::name() const {
    Provenance found;
    describe_device(driver_, device_, found);
    return text("{}, sm_{}, driver API {}", found.device_name, found.compute_capability, found.driver_version);
}

CUmodule Device::compile(const std::string& ptx, bool optimize) const {
    std::string log(1024, '\0');
    std::array options{CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, CU_JIT_OPTIMIZATION_LEVEL};
    std::array<void*, 3> values{log.data(), reinterpret_cast<void*>(log.size() - 1), nullptr};
    CUmodule module = nullptr;
    const CUresult result =
        D4R_CALL(driver_, cuModuleLoadDataEx, &module, ptx.c_str(), optimize ? 2 : 3, options.data(), values.data());
    if (result != CUDA_SUCCESS) {
        fail("it does not compile: {}: {}", driver_.describe(result), log.c_str());
    }
    return module;
}

bool Device::is_healthy() const {
    return D4R_CALL(driver_, cuCtxSynchronize) == CUDA_SUCCESS;
}

// Allocating takes a lock that all processes share, so one arena serves every case.
std::vector<CUdeviceptr> Device::place_buffers(const Case& test_case) {
    std::vector<CUdeviceptr> addresses;
    Bytes staged;
    for (const Argument& argument : test_case.arguments) {
        addresses.push_back(staged.size());
        if (argument.kind != Argument::Kind::value && !is_in_array(argument)) {
            const Bytes contents = argument.contents();
            staged.insert(staged.end(), contents.begin(), contents.end());
            staged.resize(round_up(staged.size(), 512));
        }
    }
    if (staged.size() > arena_size_) {
        D4R_CALL(driver_, cuMemFree_v2, arena_);
        arena_size_ = 0;
        const std::uint64_t size = round_up(2 * staged.size(), 16 << 20);
        D4R_CHECK(driver_, cuMemAlloc_v2, &arena_, size);
        arena_size_ = size;
    }
    if (!staged.empty()) {
        D4R_CHECK(driver_, cuMemcpyHtoD_v2, arena_, staged.data(), staged.size());
    }
    for (CUdeviceptr& address : addresses) {
        address += arena_;
    }
    return addresses;
}

void Device::launch(const LaunchShape& shape, CUfunction function, const Case& test_case,
                    std::vector<std::uint64_t>& words) const {
    if (shape.dynamic_shared_bytes != 0) {
        D4R_CHECK(driver_, cuFuncSetAttribute, function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                  static_cast<int>(shape.dynamic_shared_bytes));
    }
    std::vector<void*> parameters;
    for (std::size_t index = 0; index < words.size(); ++index) {
        const Argument& argument = test_case.arguments[index];
        parameters.push_back(argument.kind == Argument::Kind::value
                                 ? static_cast<void*>(const_cast<std::byte*>(argument.initial.bytes().data()))
                                 : &words[index]);
    }
    const Dimensions& grid = shape.grid;
    const Dimensions& block = shape.block;
    if (shape.cooperative) {
        D4R_CHECK(driver_, cuLaunchCooperativeKernel, function, grid.x, grid.y, grid.z, block.x, block.y, block.z,
                  shape.dynamic_shared_bytes, nullptr, parameters.data());
    } else {
        D4R_CHECK(driver_, cuLaunchKernel, function, grid.x, grid.y, grid.z, block.x, block.y, block.z,
                  shape.dynamic_shared_bytes, nullptr, parameters.data(), nullptr);
    }
    D4R_CHECK(driver_, cuCtxSynchronize);
}

Bytes Device::run(const Case& test_case, CUmodule module, const std::string& kernel) {
    CUfunction function = nullptr;
    D4R_CHECK(driver_, cuModuleGetFunction, &function, module, kernel.c_str());
    const std::vector<Argument>& arguments = test_case.arguments;
    const std::vector<CUdeviceptr> addresses = place_buffers(test_case);
    std::vector<std::uint64_t> words(addresses.begin(), addresses.end());
    std::vector<std::unique_ptr<DeviceImage>> images(arguments.size());
    for (std::size_t index = 0; index < arguments.size(); ++index) {
        if (arguments[index].kind == Argument::Kind::image) {
            Bytes texels = arguments[index].contents();
            images[index] = std::make_unique<DeviceImage>(driver_, arguments[index].image);
            words[index] = images[index]->create(addresses[index]);
            images[index]->copy_array(texels, DeviceImage::Direction::to_device);
        }
    }

    launch(test_case.shape, function, test_case, words);

    Bytes outputs;
    for (std::size_t index = 0; index < arguments.size(); ++index) {
        if (!arguments[index].is_output) {
            continue;
        }
        Bytes contents = arguments[index].contents();
        if (is_in_array(arguments[index])) {
            images[index]->copy_array(contents, DeviceImage::Direction::to_host);
        } else {
            D4R_CHECK(driver_, cuMemcpyDtoH_v2, contents.data(), addresses[index], contents.size());
        }
        outputs.insert(outputs.end(), contents.begin(), contents.end());
    }
    return outputs;
}

}  // namespace d4r::hardware
