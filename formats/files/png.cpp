// PNG through libpng, with no gamma or colour conversion in either direction.
#include <png.h>

#include <algorithm>
#include <cmath>
#include <string>

#include "formats/files/picture.h"
#include "formats/image_window.h"
#include "formats/packed_formats.h"
#include "formats/texels.h"

namespace d4r {
namespace {

// libpng leaves by longjmp, so its calls stand in guarded(), among nothing that has a destructor.
class PngCodec {
public:
    enum class Direction { read, write };

    explicit PngCodec(Direction direction)
        : png((direction == Direction::read ? png_create_read_struct : png_create_write_struct)(
              PNG_LIBPNG_VER_STRING, this, on_error, [](png_structp, png_const_charp) {})),
          info(png_create_info_struct(png)),
          direction_(direction) {
        if (info == nullptr) {
            throw std::bad_alloc();
        }
        png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    }
    ~PngCodec() {
        if (direction_ == Direction::read) {
            png_destroy_read_struct(&png, &info, nullptr);
        } else {
            png_destroy_write_struct(&png, &info);
        }
    }
    PngCodec(const PngCodec&) = delete;
    PngCodec& operator=(const PngCodec&) = delete;

    template <typename Calls>
    void guarded(const Calls& calls) {
        if (setjmp(png_jmpbuf(png)) != 0) {
            fail("it is not a sound PNG file: {}", problem_);
        }
        calls();
    }

    png_structp png;
    png_infop info;

private:
    static void on_error(png_structp png, png_const_charp message) {
        static_cast<PngCodec*>(png_get_error_ptr(png))->problem_ = message;
        png_longjmp(png, 1);
    }

