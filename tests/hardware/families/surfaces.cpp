// Surface loads, stores and reductions: every format's conversion, and every geometry in and out of range.
#include "formats/ids.h"
#include "tests/hardware/frame/image_inputs.h"

namespace d4r::hardware::surfaces_family {
namespace {

ImageDescription surface_of(ImageShape shape) {
    shape.flags |= ImageShape::surface_access;
    return {.kind = ObjectKind::surface, .shape = shape};
}

// For a normalised format, often close to halfway between two of its steps.
std::uint32_t value_to_store(Random& random, const TexelFormat& format) {
    const ChannelKind kind = format.kind();
    if (kind == ChannelKind::signed_integer || kind == ChannelKind::unsigned_integer) {
        return random.edgy_integer(32);
    }
    if (random.one_in(8)) {
        return random.edgy_float(f32_format);
    }
    if (kind == ChannelKind::floating) {
        return random.finite_float(f32_format, -27, 17);
    }
    const int top = (1 << (format.channel_bits() - (kind == ChannelKind::snorm ? 1 : 0))) - 1;
    const int step = random.between(kind == ChannelKind::snorm ? -top - 1 : -1, top);
    return std::bit_cast<std::uint32_t>((static_cast<float>(step) + random.uniform(0.4F, 0.6F)) /
                                        static_cast<float>(top));
}

void generate_stores(Cases& cases) {
    for (const TexelFormat& format : all_texel_formats()) {
        for (const unsigned count : {1, 2, 4}) {
            const std::string name = text("{} as {} from {}", format.name(), raw(format.format), count);
            Random random = cases.random(name);
            const ImageDescription surface = surface_of(
                {.texel = format, .width = 32, .height = (count == format.channels ? 64 : 2) * cases.scale()});
            std::vector<ImageOperands> items(surface.shape.width * surface.shape.height);
            for (std::uint32_t index = 0; index < items.size(); ++index) {
                items[index].coordinates = {index % 32, index / 32};
                for (std::uint32_t& value : std::span(items[index].values).first(count)) {
                    value = value_to_store(random, format);
                }
            }
            add_image_case(cases, name, surface, random.bytes(surface.byte_size()), items,
                           text("sust.p.2d{}.b32.trap [%t, {{%i1, %i2}}], {};", count == 1 ? "" : text(".v{}", count),
                                operand_vector(8, count)));
        }
    }
}

struct Element {
    const char* type;
    unsigned bytes;
    const char* registers;
};

constexpr Element elements[] = {
    {"b8", 1, "{%h0}"},  {"v2.b8", 2, "{%h0, %h1}"},   {"v4.b8", 4, "{%h0, %h1, %h2, %h3}"},
    {"b16", 2, "{%h0}"}, {"v2.b16", 4, "{%h0, %h1}"},  {"v4.b16", 8, "{%h0, %h1, %h2, %h3}"},
    {"b32", 4, "{%o2}"}, {"v2.b32", 8, "{%o2, %o3}"},  {"v4.b32", 16, "{%o0, %o1, %o2, %o3}"},
    {"b64", 8, "{%w0}"}, {"v2.b64", 16, "{%w0, %w1}"},
};

constexpr std::string_view fill_registers =
    "mov.b32 {%h0, %h1}, %i8; mov.b32 {%h2, %h3}, %i9; mov.b64 %w0, {%i8, %i9}; mov.b64 %w1, {%i10, %i11};"
    "mov.b32 %o0, %i8; mov.b32 %o1, %i9; mov.b32 %o2, %i10; mov.b32 %o3, %i11;";

std::string keep_registers(const Element& element) {
    switch (element.registers[2]) {
        case 'h': return "mov.b32 %o0, {%h0, %h1}; mov.b32 %o1, {%h2, %h3};";
        case 'w': return "mov.b64 {%o0, %o1}, %w0; mov.b64 {%o2, %o3}, %w1;";
        default: return "";
    }
}

// `step` is the unit of x in bytes, or 0 for texels. Stores that meet have no order, so they all write `same_values`.
void add_access(Cases& cases, const std::string& name, const ImageGeometry& geometry, const TexelFormat& format,
                unsigned step, bool same_values, const std::string& statements) {
    Random random = cases.random(name);
    const ImageDescription surface = surface_of(random_shape(random, geometry, format));
    const LevelExtent extent = surface.shape.extent(0);
    const auto near = [&](std::uint32_t size) -> std::uint32_t {
        return random.one_in(16) ? random.edgy_integer(32) : random.between(-1, static_cast<int>(size));
    };
    std::vector<ImageOperands> items(same_values ? 24 : 128);
    for (ImageOperands& item : items) {
        item.layer = near(extent.slices);
        item.coordinates = {step == 0 ? near(extent.width) : near(extent.width * format.texel_bytes() / step) * step,
                            near(extent.height), near(extent.slices)};
        for (std::uint32_t& value : item.values) {
            value = random.next();
        }
        item.values = same_values ? items[0].values : item.values;
    }
    add_image_case(cases, name, surface, random.bytes(surface.byte_size()), items,
                   std::string(fill_registers) + statements);
}

void add_reductions(Cases& cases, const ImageGeometry& geometry, std::string_view edge) {
    for (const std::string_view form : {"b.add.u32", "b.add.s32", "b.add.u64", "b.min.u32", "b.min.s32", "b.min.s64",
                                        "b.max.s32", "b.max.u64", "b.and.b32", "b.or.b32", "p.add.b32", "p.min.b32",
                                        "p.max.b32", "p.and.b32", "p.or.b32", "p.min.b64", "p.max.b64"}) {
        const std::size_t dot = form.rfind('.');
        const std::string name = text("sured.{}.{}{}.{}", form.substr(0, dot), geometry.name, form.substr(dot), edge);
        const bool wide = form.ends_with("64");
        const TexelFormat format{cases.random(name).one_in(2) ? ChannelFormat::signed32 : ChannelFormat::unsigned32,
                                 wide ? 2U : 1U};
        add_access(cases, name, geometry, format, form[0] == 'p' ? 0 : format.texel_bytes(), false,
                   text("{} {}, {};", name, image_operand(geometry), wide ? "%w0" : "%o0"));
    }
}

void generate_accesses(Cases& cases) {
    const std::vector<TexelFormat> formats = all_texel_formats();
    Random random = cases.random("formats");
    for (const ImageGeometry& geometry : std::span(image_geometries).first(5)) {
        const std::string place = image_operand(geometry);
        for (const std::string_view edge : {"clamp", "zero"}) {
            for (const Element& element : elements) {
                const std::string form = text("b.{}.{}.{}", geometry.name, element.type, edge);
                add_access(cases, "suld." + form, geometry, random.pick(formats), element.bytes, false,
                           text("suld.{} {}, {}; {}", form, element.registers, place, keep_registers(element)));
                add_access(cases, "sust." + form, geometry, random.pick(formats), element.bytes, true,
                           text("sust.{} {}, {};", form, place, element.registers));
            }
            const std::string formatted = text("sust.p.{}.v4.b32.{}", geometry.name, edge);
            add_access(cases, formatted, geometry, random.pick(formats), 0, true,
                       text("{} {}, {{%o0, %o1, %o2, %o3}};", formatted, place));
            if (!geometry.is_layered()) {
                add_reductions(cases, geometry, edge);
            }
        }
    }
    for (const ImageGeometry& geometry : image_geometries) {
        add_access(cases, text("suq {}", geometry.name), geometry, random.pick(formats), 0, false,
                   "suq.width.b32 %o0, [%t]; suq.height.b32 %o1, [%t]; suq.depth.b32 %o2, [%t];");
    }
}

const Family stores("surface_formats", generate_stores);
const Family accesses("surface_accesses", generate_accesses);

}  // namespace
}  // namespace d4r::hardware::surfaces_family
