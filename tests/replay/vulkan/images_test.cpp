// Textures and surfaces: formats, samplers, geometries, and images that share their bytes.
#include "tests/replay/vulkan/rig.h"

namespace d4r::replay::vulkan {
namespace {

using Halves = std::vector<std::uint16_t>;
using testing::FloatNear;
using testing::Pointwise;

constexpr TexelFormat r32f{ChannelFormat::float32, 1};
constexpr TexelFormat r16f{ChannelFormat::float16, 1};

Bytes counting(std::uint32_t count) {
    Floats values(count);
    for (std::uint32_t index = 0; index < count; ++index) {
        values[index] = static_cast<float>(index);
    }
    return bytes_from(values);
}

// The dispatch stores `expression`, a vec4 of the binding at 1, which is declared as `type image`.
Dispatch reading(Rig& rig, const std::string& type, const std::string& expression, const Binding& image,
                 ResourceId result) {
    return rig.dispatch(text("layout(binding = 0) buffer Result {{ vec4 result; }};\n"
                             "layout(binding = 1) {} image;\nvoid main() {{ result = vec4({}); }}",
                             type.find("uniform") == std::string::npos ? "uniform " + type : type, expression),
                        {buffer_at(0, result), image});
}

Floats read_image(Rig& rig, const std::string& type, const std::string& expression, const Binding& image) {
    const ResourceId result = rig.buffer(bytes_from(Floats(4, -99)));
    rig.run({reading(rig, type, expression, image, result)});
    return rig.contents<float>(result);
}

std::string refusal_to_read(Rig& rig, const std::string& type, const std::string& expression, const Binding& image) {
    return rig.refusal_of(reading(rig, type, expression, image, rig.buffer(Bytes(16))));
}

VULKAN_TEST(ReadsEachFormatAsCudaDoes) {
    struct Case {
        ChannelFormat format;
        std::uint32_t flags;
        const char* type;
        Words texel;  // of four channels; the formats with fewer take the first of them
        Floats expected;
    };
    constexpr std::uint32_t raw_bits = Sampler::read_as_integer;
    const Case cases[] = {
        {ChannelFormat::unsigned8, 0, "sampler2D", {0x330000ff}, {1, 0, 0, 0.2F}},
        {ChannelFormat::unsigned8, raw_bits, "usampler2D", {0x040302ff}, {255, 2, 3, 4}},
        {ChannelFormat::signed8, 0, "sampler2D", {0x00817f80}, {-1, 1, -1, 0}},
        {ChannelFormat::signed8, raw_bits, "isampler2D", {0x00817f80}, {-128, 127, -127, 0}},
        {ChannelFormat::unsigned16, 0, "sampler2D", {0x3333ffff, 0}, {1, 0.2F, 0, 0}},
        {ChannelFormat::unsigned16, raw_bits, "usampler2D", {0x2ffff, 0x40003}, {65535, 2, 3, 4}},
        {ChannelFormat::signed16, 0, "sampler2D", {0x7fff8000, 0}, {-1, 1, 0, 0}},
        {ChannelFormat::signed16, raw_bits, "isampler2D", {0x2ffff, 0x40003}, {-1, 2, 3, 4}},
        {ChannelFormat::unsigned32, 0, "usampler2D", {1 << 20, 2, 3, 4}, {1 << 20, 2, 3, 4}},
        {ChannelFormat::signed32, 0, "isampler2D", {0xffffffff, 2, 3, 4}, {-1, 2, 3, 4}},
        {ChannelFormat::float16, 0, "sampler2D", {0xc0003c00, 0x44003800}, {1, -2, 0.5, 4}},
        {ChannelFormat::float32, 0, "sampler2D", {0x3f800000, 0xc0000000, 0, 0x40800000}, {1, -2, 0, 4}},
        {ChannelFormat::unorm10_10_10_2, 0, "sampler2D", {0x7ff003ff}, {1, 0, 1, 1.0F / 3}},
        {ChannelFormat::unorm8x4, raw_bits, "sampler2D", {0x330000ff}, {1, 0, 0, 0.2F}},
        {ChannelFormat::unorm8x4, Sampler::srgb, "sampler2D", {0x330033ff}, {1, 0.0331F, 0, 0.2F}},
        {ChannelFormat::snorm8x4, 0, "sampler2D", {0x00817f80}, {-1, 1, -1, 0}},
        {ChannelFormat::unorm16x2, 0, "sampler2D", {0x3333ffff}, {1, 0.2F}},
        {ChannelFormat::snorm16x1, 0, "sampler2D", {0x8000}, {-1}},
    };
    const ResourceId result = rig.buffer(Bytes(16));
    std::map<std::string, Dispatch> by_type;
    for (const char* type : {"sampler2D", "usampler2D", "isampler2D"}) {
        by_type[type] = reading(rig, type, "texelFetch(image, ivec2(0), 0)", {}, result);
    }
    for (const Case& each : cases) {
        for (const std::uint32_t channels : {1, 2, 4}) {
            const TexelFormat texel{each.format, channels};
            if (!texel.is_known()) {
                continue;
            }
            Bytes bytes = bytes_from(each.texel);
            bytes.resize(texel.texel_bytes());
            Dispatch& fetch = by_type.at(each.type);
            fetch.native->bindings[1] = rig.texture_at(1, rig.array({texel, 1, 1}, bytes), {.flags = each.flags});
            rig.run({fetch});
            Floats expected{0, 0, 0, 1};
            std::copy_n(each.expected.begin(), channels, expected.begin());
            EXPECT_THAT(rig.contents<float>(result), Pointwise(FloatNear(5e-4F), expected))
                << texel.name() << each.flags;
        }
    }
}

VULKAN_TEST(SamplesWithTheRecordedSampler) {
    const ResourceId image = rig.array({r32f, 4, 2}, counting(8));
    const auto along_row = [&](const Sampler& sampler, const char* places, float y) {
        return read_image(
            rig, "sampler2D",
            text("textureLod(image, vec2(vec4({0}).x, {1}), 0).x, textureLod(image, vec2(vec4({0}).y, {1}), 0).x,"
                 "textureLod(image, vec2(vec4({0}).z, {1}), 0).x, textureLod(image, vec2(vec4({0}).w, {1}), 0).x",
                 places, y),
            rig.texture_at(1, image, sampler));
    };
    const auto normalised = [&](AddressMode mode) {
        return along_row({.address_modes = {mode, mode, mode},
                          .flags = Sampler::normalized_coordinates,
                          .border_bits = {std::bit_cast<std::uint32_t>(-7.5F)}},
                         "-0.375, 0.125, 0.875, 1.125", 0.75F);
    };
    EXPECT_THAT(normalised(AddressMode::clamp), ElementsAre(4, 4, 7, 7));
    EXPECT_THAT(normalised(AddressMode::wrap), ElementsAre(6, 4, 7, 4));
    EXPECT_THAT(normalised(AddressMode::mirror), ElementsAre(5, 4, 7, 7));
    EXPECT_THAT(normalised(AddressMode::border), ElementsAre(-7.5, 4, 7, -7.5));
    // Unnormalised coordinates clamp where the sampler says that they wrap.
    EXPECT_THAT(along_row({.filter = FilterMode::linear}, "-3, 1, 2.75, 9", 1), ElementsAre(2, 2.5, 4.25, 5));
    EXPECT_THAT(along_row({.address_modes = {AddressMode::border}}, "-1, 0.5, 3.5, 4", 1), ElementsAre(0, 4, 7, 0));

    const Sampler integer_border{
        .address_modes = {AddressMode::border}, .flags = Sampler::read_as_integer, .border_bits = {0x1fe, 2, 3, 4}};
    EXPECT_THAT(read_image(rig, "isampler2D", "textureLod(image, vec2(-1, 0), 0)",
                           rig.texture_at(1, rig.array({{ChannelFormat::signed8, 4}, 1, 1}), integer_border)),
                ElementsAre(-2, 2, 3, 4));
    EXPECT_THAT(read_image(rig, "sampler2D", "textureGather(image, vec2(0.5))",
                           rig.texture_at(1, image, {.flags = Sampler::normalized_coordinates})),
                ElementsAre(5, 6, 2, 1));
}

VULKAN_TEST(BindsEveryGeometry) {
    constexpr std::uint32_t layered = ImageShape::layered;
    constexpr std::uint32_t cube = ImageShape::cubemap;
    const Sampler sampler{
        .flags = Sampler::normalized_coordinates, .mip_filter = FilterMode::linear, .max_mip_level = 9};
    const auto first_of = [&](const ImageShape& shape, const char* type, const char* expression,
                              const std::optional<ResourceView>& view = {}) {
        const ResourceId image = rig.array(shape, counting(shape.byte_size() / 4));
        return read_image(rig, type, expression, rig.object_at(1, image, {.sampler = sampler, .view = view}))[0];
    };
    EXPECT_EQ(first_of({r32f, 5}, "sampler1D", "texelFetch(image, 3, 0)"), 3);
    EXPECT_EQ(first_of({r32f, 5}, "sampler2D", "texelFetch(image, ivec2(3, 0), 0)"), 3);
    EXPECT_EQ(first_of({r32f, 5, 0, 3, 0, layered}, "sampler1DArray", "texelFetch(image, ivec2(3, 2), 0)"), 13);
    EXPECT_EQ(first_of({r32f, 3, 2, 3, 0, layered}, "sampler2DArray", "texelFetch(image, ivec3(1, 1, 2), 0)"), 16);
    EXPECT_EQ(first_of({r32f, 3, 2, 3}, "sampler3D", "texelFetch(image, ivec3(1, 1, 2), 0)"), 16);
    EXPECT_EQ(first_of({r32f, 1, 1, 6, 0, cube}, "samplerCube", "textureLod(image, vec3(0, -1, 0), 0)"), 3);
    EXPECT_EQ(
        first_of({r32f, 1, 1, 12, 0, cube | layered}, "samplerCubeArray", "textureLod(image, vec4(0, 0, 1, 1), 0)"),
        10);
    EXPECT_EQ(first_of({r32f, 4, 4, 4, 3}, "sampler3D", "texelFetch(image, ivec3(1), 1)"), 64 + 7);
    // Halfway between texel (0, 0) of level 1, and level 2.
    EXPECT_EQ(first_of({r32f, 4, 4, 0, 3}, "sampler2D", "textureLod(image, vec2(0.25), 1.5)"), 18);
    EXPECT_EQ(first_of({r32f, 2, 2, 3, 2, layered}, "sampler2DArray", "texelFetch(image, ivec3(0, 0, 1), 0)",
                       ResourceView{.first_level = 1, .last_level = 7, .first_layer = 1, .last_layer = 2}),
              12 + 2);
    // CU_RES_VIEW_FORMAT_UINT_1X32 reads the bits of 1.0.
    EXPECT_EQ(
        first_of({r32f, 2, 1}, "usampler2D", "texelFetch(image, ivec2(1, 0), 0) >> 23", ResourceView{.format = 13}),
        127);
}

VULKAN_TEST(ReadsPitchedAndLinearTexturesAsTheirBuffersChange) {
    const ResourceId memory = rig.buffer(counting(256));
    const Binding rows =
        rig.object_at(1, memory, {.storage = ImageStorage::pitched, .shape = {r32f, 3, 2}, .row_pitch = 32}, 512);
    const Binding line = rig.object_at(1, memory, {.storage = ImageStorage::linear, .shape = {r32f, 100}}, 512);
    EXPECT_THAT(read_image(rig, "samplerBuffer", "texelFetch(image, 9).x, textureSize(image), 0, 0", line),
                ElementsAre(137, 100, 0, 0));

    const ResourceId result = rig.buffer(Bytes(16));
    const Dispatch fetch = reading(rig, "sampler2D", "texelFetch(image, ivec2(1), 0)", rows, result);
    rig.run({fetch});
    EXPECT_EQ(rig.contents<float>(result)[0], 137);
    rig.run({rig.dispatch("layout(binding = 0) buffer B { float at[]; }; void main() { at[137] = -1; }",
                          {buffer_at(0, memory)}),
             fetch});
    EXPECT_EQ(rig.contents<float>(result)[0], -1);
    rig.overwrite(memory, Bytes(1024));
    rig.run({fetch});
    EXPECT_EQ(rig.contents<float>(result)[0], 0);
}

VULKAN_TEST(WritesSurfacesInTheDeclaredFormat) {
    const ResourceId halves = rig.array({r16f, 3, 1}, bytes_from(Halves{1, 0x7d01, 3}));
    const ResourceId bytes = rig.array({{ChannelFormat::snorm8x4, 4}, 2, 1}, bytes_from(Words{0x80808080, 0}));
    const ResourceId packed = rig.array({{ChannelFormat::unorm10_10_10_2, 4}, 1, 1});
    const ResourceId counts = rig.array({{ChannelFormat::unsigned32, 1}, 1, 1, 2}, bytes_from(Words{0, 5}));
    rig.run({rig.dispatch(
        R"(
        layout(binding = 0, r16ui) uniform uimage2D halves;
        layout(binding = 1) writeonly uniform image2D bytes;
        layout(binding = 2, rgb10_a2) uniform image2D packed;
        layout(binding = 3, r32ui) uniform uimage3D counts;
        void put(writeonly image2D image) { imageStore(image, ivec2(1, 0), vec4(1, -1, 0, 2)); }
        void main() {
            imageStore(halves, ivec2(0), imageLoad(halves, ivec2(1, 0)));
            imageStore(halves, ivec2(3, 0), uvec4(9));
            put(bytes);
            imageStore(packed, ivec2(0), vec4(1, 0, 1, 1));
            imageAtomicAdd(counts, ivec3(0, 0, 1), 2);
        })",
        {rig.surface_at(0, halves), rig.surface_at(1, bytes), rig.surface_at(2, packed), rig.surface_at(3, counts)})});
    EXPECT_THAT(rig.contents<std::uint16_t>(halves), ElementsAre(0x7d01, 0x7d01, 3));
    EXPECT_THAT(rig.contents(bytes), ElementsAre(0x80808080, 0x7f00817f));
    EXPECT_THAT(rig.contents(packed), ElementsAre(0xfff003ff));
    EXPECT_THAT(rig.contents(counts), ElementsAre(0, 7));
}

VULKAN_TEST(SharesOneArrayBetweenTexturesAndSurfaces) {
    const ResourceId image = rig.array({r16f, 2, 2, 0, 2}, bytes_from(Halves{0x3c00, 0, 0, 0, 0}));
    const ResourceId result = rig.buffer(Bytes(16));
    const Binding whole = rig.texture_at(1, image);
    const auto level = [&](std::uint32_t size, std::uint64_t offset) {
        return rig.object_at(0, image, {ObjectKind::surface, ImageStorage::array_level, {r16f, size, size}}, offset);
    };
    Dispatch doubling = rig.dispatch(R"(
        layout(binding = 0, r16ui) uniform uimage2D to;
        layout(binding = 1) uniform sampler2D from;
        void main() {
            imageStore(to, imageSize(to) - 1, uvec4(packHalf2x16(vec2(2 * texelFetch(from, ivec2(0), 0).x, 0))));
        })",
                                     {level(1, 8), whole});
    rig.run({doubling, reading(rig, "sampler2D", "texelFetch(image, ivec2(0), 1)", whole, result)});
    EXPECT_EQ(rig.contents<float>(result)[0], 2);
    EXPECT_THAT(rig.contents<std::uint16_t>(image), ElementsAre(0x3c00, 0, 0, 0, 0x4000));

