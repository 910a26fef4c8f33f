// Arrays, and the texture and surface objects over them with their recorded handles.
#pragma once

#include <map>

#include "replay/cuda/objects.h"

namespace d4r::replay::cuda {

class DeviceArray {
public:
    DeviceArray(const Driver& driver, const ImageShape& shape);

    // Queue copies of all its texels from and to a buffer, which holds them in the layout of ImageShape.
    void load_from(CUdeviceptr buffer) const;
    void store_to(CUdeviceptr buffer) const;

    // What an object with this storage is made over. Throws Refusal if the offset is not where it would start.
    CUDA_RESOURCE_DESC describe(ImageStorage storage, std::uint64_t offset) const;

private:
    enum class Direction { load, store };

    CUresult create(unsigned flags);
    CUarray level(std::uint32_t index) const;
    void copy(Direction direction, CUdeviceptr buffer) const;

    const Driver& driver_;
    ImageShape shape_;
    OwnedArray plain_;
    OwnedMipmappedArray mipmapped_;
};

// What a linear or pitched texture whose first texel is at this address is made over.
CUDA_RESOURCE_DESC describe_buffer(const ImageDescription& description, CUdeviceptr address);

// NVIDIA's handles come from one sequence, and a freed one is handed out again. So placeholders take handles until
// one gets the recorded value, and that one makes way for the real object.
class ImageObjects {
public:
    // Must come before any array is copied.
    explicit ImageObjects(const Driver& driver);

    // Returns the handle that the object has here, which is the recorded one wherever the driver allows.
    // Vulkan's handles have a sampler's number above the 20 bits that NVIDIA's CUDA reads, so `by_low_bits` makes the
    // object that those name. That can be slow, and a view that is used with two samplers can have it only once.
    ObjectHandle bind(const ImageObject& object, const CUDA_RESOURCE_DESC& resource, bool by_low_bits);
    void unbind_all();
    void unbind_all_over(ResourceId resource);

private:
    struct Bound {
        ImageObject object;
        OwnedTexture texture;
        OwnedSurface surface;

        ObjectHandle handle() const { return ObjectHandle{texture ? texture.get() : surface.get()}; }
    };

    std::uint64_t add_placeholder();
    void add_placeholders(std::uint64_t count);
    void free_placeholder(std::uint64_t handle);
    void make_next_handle(std::uint64_t wanted);
    OwnedTexture create_texture(const ImageDescription& description, const CUDA_RESOURCE_DESC& resource) const;

    const Driver& driver_;
    DeviceArray placeholder_array_;
    std::map<std::uint64_t, OwnedTexture> placeholders_;
    std::map<ObjectHandle, Bound> bound_;  // by recorded handle
    bool handles_can_be_chosen_ = true;
};

}  // namespace d4r::replay::cuda
