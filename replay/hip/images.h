// Arrays, textures and surfaces, made as ZLUDA makes them, since existing code objects count on that.
#pragma once

#include "replay/hip/device.h"

namespace d4r::replay::hip {

// HIP has no normalised formats. Those of 8 and 16 bits lie in integer arrays, and 10:10:10:2 in an RGBA32F one. Each
// mip level is an array of its own.
class DeviceArray {
public:
    DeviceArray(Device& device, const ImageShape& shape);

    // Queue copies of all its texels from and to a buffer, which holds them in the layout of ImageShape.
    void load_from(Handle buffer) const;
    void store_to(Handle buffer) const;

    // Throws Error if no level starts at the offset.
    Handle level_at(std::uint64_t offset) const;

private:
    void copy(Handle buffer, bool to_array) const;
    void copy_packed(std::uint32_t level, Handle buffer, bool to_array) const;

    Device& device_;
    ImageShape shape_;
    std::vector<Owned> levels_;
};

// A texture or surface object.
class DeviceObject {
public:
    // Over `array` if there is one, and else over the buffer that holds its first texel at `address`. Throws Error.
    DeviceObject(Device& device, const ImageObject& object, const DeviceArray* array, Handle address);

    const ImageObject& recorded() const { return object_; }
    // What a kernel is given.
    Handle handle() const { return record_ ? record_.get() : native_.get(); }
    // To be called before each dispatch.
    void refresh() const;

private:
    TextureSource buffer_source();
    void add_surface_record();

    Device& device_;
    ImageObject object_;
    Handle address_;
    Owned aligned_copy_;  // of a buffer whose address or pitch HIP would not take
    Owned native_;
    Owned record_;
};

}  // namespace d4r::replay::hip