    // The same texels in two formats, first as a texture alone.
    const ResourceId plain = rig.array({r16f, 2, 1}, bytes_from(Halves{0x4200, 0}));
    const Binding texture = rig.texture_at(1, plain);
    const Dispatch second = reading(rig, "sampler2D", "texelFetch(image, ivec2(1, 0), 0)", texture, result);
    rig.run({second});
    doubling.native->bindings = {rig.surface_at(0, plain), texture};
    rig.run({second, doubling, second});
    EXPECT_EQ(rig.contents<float>(result)[0], 6);
    EXPECT_THAT(rig.contents<std::uint16_t>(plain), ElementsAre(0x4200, 0x4600));
}

VULKAN_TEST(GivesUnboundHandlesOneTexelOfZeros) {
    const Binding texture{1, BindingKind::unbound_texture};
    EXPECT_THAT(read_image(rig, "sampler2D", "textureLod(image, vec2(0.3), 0)", texture), ElementsAre(0, 0, 0, 0));
    EXPECT_THAT(read_image(rig, "usamplerCube", "textureLod(image, vec3(1), 0)", texture), ElementsAre(0, 0, 0, 0));
    EXPECT_THAT(read_image(rig, "isamplerBuffer", "texelFetch(image, 0)", texture), ElementsAre(0, 0, 0, 0));
    EXPECT_THAT(read_image(rig, "layout(rgba16f) uniform image2D", "imageLoad(image, ivec2(0)).xw, imageSize(image)",
                           {1, BindingKind::unbound_surface}),
                ElementsAre(0, 0, 1, 1));
}

