// Descriptions of images and samplers. Enumerators carry the CUDA driver's numbers, which archives store.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

namespace d4r {

// CUarray_format. An archive may hold other values, such as block-compressed and YUV formats.
enum class ChannelFormat : std::uint32_t {
    unsigned8 = 1,
    unsigned16 = 2,
    unsigned32 = 3,
    signed8 = 8,
    signed16 = 9,
    signed32 = 10,
    float16 = 16,
    float32 = 32,
    unorm10_10_10_2 = 80,
    unorm8x1 = 192,
    unorm8x2 = 193,
    unorm8x4 = 194,
    unorm16x1 = 195,
    unorm16x2 = 196,
    unorm16x4 = 197,
    snorm8x1 = 198,
    snorm8x2 = 199,
    snorm8x4 = 200,
    snorm16x1 = 201,
    snorm16x2 = 202,
    snorm16x4 = 203,
};

enum class ChannelKind { unsigned_integer, signed_integer, floating, unorm, snorm };

struct TexelFormat {
    ChannelFormat format = ChannelFormat::unsigned8;
    std::uint32_t channels = 1;  // 1, 2 or 4

    // Whether the project knows this format's layout. The functions below, apart from name(), throw Error if not.
    bool is_known() const;
    ChannelKind kind() const;
    std::uint32_t channel_bits() const;  // 10 for the packed format, whose fourth channel has 2
    std::uint32_t texel_bytes() const;
    std::string name() const;  // "rgba16f", "r32u", "rgba8_snorm", "rgb10_a2"

    friend bool operator==(const TexelFormat&, const TexelFormat&) = default;
};

// The texels of one mip level in each direction, each at least 1. Layers and cube faces count as slices.
struct LevelExtent {
    std::uint32_t width = 1;
    std::uint32_t height = 1;
    std::uint32_t slices = 1;
};

// An array's shape, in CUDA's conventions. Its bytes are laid out level after level, then slice after slice, then row
// after row, with no padding.
struct ImageShape {
    // CUDA_ARRAY3D_* bits.
    static constexpr std::uint32_t layered = 1;
    static constexpr std::uint32_t surface_access = 2;
    static constexpr std::uint32_t cubemap = 4;
    static constexpr std::uint32_t gather = 8;

    TexelFormat texel;
    std::uint32_t width = 0;
    std::uint32_t height = 0;      // 0 for one-dimensional images
    std::uint32_t depth = 0;       // 0 unless three-dimensional; the layers, or six times the cubes, with those flags
    std::uint32_t mip_levels = 0;  // 0 for a plain array, else the levels of a mipmapped one
    std::uint32_t flags = 0;

    std::uint32_t level_count() const { return mip_levels == 0 ? 1 : mip_levels; }
    LevelExtent extent(std::uint32_t level) const;
    // Throws Error for an unknown format, or a size that no device could hold.
    std::uint64_t level_offset(std::uint32_t level) const;
    std::uint64_t byte_size() const { return level_offset(level_count()); }
    std::string name() const;  // "1280x720 rgba16f"

    friend bool operator==(const ImageShape&, const ImageShape&) = default;
};

enum class AddressMode : std::uint32_t { wrap = 0, clamp = 1, mirror = 2, border = 3 };
enum class FilterMode : std::uint32_t { point = 0, linear = 1 };

// CUDA_TEXTURE_DESC.
struct Sampler {
    // CU_TRSF_* bits.
    static constexpr std::uint32_t read_as_integer = 0x01;
    static constexpr std::uint32_t normalized_coordinates = 0x02;
    static constexpr std::uint32_t srgb = 0x10;
    static constexpr std::uint32_t disable_trilinear_optimization = 0x20;
    static constexpr std::uint32_t seamless_cubemap = 0x40;

    std::array<AddressMode, 3> address_modes{};
    FilterMode filter = FilterMode::point;
    std::uint32_t flags = 0;
    std::uint32_t max_anisotropy = 0;
    FilterMode mip_filter = FilterMode::point;
    float mip_bias = 0;
    float min_mip_level = 0;
    float max_mip_level = 0;
    std::array<std::uint32_t, 4> border_bits{};  // each channel's 32 bits, since integer formats read them as integers

    friend bool operator==(const Sampler&, const Sampler&) = default;
};

// CUDA_RESOURCE_VIEW_DESC: a texture's own reading of an array's format, levels and layers.
struct ResourceView {
    std::uint32_t format = 0;  // CUresourceViewFormat
    std::uint32_t width = 0;
    std::uint32_t height = 0;
    std::uint32_t depth = 0;
    std::uint32_t first_level = 0;
    std::uint32_t last_level = 0;
    std::uint32_t first_layer = 0;
    std::uint32_t last_layer = 0;

    friend bool operator==(const ResourceView&, const ResourceView&) = default;
};

enum class ObjectKind : std::uint32_t { texture = 1, surface = 2 };

// What a texture or surface object was made over.
enum class ImageStorage : std::uint32_t {
    array = 0,        // a whole array, plain or mipmapped
    array_level = 1,  // one level of a mipmapped array
    linear = 2,       // a buffer, fetched by index
    pitched = 3,      // a buffer, as rows
};

// How a texture or surface object reads its bytes.
struct ImageDescription {
    ObjectKind kind = ObjectKind::texture;
    ImageStorage storage = ImageStorage::array;
    ImageShape shape;             // for array_level, the level alone as a plain array
    std::uint64_t row_pitch = 0;  // pitched storage only
    Sampler sampler;              // textures only
    std::optional<ResourceView> view;

    // From the first texel to the end of the last one.
    std::uint64_t byte_size() const;
    // The format that its resource view reads the texels in. Throws Error for a block-compressed one.
    TexelFormat viewed_texel() const;

    friend bool operator==(const ImageDescription&, const ImageDescription&) = default;
};

}  // namespace d4r