    Direction direction_;
    std::string problem_;
};

void take_png_bytes(png_structp png, png_bytep destination, std::size_t count) {
    auto& rest = *static_cast<ByteView*>(png_get_io_ptr(png));
    if (count > rest.size()) {
        png_error(png, "it ends early");
    }
    std::memcpy(destination, rest.data(), count);
    rest = rest.subspan(count);
}

void append_png_bytes(png_structp png, png_bytep source, std::size_t count) {
    auto& file = *static_cast<Bytes*>(png_get_io_ptr(png));
    const auto* first = reinterpret_cast<const std::byte*>(source);
    file.insert(file.end(), first, first + count);
}

Bytes as_16_bits(const TexelFormat& texel, ByteView texels) {
    std::vector<float> values(texels.size() / texel.texel_bytes() * texel.channels);
    decode_texels(texel, texels, values);
    const ChannelKind kind = texel.kind();
    const bool integer = kind == ChannelKind::signed_integer || kind == ChannelKind::unsigned_integer;
    const float scale = integer ? 1.0F : kind == ChannelKind::snorm ? 32767.0F : 65535.0F;
    const float zero = kind == ChannelKind::signed_integer || kind == ChannelKind::snorm ? 32768.0F : 0.0F;
    Bytes samples(values.size() * 2);
    for (std::size_t index = 0; index < values.size(); ++index) {
        const float level = std::isnan(values[index]) ? 0 : std::clamp(values[index] * scale + zero, 0.0F, 65535.0F);
        write_at(samples, index * 2, static_cast<std::uint16_t>(std::lrint(level)));
    }
    return samples;
}

Bytes with_zero_blue(ByteView samples, std::size_t sample_bytes) {
    Bytes wider(samples.size() / 2 * 3);
    for (std::size_t texel = 0; texel < samples.size() / (2 * sample_bytes); ++texel) {
        std::memcpy(&wider[texel * 3 * sample_bytes], &samples[texel * 2 * sample_bytes], 2 * sample_bytes);
    }
    return wider;
}

}  // namespace

Bytes encode_png(const ImageShape& shape, ByteView texels) {
    if (is_vulkan_only(shape.texel)) {
        return encode_png(holding_shape(shape), holding_texels(shape, texels));
    }
    check_one_plane(shape, texels);
    const TexelFormat& texel = shape.texel;
    const bool is_unsigned = texel.kind() == ChannelKind::unorm || texel.kind() == ChannelKind::unsigned_integer;
    const bool as_stored = is_unsigned && (texel.channel_bits() == 8 || texel.channel_bits() == 16);
    const int bits = as_stored ? static_cast<int>(texel.channel_bits()) : 16;
    Bytes converted;
    if (!as_stored) {
        converted = as_16_bits(texel, texels);
        texels = converted;
    }
    if (texel.channels == 2) {
        converted = with_zero_blue(texels, bits / 8);
        texels = converted;
    }
    const int colours = std::array{PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_RGB, PNG_COLOR_TYPE_RGBA}[texel.channels / 2];
    const std::uint32_t height = std::max(shape.height, 1U);

    Bytes file;
    PngCodec codec(PngCodec::Direction::write);
    codec.guarded([&] {
        png_set_write_fn(codec.png, &file, append_png_bytes, [](png_structp) {});
        png_set_compression_level(codec.png, 2);  // several times as fast as the default, and a tenth larger
        png_set_IHDR(codec.png, codec.info, shape.width, height, bits, colours, PNG_INTERLACE_NONE,
                     PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
        png_write_info(codec.png, codec.info);
        png_set_swap(codec.png);
        for (std::size_t row = 0; row < height; ++row) {
            png_write_row(codec.png, reinterpret_cast<png_const_bytep>(&texels[row * (texels.size() / height)]));
        }
        png_write_end(codec.png, nullptr);
    });
    return file;
}

Picture decode_png(ByteView file) {
    PngCodec codec(PngCodec::Direction::read);
    Picture picture;
    int passes = 1;
    codec.guarded([&] {
        png_set_read_fn(codec.png, &file, take_png_bytes);
        png_read_info(codec.png, codec.info);
    });
    const int colours = png_get_color_type(codec.png, codec.info);
    const bool has_alpha =
        (colours & PNG_COLOR_MASK_ALPHA) != 0 || png_get_valid(codec.png, codec.info, PNG_INFO_tRNS) != 0;
    const bool grey = (colours & PNG_COLOR_MASK_COLOR) == 0 && !has_alpha;
    const bool deep = png_get_bit_depth(codec.png, codec.info) == 16;
    const TexelFormat texel = grey ? TexelFormat{deep ? ChannelFormat::unorm16x1 : ChannelFormat::unorm8x1, 1}
                                   : TexelFormat{deep ? ChannelFormat::unorm16x4 : ChannelFormat::unorm8x4, 4};
    picture.shape =
        picture_shape(png_get_image_width(codec.png, codec.info), png_get_image_height(codec.png, codec.info), texel);
    picture.alpha_is_padding = !grey && !has_alpha;
    constexpr std::uint64_t highest_ratio = 1032;  // that deflate can reach
    if (png_get_rowbytes(codec.png, codec.info) * picture.shape.height > highest_ratio * file.size()) {
        fail("it is not a sound PNG file: it ends early, for an image of {}", picture.shape.name());
    }
    picture.texels.resize(picture.shape.byte_size());
    const std::size_t row_bytes = picture.texels.size() / picture.shape.height;
    codec.guarded([&] {
        png_set_expand(codec.png);
        png_set_swap(codec.png);
        if (!grey) {
            png_set_gray_to_rgb(codec.png);
            png_set_add_alpha(codec.png, 0xffff, PNG_FILLER_AFTER);
        }
        passes = png_set_interlace_handling(codec.png);
        png_read_update_info(codec.png, codec.info);
        if (png_get_rowbytes(codec.png, codec.info) != row_bytes) {
            png_error(codec.png, "its rows have an unexpected size");
        }
        for (int pass = 0; pass < passes; ++pass) {
            for (std::size_t start = 0; start < picture.texels.size(); start += row_bytes) {
                png_read_row(codec.png, reinterpret_cast<png_bytep>(&picture.texels[start]), nullptr);
            }
        }
    });
    return picture;
}

}  // namespace d4r
