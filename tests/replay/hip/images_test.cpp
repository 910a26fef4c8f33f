// Textures and surfaces on the hip back end, in the formats that HIP lacks too.
#include "formats/texels.h"
#include "tests/replay/hip/fixture.h"

namespace d4r::test {
namespace {

constexpr std::uint32_t image_width = 24;
constexpr std::uint32_t image_height = 3;
constexpr TexelFormat rgba8{ChannelFormat::unorm8x4, 4};
constexpr TexelFormat rgba32f{ChannelFormat::float32, 4};
constexpr TexelFormat rgb10_a2{ChannelFormat::unorm10_10_10_2, 4};

class ImageFixture : public HipFixture {
protected:
    static ImageShape shape_of(TexelFormat texel) { return {texel, image_width, image_height}; }

    // As floats these are ordinary numbers.
    static Bytes pattern(std::uint64_t size) {
        Bytes bytes(size);
        for (std::uint64_t index = 0; index < size; ++index) {
            bytes[index] = std::byte(index % 4 == 3 ? 0x3f + index / 4 % 2 : index * 37 + index / 256);
        }
        return bytes;
    }

    static std::vector<float> decoded(TexelFormat texel, ByteView bytes) {
        std::vector<float> values(bytes.size() / texel.texel_bytes() * 4);
        decode_texels(texel, bytes, values);
        return values;
    }

    ImageObject object_over_array(const ImageShape& shape, ObjectKind kind) {
        const ResourceId array = add({.kind = ResourceKind::array, .size = shape.byte_size(), .shape = shape});
        return {.handle = ObjectHandle{raw(array)}, .resource = array, .description = {.kind = kind, .shape = shape}};
    }

    replay::Plan image_plan(const std::string& kernel, const ImageObject& object, ResourceId buffer) {
        if (module_ == ModuleId{}) {
            module_ = load(replay::compile_hip(request_for("images.hip", target())).image);
        }
        const bool is_texture = object.description.kind == ObjectKind::texture;
        replay::Plan plan = plan_for(module_, kernel, {.grid = {image_height}, .block = {image_width}},
                                     ImageArguments{raw(object.handle), pointer_to<void>(buffer), image_width},
                                     {{0, is_texture ? replay::SiteKind::texture : replay::SiteKind::surface}, {8}});
        plan.objects = {object};
        return plan;
    }

    std::vector<float> sampled(const ImageObject& texture) {
        const ResourceId buffer = add({.size = shape_of(rgba32f).byte_size()});
        run(image_plan("sample", texture, buffer));
        download(buffer);
        return decoded(rgba32f, contents[buffer]);
    }

    Bytes painted(const std::string& kernel, const ImageObject& surface, ByteView texels) {
        const ResourceId buffer = add({.size = texels.size()});
        write(buffer, texels);
        run(image_plan(kernel, surface, buffer));
        download(surface.resource);
        return contents[surface.resource];
    }

private:
    ModuleId module_{};
};

using HipImages = OnEachPlatform<ImageFixture>;
D4R_ON_EACH_PLATFORM(HipImages);
using HipMockImages = OnMock<ImageFixture>;

TEST_P(HipImages, TexturesReadArraysAndRowsOfBuffers) {
    for (const TexelFormat& texel : {rgba8, rgba32f, rgb10_a2}) {
        const ImageObject texture = object_over_array(shape_of(texel), ObjectKind::texture);
        write(texture.resource, pattern(shape_of(texel).byte_size()));
        EXPECT_EQ(sampled(texture), decoded(texel, contents[texture.resource])) << texel.name();
    }
    // HIP takes the first as it lies, and the second only as a copy, which must follow the buffer.
    for (const auto& [offset, pitch] : {std::pair<std::uint64_t, std::uint64_t>{0, 512}, {32, 160}}) {
        const ResourceId buffer = add({.size = offset + pitch * image_height});
        const ImageDescription rows{.storage = ImageStorage::pitched, .shape = shape_of(rgba8), .row_pitch = pitch};
        const ImageObject texture{ObjectHandle{77}, buffer, offset, rows};
        EXPECT_THAT(sampled(texture), testing::Each(0));
        write(buffer, pattern(contents[buffer].size()));
        Bytes texels;
        for (std::uint32_t row = 0; row < image_height; ++row) {
            const ByteView bytes = ByteView(contents[buffer]).subspan(offset + row * pitch, 4 * image_width);
            texels.insert(texels.end(), bytes.begin(), bytes.end());
        }
        EXPECT_EQ(sampled(texture), decoded(rgba8, texels)) << pitch;
    }
    ImageShape levels = shape_of(rgba8);
    levels.mip_levels = 2;
    EXPECT_THAT(refusal_of(image_plan("sample", object_over_array(levels, ObjectKind::texture), {})),
                testing::HasSubstr("no textures over several mip levels"));
}

TEST_P(HipImages, SurfacesComeBackInTheRecordedFormat) {
    const Bytes bytes = pattern(shape_of(rgba8).byte_size());
    EXPECT_EQ(painted("paint_bytes", object_over_array(shape_of(rgba8), ObjectKind::surface), bytes), bytes);
    const std::vector<float> values = decoded(rgb10_a2, bytes);
    EXPECT_EQ(painted("paint_floats", object_over_array(shape_of(rgb10_a2), ObjectKind::surface),
                      std::as_bytes(std::span(values))),
              bytes);

    // A level of a mipmapped array, beside levels and a volume that must keep their bytes.
    const ImageShape pyramid{rgba8, 2 * image_width, 2 * image_height, 0, 3};
    ImageObject level = object_over_array(pyramid, ObjectKind::surface);
    level.offset = pyramid.level_offset(1);
    level.description = {.kind = ObjectKind::surface, .storage = ImageStorage::array_level, .shape = shape_of(rgba8)};
    Bytes expected = pattern(pyramid.byte_size());
    write(level.resource, expected);
    std::copy(bytes.begin(), bytes.end(), expected.begin() + static_cast<std::ptrdiff_t>(level.offset));
    EXPECT_EQ(painted("paint_bytes", level, bytes), expected);

    const ImageObject volume = object_over_array({rgba8, 5, 4, 3}, ObjectKind::surface);
    write(volume.resource, pattern(240));
    replay::Plan plan = image_plan("paint_bytes", level, add({.size = bytes.size()}));
    plan.objects.push_back(volume);
    run(plan);
    contents[volume.resource] = Bytes(240);
    download(volume.resource);
    EXPECT_EQ(contents[volume.resource], pattern(240));
}

TEST_F(HipMockImages, ASurfaceHandlePointsToZludasRecord) {
    static_assert(image_width * 4 == 96, "a row of threads copies one record");
    for (const TexelFormat& texel : {TexelFormat{ChannelFormat::snorm8x4, 4}, rgb10_a2}) {
        const ResourceId buffer = add({.size = 96 * image_height});
        run(image_plan("copy_surface_record", object_over_array(shape_of(texel), ObjectKind::surface), buffer));
        EXPECT_EQ(word_in(buffer, 80), texel == rgb10_a2 ? 80U : 200U);
        const ByteView record = contents[buffer];
        EXPECT_NE(read_at<std::uint64_t>(record, 0), 0U);
        EXPECT_EQ(copy_of(record.subspan(8, 40)), Bytes(40, std::byte{mock_descriptor_filler}));
        EXPECT_EQ(copy_of(record.subspan(48, 32)), Bytes(32));
        EXPECT_EQ(copy_of(record.subspan(84, 12)), Bytes(12));
    }
}

}  // namespace
}  // namespace d4r::test
