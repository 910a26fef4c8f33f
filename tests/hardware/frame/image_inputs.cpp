// Makes the images and kernels of the texture and surface families.
#include "tests/hardware/frame/image_inputs.h"

#include "formats/ids.h"

namespace d4r::hardware {

std::vector<TexelFormat> all_texel_formats() {
    std::vector<TexelFormat> formats;
    for (std::uint32_t number = 0; number < 256; ++number) {
        for (const std::uint32_t channels : {1, 2, 4}) {
            if (const TexelFormat format{ChannelFormat{number}, channels}; format.is_known()) {
                formats.push_back(format);
            }
        }
    }
    return formats;
}

ImageShape random_shape(Random& random, const ImageGeometry& geometry, TexelFormat format) {
    constexpr std::uint32_t sizes[] = {1, 2, 3, 4, 5, 7, 8, 11, 13, 16, 19, 27};
    ImageShape shape{.texel = format, .width = random.pick(sizes), .flags = geometry.flags};
    if (geometry.dimensions > 1) {
        shape.height = geometry.is_cube() ? shape.width : random.pick(sizes);
    }
    if (geometry.dimensions == 3) {
        shape.depth = random.between(1, 9);
    } else if (geometry.flags != 0) {
        shape.depth = (geometry.is_layered() ? random.between(1, 3) : 1) * (geometry.is_cube() ? 6 : 1);
    }
    return shape;
}

Bytes random_texels(Random& random, const ImageDescription& description) {
    Bytes texels = random.bytes(description.byte_size());
    const TexelFormat& texel = description.shape.texel;
    if (texel.kind() != ChannelKind::floating) {
        return texels;
    }
    const FloatFormat format = texel.channel_bits() == 16 ? f16_format : f32_format;
    const std::size_t size = format.bits() / 8;
    const int spread = random.between(1, 14);
    for (std::size_t offset = 0; offset + size <= texels.size(); offset += size) {
        const std::uint64_t bits =
            random.one_in(24) ? random.edgy_float(format) : random.finite_float(format, -spread, spread);
        std::memcpy(&texels[offset], &bits, size);
    }
    return texels;
}

std::string operand_vector(unsigned first, unsigned count) {
    std::string result = text("{{%i{}", first);
    for (unsigned index = 1; index < count; ++index) {
        result += text(", %i{}", first + index);
    }
    return result + (count == 3 ? ", %i15}" : "}");
}

std::string image_operand(const ImageGeometry& geometry) {
    const unsigned layers = geometry.is_layered() ? 1 : 0;
    return text("[%t, {}]", operand_vector(1 - layers, geometry.coordinates() + layers));
}

Case& add_image_case(Cases& cases, const std::string& name, const ImageDescription& description, const Data& texels,
                     const std::vector<ImageOperands>& items, const std::string& statements) {
    Case& added = cases.add(name, items.size());
    added.arguments = {image("t", description, texels), input("a", items), output("d", 16 * items.size())};
    added.body = item_prologue(added) + R"(.reg .b32 %i<16>, %o<4>;
.reg .b16 %h<4>;
.reg .b64 %w<2>;
.reg .pred %p;
ld.v4.b32 {%i0, %i1, %i2, %i3}, [%a];
ld.v4.b32 {%i4, %i5, %i6, %i7}, [%a+16];
ld.v4.b32 {%i8, %i9, %i10, %i11}, [%a+32];
ld.v4.b32 {%i12, %i13, %i14, %i15}, [%a+48];
mov.b32 %o0, 0;
mov.b32 %o1, 0;
mov.b32 %o2, 0;
mov.b32 %o3, 0;
)" + statements + "\nst.v4.b32 [%d], {%o0, %o1, %o2, %o3};";
    added.explain = [description](std::size_t, std::uint64_t) {
        const Sampler& sampler = description.sampler;
        return text("{}; address modes {} {} {}, filters {} {}, flags {:#x}, anisotropy {}, bias {}, levels {} to {}",
                    description.shape.name(), raw(sampler.address_modes[0]), raw(sampler.address_modes[1]),
                    raw(sampler.address_modes[2]), raw(sampler.filter), raw(sampler.mip_filter), sampler.flags,
                    sampler.max_anisotropy, sampler.mip_bias, sampler.min_mip_level, sampler.max_mip_level);
    };
    return added;
}

}  // namespace d4r::hardware
