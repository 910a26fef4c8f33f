// Buffers and raw images are streamed; a picture is encoded whole.
#include "formats/inspect/state_files.h"

#include <algorithm>

#include "formats/files/npy.h"
#include "formats/numbers.h"

namespace d4r::inspect {
namespace {

struct BufferType {
    const char* name;
    NpyType stored;
    std::optional<FloatFormat> widened;  // NumPy has no such type, so the file holds f32
};

constexpr BufferType buffer_types[] = {
    {"u8", {'u', 1}},
    {"i8", {'i', 1}},
    {"u16", {'u', 2}},
    {"i16", {'i', 2}},
    {"u32", {'u', 4}},
    {"i32", {'i', 4}},
    {"u64", {'u', 8}},
    {"i64", {'i', 8}},
    {"e4m3", {'f', 1}, e4m3_format},
    {"e5m2", {'f', 1}, e5m2_format},
    {"f16", {'f', 2}},
    {"bf16", {'f', 2}, bf16_format},
    {"f32", {'f', 4}},
    {"f64", {'f', 8}},
};

Bytes widened_to_f32(ByteView bytes, FloatFormat format) {
    const std::size_t width = format.bits() / 8;
    Bytes values(bytes.size() / width * sizeof(float));
    for (std::size_t index = 0; index < bytes.size() / width; ++index) {
        std::uint64_t code = 0;
        std::memcpy(&code, &bytes[index * width], width);
        write_at(values, index * sizeof(float), static_cast<float>(decode_float(format, code)));
    }
    return values;
}

// Reads only the chunks that the range touches, since the buffer may be a pool of many gigabytes.
Bytes range_of(const ArchiveReader& archive, const Content& content, std::uint64_t offset, std::uint64_t size) {
    if (!fits_within(offset, size, content.size)) {
        fail("a texture runs past the end of its buffer");
    }
    const std::vector<ChunkId> chunks = archive.chunks_of(content);
    Bytes bytes;
    for (std::uint64_t index = offset / chunk_bytes; index < chunk_count(offset + size); ++index) {
        const std::size_t start = bytes.size();
        bytes.resize(start + chunk_size(content.size, index));
        archive.read_chunk(chunks[index], MutableByteView(bytes).subspan(start));
    }
    return copy_of(slice(ByteView(bytes), size == 0 ? 0 : offset % chunk_bytes, size));
}

}  // namespace

const std::vector<std::string>& picture_file_names() {
    static const std::vector<std::string> names = {"png", "exr", "npy", "raw"};
    return names;
}

const std::vector<std::string>& buffer_type_names() {
    static const std::vector<std::string> names = [] {
        std::vector<std::string> all;
        for (const BufferType& type : buffer_types) {
            all.emplace_back(type.name);
        }
        return all;
    }();
    return names;
}

std::vector<std::string> StateFiles::write_buffer(const std::filesystem::path& stem, const Content& content) {
    const auto* type = std::ranges::find(buffer_types, formats_.buffer_type, &BufferType::name);
    // A buffer that is not a whole number of such values stays bytes, so that none of it is lost.
    const bool is_typed = type != std::end(buffer_types) && content.size % type->stored.bytes == 0;
    const std::filesystem::path path = stem.string() + (is_typed ? ".npy" : ".bin");
    if (!is_typed) {
        files_.write(path, archive_, content);
    } else if (const std::array shape{content.size / type->stored.bytes}; !type->widened) {
        files_.write(path, archive_, content, npy_header(type->stored, shape));
    } else {
        const FileWriter::Conversion widen{4 / type->stored.bytes, [format = *type->widened](ByteView chunk) {
                                               return widened_to_f32(chunk, format);
                                           }};
        files_.write(path, archive_, content, npy_header({'f', 4}, shape), &widen);
    }
    return {path.filename().string()};
}

std::vector<std::string> StateFiles::write_image(const std::filesystem::path& stem, const ImageShape& shape,
                                                 const Content& content) {
    if (formats_.images != PictureFile::raw && shape.texel.is_known()) {
        picture_shape(content.size, 1, {});  // throws for a size that would not fit in memory
        return write_texels(stem, shape, archive_.read(content));
    }
    const std::filesystem::path path =
        text("{}.{}", stem.string(), shape.texel.is_known() ? shape.texel.name() : "bin");
    files_.write(path, archive_, content);
    return {path.filename().string()};
}

std::vector<std::string> StateFiles::write_view(const std::filesystem::path& stem, const ImageObject& object,
                                                const Content& buffer) {
    const ImageDescription& description = object.description;
    picture_shape(description.byte_size(), 1, {});  // as in write_image()
    const Bytes padded = range_of(archive_, buffer, object.offset, description.byte_size());
    const std::uint64_t row_bytes = std::uint64_t{description.shape.width} * description.shape.texel.texel_bytes();
    Bytes texels;
    for (std::uint32_t row = 0; row < description.shape.extent(0).height; ++row) {
        const ByteView bytes = slice(ByteView(padded), row * std::max(description.row_pitch, row_bytes), row_bytes);
        texels.insert(texels.end(), bytes.begin(), bytes.end());
    }
    return write_texels(stem, description.shape, texels);
}

std::vector<std::string> StateFiles::write_texels(const std::filesystem::path& stem, const ImageShape& shape,
                                                  ByteView texels) {
    std::vector<std::string> names;
    const auto add = [&](const std::string& part, ByteView file) {
        const bool is_raw = formats_.images == PictureFile::raw;
        const std::filesystem::path path = text(
            "{}{}.{}", stem.string(), part, is_raw ? shape.texel.name() : picture_file_names()[raw(formats_.images)]);
        files_.write(path, file);
        names.push_back(path.filename().string());
    };
    for (std::uint32_t level = 0; level < shape.level_count(); ++level) {
        const LevelExtent size = shape.extent(level);
        const std::string level_part = shape.level_count() > 1 ? text("-level{}", level) : "";
        const ByteView bytes =
            slice(texels, shape.level_offset(level), shape.level_offset(level + 1) - shape.level_offset(level));
        if (formats_.images == PictureFile::raw) {
            add(level_part, bytes);
        } else if (formats_.images == PictureFile::npy) {
            add(level_part, encode_npy(array_of({shape.texel, size.width, size.height, size.slices}, bytes)));
        }
        const bool is_by_plane = formats_.images == PictureFile::png || formats_.images == PictureFile::exr;
        if (constexpr std::uint32_t most_slices = 1 << 16; is_by_plane && size.slices > most_slices) {
            fail("a {} image would take over {} files; use --image-format npy", shape.name(), most_slices);
        }
        const std::size_t plane_bytes = bytes.size() / size.slices;
        for (std::uint32_t plane = 0; is_by_plane && plane < size.slices; ++plane) {
            const auto encode = formats_.images == PictureFile::png ? encode_png : encode_exr;
            add(level_part + (size.slices > 1 ? text("-slice{}", plane) : ""),
                encode({shape.texel, size.width, size.height}, bytes.subspan(plane * plane_bytes, plane_bytes)));
        }
    }
    return names;
}

}  // namespace d4r::inspect
