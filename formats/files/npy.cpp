// Reads and writes the Python dictionary at the head of a .npy file, and turns arrays into pictures and back.
#include "formats/files/npy.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "formats/image_window.h"
#include "formats/packed_formats.h"

namespace d4r {
namespace {

constexpr std::string_view npy_magic = "\x93NUMPY";

// What follows 'key': in the dictionary.
std::string_view npy_value(std::string_view header, std::string_view key) {
    for (const char quote : {'\'', '"'}) {
        const std::size_t place = header.find(text("{0}{1}{0}", quote, key));
        const std::size_t start =
            place == std::string_view::npos ? place : header.find_first_not_of(": ", place + key.size() + 2);
        if (start != std::string_view::npos) {
            return header.substr(start);
        }
    }
    fail("its header has no {}", key);
}

std::vector<std::uint64_t> npy_shape(std::string_view value) {
    const std::size_t end = value.find(')');
    if (!value.starts_with('(') || end == std::string_view::npos) {
        fail("its header has no shape");
    }
    std::vector<std::uint64_t> shape;
    // Python 2 wrote an L after long integers.
    for (std::size_t place = 1; (place = value.find_first_not_of(", L", place)) < end;) {
        const auto [next, error] = std::from_chars(value.data() + place, value.data() + end, shape.emplace_back());
        if (error != std::errc() || shape.size() > 64) {
            fail("its shape is not a short list of sizes");
        }
        place = next - value.data();
    }
    return shape;
}

NpyType npy_type(std::string_view value) {
    if (value.size() >= 5 && value[4] == value[0] && std::string_view("<>|=").find(value[1]) != value.npos) {
        const NpyType type{value[2], static_cast<std::uint32_t>(value[3] - '0')};
        const bool integer = type.kind == 'u' || type.kind == 'i';
        if (std::has_single_bit(type.bytes) && type.bytes <= 8 &&
            (integer || type.kind == (type.bytes == 1 ? 'b' : 'f'))) {
            return type;
        }
    }
    fail("its elements are not plain integers or floats; save the array with astype()");
}

Bytes with_last_axis_fastest(const NpyArray& array) {
    std::vector<std::uint64_t> place(array.shape.size());
    Bytes data(array.data.size());
    for (std::size_t source = 0; source < data.size(); source += array.type.bytes) {
        std::uint64_t element = 0;
        for (std::size_t axis = 0; axis < place.size(); ++axis) {
            element = element * array.shape[axis] + place[axis];
        }
        std::memcpy(&data[element * array.type.bytes], &array.data[source], array.type.bytes);
        for (std::size_t axis = 0; axis < place.size() && ++place[axis] == array.shape[axis]; ++axis) {
            place[axis] = 0;
        }
    }
    return data;
}

// Gives whether every value stayed what it was.
bool round_to_f32(NpyArray& array) {
    bool is_exact = true;
    const std::size_t count = array.data.size() / sizeof(double);
    for (std::size_t index = 0; index < count; ++index) {
        const auto wide = read_at<double>(array.data, index * sizeof(double));
        const auto narrow = static_cast<float>(wide);
        is_exact = is_exact && (narrow == wide || std::isnan(wide));
        write_at(array.data, index * sizeof(float), narrow);
    }
    array.data.resize(count * sizeof(float));
    array.type.bytes = sizeof(float);
    return is_exact;
}

// With the bits of a padding alpha.
std::pair<ChannelFormat, std::uint32_t> channel_format_of(NpyType type, std::uint32_t channels) {
    using enum ChannelFormat;
    const std::uint32_t column = channels / 2;
    if (type.kind == 'f') {
        return type.bytes == 2 ? std::pair(float16, 0x3c00U) : std::pair(float32, 0x3f800000U);
    }
    if (type.bytes == 8) {
        fail("an image cannot have 64-bit integers; save the array with astype()");
    }
    if (type.kind == 'i') {
        return {std::array{signed8, signed16, signed32}[type.bytes / 2], 0};
    }
    if (type.bytes == 4) {
        return {unsigned32, 0};
    }
    return {type.bytes == 1 ? std::array{unorm8x1, unorm8x2, unorm8x4}[column]
                            : std::array{unorm16x1, unorm16x2, unorm16x4}[column],
            0xffff};
}

}  // namespace

Bytes npy_header(NpyType type, std::span<const std::uint64_t> shape) {
    std::string sizes;
    for (const std::uint64_t size : shape) {
        sizes += text("{}{}", sizes.empty() ? "" : ", ", size);
    }
    std::string dictionary =
        text("{{'descr': '{}{}{}', 'fortran_order': False, 'shape': ({}{}), }}", type.bytes == 1 ? '|' : '<', type.kind,
             type.bytes, sizes, shape.size() == 1 ? "," : "");
    constexpr std::size_t prefix_bytes = 10;
    dictionary.resize(round_up(prefix_bytes + dictionary.size() + 1, 64) - prefix_bytes, ' ');
    dictionary.back() = '\n';
    Bytes header = copy_of(bytes_of(std::string(npy_magic) + std::string("\1\0\0\0", 4) + dictionary));
    write_at(header, 8, static_cast<std::uint16_t>(dictionary.size()));
    return header;
}

Bytes encode_npy(const NpyArray& array) {
    Bytes file = npy_header(array.type, array.shape);
    file.insert(file.end(), array.data.begin(), array.data.end());
    return file;
}

NpyArray decode_npy(ByteView file) {
    if (file.size() < 12 || !characters_of(file).starts_with(npy_magic)) {
        fail("it is not a .npy file");
    }
    const auto version = read_at<std::uint8_t>(file, 6);
    if (version < 1 || version > 3) {
        fail("version {} of the .npy format is not known", version);
    }
    const std::size_t start = version == 1 ? 10 : 12;
    const std::size_t length = version == 1 ? read_at<std::uint16_t>(file, 8) : read_at<std::uint32_t>(file, 8);
    const std::string_view header = characters_of(slice(file, start, length));
    const std::string_view description = npy_value(header, "descr");
    NpyArray array{npy_type(description), npy_shape(npy_value(header, "shape")), copy_of(file.subspan(start + length))};

    std::uint64_t expected = array.type.bytes;
    bool overflows = false;
    for (const std::uint64_t size : array.shape) {
        overflows |= __builtin_mul_overflow(expected, size, &expected);
    }
    if (overflows || expected != array.data.size()) {
        fail("its {} of data do not fit the shape in its header", counted(array.data.size(), "byte"));
    }
    if (description[1] == '>') {
        for (auto element = array.data.begin(); element != array.data.end(); element += array.type.bytes) {
            std::reverse(element, element + array.type.bytes);
        }
    }
    if (npy_value(header, "fortran_order").starts_with("True")) {
        array.data = with_last_axis_fastest(array);
    }
    return array;
}

NpyArray array_of(const ImageShape& shape, ByteView texels) {
    const LevelExtent size = shape.extent(0);
    if (texels.size() != shape.level_offset(1)) {
        fail("{} bytes are not a {} image", texels.size(), shape.name());
    }
    if (is_vulkan_only(shape.texel)) {
        const ImageShape first{shape.texel, size.width, size.height, size.slices};
        return array_of(holding_shape(first), holding_texels(first, texels));
    }
    NpyArray array{{}, {size.height, size.width, shape.texel.channels}};
    if (size.slices > 1) {
        array.shape.insert(array.shape.begin(), size.slices);
    }
    if (shape.texel.format == ChannelFormat::unorm10_10_10_2) {
        array.type = {'u', 2};
        array.data.resize(texels.size() * 2);
        for (std::size_t channel = 0; channel < texels.size(); ++channel) {
            const auto packed = read_at<std::uint32_t>(texels, channel / 4 * 4);
            write_at(array.data, channel * 2, static_cast<std::uint16_t>(packed >> (channel % 4 * 10) & 1023));
        }
        return array;
    }
    const ChannelKind kind = shape.texel.kind();
    const bool is_signed = kind == ChannelKind::signed_integer || kind == ChannelKind::snorm;
    array.type = {kind == ChannelKind::floating ? 'f' : is_signed ? 'i' : 'u', shape.texel.channel_bits() / 8};
    array.data = copy_of(texels);
    return array;
}

Picture picture_of(NpyArray array) {
    const std::uint64_t channels = array.shape.size() == 3 ? array.shape[2] : array.shape.size() == 2 ? 1 : 0;
    if (channels < 1 || channels > 4) {
        fail("it is not an image, whose shape is (height, width) or (height, width, 1 to 4 channels)");
    }
    const bool is_rounded = array.type == NpyType{'f', 8} && !round_to_f32(array);
    const auto stored = static_cast<std::uint32_t>(std::bit_ceil(channels));
    const auto [format, one] = channel_format_of(array.type, stored);
    Picture picture{picture_shape(array.shape[1], array.shape[0], {format, stored}), std::move(array.data),
                    channels == 3, is_rounded ? "its 64-bit floats are rounded to 32 bits" : ""};
    if (picture.alpha_is_padding) {
        const std::size_t bytes = array.type.bytes;
        Bytes padded(picture.shape.byte_size());
        for (std::size_t texel = 0; texel < padded.size() / (4 * bytes); ++texel) {
            std::memcpy(&padded[texel * 4 * bytes], &picture.texels[texel * 3 * bytes], 3 * bytes);
            std::memcpy(&padded[(texel * 4 + 3) * bytes], &one, bytes);
        }
        picture.texels = std::move(padded);
    }
    return picture;
}

}  // namespace d4r
