// Texture reads through random samplers, in every format and geometry.
#include <algorithm>

#include "formats/ids.h"
#include "tests/hardware/frame/image_inputs.h"

namespace d4r::hardware::textures_family {
namespace {

constexpr const ImageGeometry& plane = image_geometries[1];
constexpr std::string_view four_results = "{%o0, %o1, %o2, %o3}";

std::uint32_t bits_of(float value) {
    return std::bit_cast<std::uint32_t>(value);
}

// One instruction reading one texture. Everything starts out random, and a family then sets what it is about.
struct Read {
    Read(Cases& all, std::string label, const ImageGeometry& shaped, TexelFormat format)
        : cases(all), name(std::move(label)), random(all.random(name)), geometry(shaped) {
        description.shape = random_shape(random, geometry, format);
        Sampler& sampler = description.sampler;
        for (AddressMode& mode : sampler.address_modes) {
            mode = AddressMode{random.below(4)};
        }
        sampler.filter = random.one_in(4) ? FilterMode::point : FilterMode::linear;
        sampler.flags = random.one_in(3) ? 0 : Sampler::normalized_coordinates;
        sampler.flags |= random.one_in(6) ? Sampler::read_as_integer : 0;
        sampler.flags |= random.one_in(3) ? Sampler::srgb : 0;
        sampler.flags |= geometry.is_cube() && random.one_in(2) ? Sampler::seamless_cubemap : 0;
        for (std::uint32_t& bits : sampler.border_bits) {
            bits = random.one_in(8) ? random.edgy_float(f32_format) : bits_of(random.uniform(-0.5F, 1.25F));
        }
        has_offsets = !geometry.is_cube() && random.one_in(3);
    }

    void add_levels() {
        ImageShape& shape = description.shape;
        const std::uint32_t depth = geometry.dimensions == 3 ? shape.depth : 0;
        const int most = std::bit_width(std::max({shape.width, shape.height, depth}));
        shape.mip_levels = random.one_in(4) ? random.between(1, most) : most;
        Sampler& sampler = description.sampler;
        sampler.mip_filter = random.one_in(4) ? FilterMode::point : FilterMode::linear;
        sampler.mip_bias = random.one_in(2) ? 0 : random.uniform(-2, 2);
        sampler.min_mip_level = random.one_in(3) ? random.uniform(-1, 2) : 0;
        sampler.max_mip_level = random.one_in(3) ? random.uniform(0, 4) : 20;
        sampler.flags |= random.one_in(2) ? Sampler::disable_trilinear_optimization : 0;
    }

    // Often within a few ulps of where the texel or its weight changes.
    std::uint32_t coordinate(std::uint32_t size) {
        if (random.one_in(32)) {
            return random.edgy_float(f32_format);
        }
        if (geometry.is_cube()) {
            return bits_of(std::clamp(random.uniform(-1.25F, 1.25F), -1.0F, 1.0F) * 3);
        }
        const int extent = static_cast<int>(size);
        const int texel =
            random.one_in(4) ? random.between(-2 * extent - 2, 3 * extent + 2) : random.between(0, extent - 1);
        if (has_integers) {
            return texel;
        }
        constexpr unsigned edges[] = {0, 0, 1, 253, 255, 256, 257, 259, 511};
        const double fraction = random.one_in(3) ? random.pick(edges) : random.bits(9);
        const bool normalised =
            (description.sampler.flags & Sampler::normalized_coordinates) != 0 || description.shape.mip_levels > 1;
        const std::uint32_t bits = bits_of(static_cast<float>((texel + fraction / 512) / (normalised ? extent : 1)));
        return bits == 0 ? bits : bits + random.between(-4, 4);
    }

    ImageOperands operands() {
        const LevelExtent extent = description.shape.extent(0);
        ImageOperands item;
        item.layer = random.one_in(16) ? random.edgy_integer(32) : random.below(3);
        item.coordinates = {coordinate(extent.width), coordinate(extent.height), coordinate(extent.slices)};
        for (std::uint32_t& offset : item.offsets) {
            offset = random.between(-widest_offset, widest_offset - 1);
        }
        item.level = has_integers        ? random.between(-1, 4)
                     : random.one_in(16) ? random.edgy_float(f32_format)
                                         : bits_of(random.uniform(-1, 5));
        const float steepest = 1.0F / static_cast<float>(1 << random.below(6));
        for (std::uint32_t& gradient : item.values) {
            gradient = random.one_in(4) ? 0 : bits_of(random.uniform(-steepest, steepest));
        }
        return item;
    }

