// PNG, EXR, .npy and raw files: against bytes that other programs wrote, and through `extract`.
#include <cmath>

#include "formats/files/npy.h"
#include "tests/commands/archive/tools.h"

namespace d4r::test {
namespace {

Bytes from_hex(std::string_view digits) {
    Bytes bytes;
    for (std::size_t place = 0; place < digits.size(); place += 2) {
        bytes.push_back(static_cast<std::byte>(std::stoi(std::string(digits.substr(place, 2)), nullptr, 16)));
    }
    return bytes;
}

Bytes counting_bytes(std::size_t size) {
    Bytes bytes(size);
    for (std::size_t index = 0; index < size; ++index) {
        bytes[index] = static_cast<std::byte>(index * 37 + index / 7);
    }
    return bytes;
}

Bytes npy_file(const std::string& dictionary, ByteView data) {
    Bytes file = copy_of(bytes_of("\x93NUMPY\1" + std::string(3, '\0') + dictionary));
    write_at(file, 8, static_cast<std::uint16_t>(dictionary.size()));
    file.insert(file.end(), data.begin(), data.end());
    return file;
}

TEST_F(ArchiveTools, EachKindOfPictureKeepsTheBitsOfTheFormatsThatItHolds) {
    const std::pair<const char*, Words> kinds[] = {{"PNG", {"r8", "rgba8", "r16", "rgba16"}},
                                                   {"exr", {"r16f", "rg16f", "rgba16f", "r32f", "rgba32f", "rg32u"}},
                                                   {"npy", {"rg8", "rgba16", "rgba16f", "r32f", "rg16i", "r32u"}}};
    for (const auto& [extension, formats] : kinds) {
        for (const std::string& format : formats) {
            const ImageShape shape{texel_format_named(format).value(), 19, 37};
            const Bytes texels = counting_bytes(shape.byte_size());
            const std::string path = folder / text("{}.{}", format, extension);
            write_picture(path, shape, texels);
            const Picture picture = read_picture(path);
            EXPECT_EQ(picture.shape, shape) << path;
            EXPECT_EQ(picture.texels, texels) << path;
            EXPECT_FALSE(picture.alpha_is_padding) << path;
        }
    }
}

TEST(Pictures, PngClipsFloatsAndStoresSamplesBigEndian) {
    const Picture picture =
        decode_png(encode_png({texel_format_named("rg32f").value(), 2, 1}, bytes_from<float>({-1, 0.25F, NAN, 9})));
    EXPECT_TRUE(picture.alpha_is_padding);
    EXPECT_EQ(picture.texels, bytes_from<std::uint16_t>({0, 16384, 0, 65535, 0, 65535, 0, 65535}));
    // Written with Python's zlib: one 16-bit grey pixel of 0x1234.
    EXPECT_EQ(decode_png(from_hex("89504e470d0a1a0a0000000d49484452000000010000000110000000006aee47160000"
                                  "000b49444154789c6310320100005b004796fb1b650000000049454e44ae426082"))
                  .texels,
              bytes_from<std::uint16_t>({0x1234}));
}

TEST(Pictures, NpyIsWrittenAsNumPyWritesItAndReadInAnyOrder) {
    const Bytes values = bytes_from<std::uint16_t>({1, 2, 3, 4, 5, 6});
    std::string dictionary = "{'descr': '<u2', 'fortran_order': False, 'shape': (2, 3), }";
    dictionary.resize(117, ' ');
    EXPECT_EQ(encode_npy({{'u', 2}, {2, 3}, values}), npy_file(dictionary + '\n', values));
    EXPECT_EQ(decode_npy(npy_file("{'descr':'>u2','fortran_order':True,'shape':(2L,3L)}",
                                  from_hex("000100040002000500030006")))
                  .data,
              values);

    const Picture rgb = picture_of({{'f', 8}, {1, 1, 3}, bytes_from<double>({0.5, 2, -1})});
    EXPECT_TRUE(rgb.alpha_is_padding);
    EXPECT_EQ(rgb.texels, bytes_from<float>({0.5, 2, -1, 1}));
    EXPECT_EQ(array_of({texel_format_named("rgb10a2").value(), 1, 1},
                       bytes_from<std::uint32_t>({5U | 6U << 10 | 7U << 20 | 3U << 30}))
                  .data,
              bytes_from<std::uint16_t>({5, 6, 7, 3}));
    for (const char* bad :
         {"{'descr':'|O','fortran_order':False,'shape':(1,)}", "{'descr':'<u2','fortran_order':False,'shape':(7,)}",
          "{'descr':'<u2','fortran_order':False,'shape':(9223372036854775814,)}", "{'descr':'<u2'}"}) {
        EXPECT_THROW(decode_npy(npy_file(bad, values)), Error) << bad;
    }
}

TEST_F(ArchiveTools, APictureThatIsCutShortOrUnexplainedIsAnError) {
    const ImageShape shape{texel_format_named("rgba16f").value(), 8, 40};
    for (const std::string name : {"cut.png", "cut.exr", "cut.npy", "cut.rgba16f"}) {
        write_picture(folder / name, shape, counting_bytes(shape.byte_size()));
        const Bytes whole = read_file(folder / name);
        EXPECT_NO_THROW(read_picture(folder / name, {8, 40}));
        for (const std::size_t size :
             {std::size_t{0}, std::size_t{9}, std::size_t{60}, whole.size() / 2, whole.size() - 30}) {
            write(name, ByteView(whole).first(size));
            EXPECT_THROW(read_picture(folder / name, {8, 40}), Error) << name << " at " << size;
        }
    }
    EXPECT_THAT([&] { read_picture(folder / "cut.rgba16f"); }, testing::ThrowsMessage<Error>(HasSubstr("give --size")));
}

TEST_F(ArchiveTools, ExtractWritesPicturesForEachLevelSliceAndPitchedTexture) {
    const TexelFormat half = texel_format_named("r16f").value();
    const ImageShape layers{half, 4, 2, 2, 2, ImageShape::layered};
    const Bytes texels = counting_bytes(layers.byte_size());
    {
        Recording recording(folder / "run.d4r", "");
        const ResourceId image = recording.image(layers);
        const ResourceId buffer = recording.buffer(bytes_from<std::uint16_t>({0x3838, 0x3c00, 9, 9, 0x4000, 0x4200}));
        Launch launch = recording.next("paint", {{image, texels}, {buffer}});
        launch.objects.push_back(
            {ObjectHandle{9}, buffer, 0, {ObjectKind::texture, ImageStorage::pitched, {half, 2, 2}, 8}});
        recording.writer.write(launch);
        recording.writer.finish();
    }
    expect(0, {"archive", "extract", "run.d4r", "--images", "--buffers", "--image-format", "exr", "--buffer-type",
               "e4m3", "-o", "out"});
    const std::string stem = folder / "out/launch-000001-paint/";
    EXPECT_EQ(read_picture(stem + "image-1-after-level0-slice1.exr").texels, copy_of(ByteView(texels).subspan(16, 16)));
    EXPECT_EQ(read_picture(stem + "image-1-after-level1-slice1.exr").texels, copy_of(ByteView(texels).last(4)));
    EXPECT_EQ(read_picture(stem + "view-2-1-before.exr").texels,
              bytes_from<std::uint16_t>({0x3838, 0x3c00, 0x4000, 0x4200}));
    const NpyArray buffer = decode_npy(read_file(stem + "buffer-2-before.npy"));
    EXPECT_EQ(buffer.shape, std::vector<std::uint64_t>{12});
    EXPECT_EQ(copy_of(ByteView(buffer.data).first(16)), bytes_from<float>({1, 1, 0, 1.5}));
    const auto listing = nlohmann::json::parse(text_of("out/launch-000001-paint/launch.json"));
    EXPECT_EQ(listing["resources"][0]["after_files"].size(), 4U);
    EXPECT_EQ(listing["resources"][1]["views"][0]["after_file"], "view-2-1-before.exr");

    expect(0, {"archive", "extract", "run.d4r", "--images", "--image-format", "npy", "-o", "out"});
    EXPECT_EQ(decode_npy(read_file(stem + "image-1-after-level0.npy")).shape, (std::vector<std::uint64_t>{2, 2, 4, 1}));
}

}  // namespace
}  // namespace d4r::test