VULKAN_TEST(NamesImagesThatDoNotFitTheirDeclarations) {
    const ResourceId plane = rig.array({r16f, 2, 2});
    const Binding texture = rig.texture_at(1, plane);
    const Binding surface = rig.surface_at(1, plane);
    const char* const fetch = "texelFetch(image, ivec2(0), 0)";
    const char* const load = "imageLoad(image, ivec2(0))";
    EXPECT_THAT(
        refusal_to_read(rig, "isampler2D", fetch, texture),
        HasSubstr("binding 1 (image) is the 2x2 r16f texture: it reads as r16f, so declare it as sampler2D, not"));
    EXPECT_THAT(refusal_to_read(rig, "sampler3D", "texelFetch(image, ivec3(0), 0)", texture),
                HasSubstr("declare it as sampler2D, not sampler3D"));
    EXPECT_THAT(refusal_to_read(rig, "sampler2D", fetch, surface), HasSubstr("as sampler2D, but it is a surface"));
    EXPECT_THAT(refusal_to_read(rig, "layout(r32ui) uniform uimage2D", load, surface),
                HasSubstr("declares it as r32ui"));
    EXPECT_THAT(refusal_to_read(rig, "layout(r16) uniform image2D", load, surface), HasSubstr("declares it as r16;"));
    EXPECT_THAT(refusal_to_read(rig, "sampler2D", "textureLodOffset(image, vec2(0), 0, ivec2(1))", texture),
                HasSubstr("takes unnormalised coordinates"));
    EXPECT_THAT(
        refusal_to_read(rig, "sampler2D", fetch, {.index = 1, .kind = BindingKind::texture, .object = surface.object}),
        HasSubstr("which is not a texture of this launch"));
    EXPECT_THAT(refusal_to_read(rig, "sampler2D", fetch, rig.object_at(1, plane, {}, 2)), HasSubstr("no device makes"));
    EXPECT_THAT(refusal_to_read(rig, "sampler2D", fetch, rig.object_at(1, plane, {.view = ResourceView{.format = 25}})),
                HasSubstr("block-compressed"));
    EXPECT_THAT(refusal_to_read(rig, "sampler2D", fetch, rig.texture_at(1, rig.array({r16f, 100000, 1}))),
                HasSubstr("the largest such image on"));
    const Sampler filtering{.filter = FilterMode::linear};
    EXPECT_THAT(refusal_to_read(rig, "usampler2D", "textureLod(image, vec2(0), 0)",
                                rig.texture_at(1, rig.array({{ChannelFormat::unsigned32, 1}, 1, 1}), filtering)),
                HasSubstr("cannot filter r32ui images"));
}

}  // namespace
}  // namespace d4r::replay::vulkan