    // `extra` holds the operands between the coordinates and the offsets.
    std::string instruction(std::string_view opcode, const std::string& extra = {}, std::string_view type = "v4.f32",
                            std::string_view results = four_results) const {
        return text("{}.{}.{}.{} {}, {}{}{};", opcode, geometry.name, type, has_integers ? "s32" : "f32", results,
                    image_operand(geometry), extra,
                    has_offsets ? ", " + operand_vector(4, geometry.coordinates()) : "");
    }

    void add(const std::string& statements) {
        std::vector<ImageOperands> items(512 * cases.scale());
        std::generate(items.begin(), items.end(), [&] { return operands(); });
        add_image_case(cases, name, description, random_texels(random, description), items, statements);
    }

    Cases& cases;
    std::string name;
    Random random;
    const ImageGeometry& geometry;
    ImageDescription description;
    bool has_offsets = false;
    bool has_integers = false;
    int widest_offset = 8;
};

// Calls add(Read&) `count` times for the geometry, with random formats of which half are floating.
template <typename Add>
void for_random_reads(Cases& cases, std::string_view label, const ImageGeometry& geometry, unsigned count, Add add) {
    const std::vector<TexelFormat> formats = all_texel_formats();
    const TexelFormat floating[] = {
        {ChannelFormat::float16, 4}, {ChannelFormat::float32, 4}, {ChannelFormat::float32, 1}};
    Random random = cases.random(text("{} {}", label, geometry.name));
    for (unsigned index = 0; index < count; ++index) {
        const TexelFormat format = index % 2 == 0 ? random.pick(formats) : random.pick(floating);
        Read read(cases, text("{} {} {} {}", label, geometry.name, index, format.name()), geometry, format);
        add(read);
    }
}

// The driver takes no format that is normalised by name for an image in a buffer.
void use_plain_format(Read& read) {
    ChannelFormat& format = read.description.shape.texel.format;
    format = format >= ChannelFormat::unorm8x1 ? ChannelFormat::signed8 : format;
}

void add_buffer_reads(Cases& cases) {
    for_random_reads(cases, "pitched", plane, 12, [](Read& read) {
        read.description.storage = ImageStorage::pitched;
        use_plain_format(read);
        read.description.row_pitch = 512;
        read.add(read.instruction("tex"));
    });
    for_random_reads(cases, "linear", image_geometries[0], 12, [](Read& read) {
        read.description.storage = ImageStorage::linear;
        use_plain_format(read);
        read.has_integers = true;
        read.add(read.instruction("tex"));
    });
}

void add_result_forms(Cases& cases) {
    for_random_reads(cases, "f16", plane, 6, [](Read& read) {
        read.add(read.instruction("tex", "", "v4.f16", "{%h0, %h1, %h2, %h3}") +
                 "mov.b32 %o0, {%h0, %h1}; mov.b32 %o1, {%h2, %h3};");
    });
    for_random_reads(cases, "f16x2 and predicate", plane, 4, [](Read& read) {
        read.add(read.instruction("tex.base", "", "v2.f16x2", "{%o0, %o1}|%p") + "selp.b32 %o2, 1, 2, %p;");
    });
    for_random_reads(cases, "depth operand", plane, 2, [](Read& read) {
        read.has_offsets = false;
        read.add(read.instruction("tex", ", %i8"));
    });
    for_random_reads(cases, "guarded in place", plane, 2, [](Read& read) {
        read.add("setp.eq.u32 %p, %i0, 1; @%p " + read.instruction("tex", "", "v4.u32", "{%i2, %i1, %o2, %o3}") +
                 "mov.b32 %o0, %i1; mov.b32 %o1, %i2;");
    });
}

void generate_filtering(Cases& cases) {
    for (const TexelFormat& format : all_texel_formats()) {
        for (const FilterMode filter : {FilterMode::point, FilterMode::linear}) {
            Read read(cases,
                      text("{} as {} {}", format.name(), raw(format.format),
                           filter == FilterMode::point ? "point" : "linear"),
                      plane, format);
            read.description.sampler.filter = filter;
            read.description.sampler.flags &= ~Sampler::read_as_integer;
            read.add(read.instruction("tex"));
        }
    }
    for (const ImageGeometry& geometry : image_geometries) {
        for_random_reads(cases, "tex", geometry, 20, [](Read& read) { read.add(read.instruction("tex")); });
    }
    for (const ImageGeometry& geometry : std::span(image_geometries).subspan(1, 4)) {
        for_random_reads(cases, "integers", geometry, 6, [](Read& read) {
            read.has_integers = true;
            read.add(read.instruction("tex"));
        });
    }
    // The bits that a normalised coordinate keeps depend on the image's size.
    for (const std::uint32_t width : {1280, 3841, 8192, 8193, 20011, 65537}) {
        Read read(cases, text("{} wide", width), plane, {ChannelFormat::unorm8x1, 1});
        read.description.shape = {.texel = read.description.shape.texel, .width = width, .height = 3};
        read.description.sampler.filter = FilterMode::linear;
        read.description.sampler.flags = Sampler::normalized_coordinates;
        read.add(read.instruction("tex"));
    }
    add_buffer_reads(cases);
    add_result_forms(cases);
}

void add_random_view(Read& read) {
    ImageShape& shape = read.description.shape;
    shape.texel = {ChannelFormat::unsigned32, 1};
    // The view formats of 4 bytes.
    constexpr std::uint32_t formats[] = {3, 6, 8, 11, 13, 16, 20, 22};
    ResourceView view{read.random.pick(formats), shape.width, shape.height, shape.depth};
    view.first_level = read.random.below(shape.mip_levels);
    view.last_level = read.random.between(view.first_level, shape.mip_levels - 1);
    if (read.geometry.is_layered()) {
        const std::uint32_t layers = shape.depth / (read.geometry.is_cube() ? 6 : 1);
        view.first_layer = read.random.below(layers);
        view.last_layer = read.random.between(view.first_layer, layers - 1);
    }
    read.description.view = view;
}

void generate_levels(Cases& cases) {
    for (const ImageGeometry& geometry : image_geometries) {
        for_random_reads(cases, "level", geometry, 16, [](Read& read) {
            read.add_levels();
            read.description.sampler.max_anisotropy = read.random.one_in(2) ? 0 : read.random.between(1, 16);
            read.add(read.instruction("tex.level", ", %i7"));
        });
        for_random_reads(cases, "base", geometry, 2, [](Read& read) {
            read.add_levels();
            read.add(read.instruction("tex"));
        });
        for_random_reads(cases, "view", geometry, 4, [](Read& read) {
            read.add_levels();
            add_random_view(read);
            read.add(read.instruction("tex.level", ", %i7"));
        });
        for_random_reads(cases, "txq", geometry, 2, [](Read& read) {
            read.add_levels();
            read.has_integers = true;
            read.add(
                "txq.level.width.b32 %o0, [%t], %i7; txq.level.height.b32 %o1, [%t], %i7;"
                "txq.level.depth.b32 %o2, [%t], %i7; txq.width.b32 %o3, [%t];"
                "istypep.texref %p, %t; @%p not.b32 %o3, %o3;");
        });
    }
    for (const ImageGeometry& geometry : std::span(image_geometries).subspan(1, 4)) {
        for_random_reads(cases, "integers", geometry, 4, [](Read& read) {
            read.add_levels();
            read.has_integers = true;
            read.add(read.instruction("tex.level", ", %i7"));
        });
    }
}

void generate_gradients(Cases& cases) {
    for (const ImageGeometry& geometry : image_geometries) {
        for_random_reads(cases, "grad", geometry, 6, [](Read& read) {
            read.add_levels();
            const unsigned count = read.geometry.coordinates();
            read.add(
                read.instruction("tex.grad", text(", {}, {}", operand_vector(8, count), operand_vector(11, count))));
        });
    }
}

void generate_gathers(Cases& cases) {
    for (const unsigned index : {1, 4, 5, 6}) {
        for_random_reads(cases, "tld4", image_geometries[index], 16, [](Read& read) {
            if (read.random.one_in(4)) {
                read.add_levels();
            }
            read.widest_offset = 32;
            const std::uint32_t channels = read.random.one_in(8) ? 4 : read.description.shape.texel.channels;
            read.add(read.instruction(text("tld4.{}", "rgba"[read.random.below(channels)])));
        });
    }
}

const Family filtering("texture_filtering", generate_filtering);
const Family levels("texture_levels", generate_levels);
const Family gradients("texture_gradients", generate_gradients);
const Family gathers("texture_gathers", generate_gathers);

}  // namespace
}  // namespace d4r::hardware::textures_family
