// Every codec gives back what it was given.
#include "formats/archive/codec.h"
#include "formats/files/npy.h"
#include "formats/module/image.h"
#include "tests/properties/property.h"
#include "tests/support/fatbin.h"

namespace d4r::test {
namespace {

TEST(CodecProperties, EveryFilterIsUndone) {
    EXPECT_TRUE(holds([] {
        const archive::Filter filter{static_cast<std::uint8_t>(1 << any_number(4)), any_number(1) == 1};
        const Bytes plain = any_bytes(1 + any_number(2000));
        Bytes filtered(plain.size());
        Bytes restored(plain.size());
        apply_filter(filter, plain, filtered);
        undo_filter(filter, filtered, restored);
        const bool is_same = restored == plain;
        RC_ASSERT(is_same);
    }));
}

TEST(CodecProperties, AChunkComesBackAndNeverGrows) {
    archive::ChunkCodec codec;
    EXPECT_TRUE(holds([&codec] {
        archive::RunOfChunks run;
        const auto element_bytes = static_cast<std::uint32_t>(any_number(17));
        for (std::uint64_t count = 1 + any_number(1); count > 0; --count) {
            const Bytes chunk = any_bytes(any_number(1) == 0 ? chunk_bytes : 1 + any_number(5000));
            const Bytes packed =
                copy_of(codec.pack(digest_of(chunk), chunk, element_bytes, any_number(2) == 0 ? nullptr : &run));
            RC_ASSERT(packed.size() <= sizeof(archive::ChunkHeader) + chunk.size());
            Bytes restored(chunk.size());
            codec.unpack(packed, digest_of(chunk), restored);
            const bool is_same = restored == chunk;
            RC_ASSERT(is_same);
        }
    }));
}

TEST(CodecProperties, AFatbinEntryExpandsWhateverItsRatio) {
    EXPECT_TRUE(holds([] {
        const std::string payload(characters_of(any_bytes(any_number(std::uint64_t{1} << any_number(17)))));
        const Bytes image =
            fatbin_of({{80, payload, one_of({Encoding::lz4, Encoding::zstd, Encoding::unflagged_zstd})}});
        const bool is_same = characters_of(expand(fatbin_entries(image).at(0))) == payload + '\0';
        RC_ASSERT(is_same);
    }));
}

TEST(CodecProperties, APictureKeepsTheBitsOfTheFormatsThatItsFileHolds) {
    EXPECT_TRUE(holds([] {
        const bool is_float = any_number(1) == 1;
        const char* const format = is_float ? one_of({"r16f", "rg16f", "rgba16f", "r32f", "rgba32f", "r32u"})
                                            : one_of({"r8", "rgba8", "r16", "rgba16"});
        const ImageShape shape =
            picture_shape(1 + any_number(40), 1 + any_number(40), texel_format_named(format).value());
        const Bytes texels = any_bytes(shape.byte_size());
        for (const Picture& picture :
             {is_float ? decode_exr(encode_exr(shape, texels)) : decode_png(encode_png(shape, texels)),
              picture_of(decode_npy(encode_npy(array_of(shape, texels))))}) {
            const bool is_same = picture.shape == shape && picture.texels == texels;
            RC_ASSERT(is_same);
        }
    }));
}

}  // namespace
}  // namespace d4r::test
