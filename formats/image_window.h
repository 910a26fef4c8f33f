// Vulkan's image views, and the plain images that stand in for them, so that a kernel gets the same bits from a device
// that has only CUDA's textures and surfaces.
#pragma once

#include "formats/bytes.h"
#include "formats/image.h"
#include "formats/image_access.h"

namespace d4r {

enum class Component : std::uint32_t { red = 0, green = 1, blue = 2, alpha = 3, zero = 4, one = 5 };

// What a Vulkan image view has beyond any CUDA object. An object with a window lies over a whole array, and its shape
// is the view's own: its levels, its layers and its format, which may be any of the size of the array's.
struct ImageWindow {
    std::uint32_t first_level = 0;
    std::uint32_t first_layer = 0;  // or face, or slice of a volume
    // Where each result of a texture read comes from. None names a channel that the format lacks.
    std::array<Component, 4> components{Component::red, Component::green, Component::blue, Component::alpha};

    friend bool operator==(const ImageWindow&, const ImageWindow&) = default;
};

// A window is kept as a kind of resource view that no CUDA driver takes, so that nothing can overlook it.
ResourceView as_resource_view(const ImageWindow& window);
std::optional<ImageWindow> window_of(const ImageDescription& description);

// Whether a description with a window lies within an array of this shape, and is well formed.
bool window_fits(const ImageDescription& description, const ImageShape& array);
// The components of a view with no swizzle. Vulkan reads a missing alpha as 1, where CUDA reads 0.
std::array<Component, 4> plain_components(const TexelFormat& texel);

// What an array of this format is to a device: the same, or plain words where CUDA lacks the format.
TexelFormat storage_format(const TexelFormat& texel);
// The CUDA format that holds the same values, and that the texture unit filters in the same way.
TexelFormat holding_format(const TexelFormat& texel);
// An image in that format.
ImageShape holding_shape(ImageShape shape);
Bytes holding_texels(const ImageShape& shape, ByteView texels);

class StandIn {
public:
    // The window must fit. The less the access, the more often the array itself can serve.
    // Throws Error, with the reason, if no plain image gives the same bits.
    StandIn(const ImageDescription& viewed, const ImageShape& array, const ImageAccess& access);

    // It has no window.
    const ImageDescription& description() const { return plain_; }
    // If the description can be laid over the array itself, at this offset, nothing need be copied.
    std::optional<std::uint64_t> offset_in_array() const;

    // These take all of the array's bytes, and description().byte_size() of the stand-in's.
    void fill(ByteView array, MutableByteView texels) const;
    // Only texels that differ between the stand-in's two states are written.
    void write_back(ByteView before, ByteView after, MutableByteView array) const;

    // The byte of the stand-in for one of the array's, if the window has that, and the other way round. Where texels
    // are converted, these find the same channel of the same texel.
    std::optional<std::uint64_t> place_of(std::uint64_t in_array) const;
    std::uint64_t origin_of(std::uint64_t in_stand_in) const;

    friend bool operator==(const StandIn&, const StandIn&) = default;

private:
    void plan_texture(bool uses_alpha);
    void plan_surface(const ImageAccess& access);
    std::uint32_t channel_of(const std::byte* texel, Component component) const;
    template <typename Visit>
    void for_each_level(const Visit& visit) const;

    ImageShape array_;
    TexelFormat viewed_;
    ImageWindow window_;
    ImageDescription plain_;
    bool converts_ = false;
};

}  // namespace d4r
