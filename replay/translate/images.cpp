// Texture and surface instructions, and the definitions that fit the library's templates to each image.
#include <functional>

#include "replay/cpu/texture/channels.h"
#include "replay/cpu/texture/fetch.h"
#include "replay/cpu/texture/level_of_detail.h"
#include "replay/cpu/texture/surface.h"
#include "replay/translate/writer.h"

namespace d4r::translate {
namespace {

using cpu::texture::Encoding;
using cpu::texture::Geometry;
using cpu::texture::ImageView;

// A row is declared as an image one texel high, and a cube's faces as layers.
std::string_view dimension_of(const ImageView& view) {
    if (view.description->storage == ImageStorage::linear) {
        return "Buffer";
    }
    return view.geometry == Geometry::volume ? "3D" : view.geometry <= Geometry::plane ? "2D" : "2DArray";
}

Code unfiltered_code(Encoding encoding) {
    if (is_integer(encoding) || encoding == Encoding::float32) {
        return "(bits)";
    }
    if (encoding == Encoding::unorm10) {
        return "choose(channel < 3, normalised_value(int(bits >> 6), 1023), normalised_value(int(bits), 65535))";
    }
    return encoding == Encoding::float16 ? "bits_from_f16(bits)"
                                         : text("normalised_value(int(bits), {})",
                                                (1 << (stored_bits(encoding) - (is_signed(encoding) ? 1 : 0))) - 1);
}

// How texels are weighed, and how their total becomes a result.
std::pair<Code, Code> filter_code(Encoding encoding) {
    const Code plain = "weighted_sum(ivec4(values), weights)";
    switch (encoding) {
        case Encoding::float16: return {"weighted_floats(values, weights, F16)", "finish_f16(total)"};
        case Encoding::float32: return {"weighted_floats(values, weights, F32)", "finish_f32(total)"};
        case Encoding::unsigned32: return {"weighted_wide_sum(i64vec4(values), weights)", "uint(total.sum >> 8)"};
        case Encoding::signed32: return {"weighted_wide_sum(i64vec4(ivec4(values)), weights)", "uint(total.sum >> 8)"};
        case Encoding::snorm8: return {plain, "finish_snorm8(int(total.sum))"};
        default: break;
    }
    if (is_integer(encoding)) {
        return {plain, "uint((int(total.sum) + 128) >> 8)"};
    }
    return {plain, text("normalised_value((int(total.sum) * {} + 128) >> 8, {})",
                        encoding == Encoding::unorm8 ? 257 : 1, is_signed(encoding) ? 32767 : 65535)};
}

void define_sampler(Library& library, const std::string& name, const ImageView& view) {
    const ImageShape& shape = view.description->shape;
    const Sampler& sampler = view.description->sampler;
    const auto define = [&](std::string_view part, const auto& value) {
        library.define(text("{}_{}", name, part), text("{}", value));
    };
    // Without the flag, wrapping and mirroring become clamping. Mip levels take normalised coordinates even so.
    const bool repeats = (sampler.flags & Sampler::normalized_coordinates) != 0;
    const auto mode = [&](unsigned direction) {
        constexpr std::string_view names[] = {"WRAP", "CLAMP", "MIRROR", "BORDER"};
        const AddressMode given = sampler.address_modes[direction];
        const bool is_unused = direction == 1 && view.geometry == Geometry::lines;
        return is_unused || given > AddressMode::border || (!repeats && given != AddressMode::border)
                   ? "CLAMP"
                   : names[raw(given)];
    };
    const bool is_linear = sampler.filter == FilterMode::linear;
    const bool blends_levels = sampler.mip_filter == FilterMode::linear;
    const auto border = border_texel(view);
    const cpu::texture::DetailRule rule = cpu::texture::detail_rule(sampler);
    define("MODES", text("uvec3({}, {}, {})", mode(0), mode(1), mode(2)));
    define("BORDER", text("uvec4({}u, {}u, {}u, {}u)", border[0], border[1], border[2], border[3]));
    define("DETAIL", text("ivec4({}, {}, {}, {})", rule.bias, rule.slope, rule.least, rule.most));
    define("IS_NORMALISED", repeats || shape.mip_levels > 1);
    define("IS_LINEAR", is_linear);
    define("BLENDS_LEVELS", blends_levels);
    define("IS_FILTERED", is_linear || (shape.mip_levels != 0 && blends_levels) ||
                              (sampler.max_anisotropy > 1 && view.geometry != Geometry::volume));
    define("FINEST_FROM", shape.mip_levels == 0 && (shape.flags & ~ImageShape::surface_access) == 0 ? 65536 : 16384);
    define("IS_VOLUME", view.geometry == Geometry::volume);
    define("IS_LINEAR_MEMORY", dimension_of(view) == "Buffer");
    define("HAS_FLOATS", view.encoding == Encoding::float16 || view.encoding == Encoding::float32);
    define("LEVELS", view.level_count);
}

// Vulkan's unnormalised samplers take no offsets, and gather nothing.
bool fits_device_sampler(const Writer& writer, const ImageView& view) {
    const auto needs_more = [&](const ptx::Instruction& each) {
        const std::size_t plain_operands = each.has(ptx::Modifier::level) ? 3 : 2;
        return (each.opcode == ptx::Opcode::tex || each.opcode == ptx::Opcode::tld4) &&
               (each.operands.size() > plain_operands ||
                (each.opcode == ptx::Opcode::tld4 &&
                 (view.description->sampler.flags & Sampler::normalized_coordinates) == 0));
    };
    return writer.request.relaxed.samplers && view.geometry == Geometry::plane && view.level_count == 1 &&
           !is_integer(view.encoding) &&
           std::none_of(writer.kernel.instructions.begin(), writer.kernel.instructions.end(), needs_more);
}

void define_texture(Writer& writer, const std::string& name, const ImageView& view) {
    Library& library = writer.library;
    library.add_file("texture", "IMAGE", name);
    define_sampler(library, name, view);
    const std::string_view dimension = dimension_of(view);
    const unsigned spare_bits = 32 - stored_bits(view.encoding);
    Code texel = text("texelFetch({}, {})", name,
                      dimension == "Buffer" ? "place.x"
                      : dimension == "2D"   ? "place.xy, level"
                                            : "place, level");
    if (view.encoding == Encoding::unorm10) {
        texel += " * uvec4(0x401, 0x401, 0x401, 0x55555) >> 4";
    } else if (is_signed(view.encoding)) {
        texel = text("uvec4(ivec4({0} << {1}) >> {1})", texel, spare_bits);
    }
    const auto [weigh, finish] = filter_code(view.encoding);
    library.add(text("layout(binding = {0}_BINDING) uniform usampler{1} {0};", name, dimension));
    library.define(name + "_texel(place, level)", text("({})", texel));
    // lavapipe answers all lanes for one lane's level, so only the first is asked about.
    const Code size = dimension == "Buffer" ? text("textureSize({}), 1, 1", name)
                                            : text("textureSize({}, 0){}", name, dimension == "2D" ? ", 1" : "");
    library.define(name + "_size(level)",
                   text("max(ivec3({}) >> ivec3(level, level, {}), 1)", size, dimension == "3D" ? "level" : "0"));
    library.define(name + "_convert(bits, channel)", unfiltered_code(view.encoding));
    library.define(name + "_weigh(values, weights)", weigh);
    library.define(name + "_finish(total)", finish);
    if (fits_device_sampler(writer, view)) {
        library.add_file("fast_texture", "IMAGE", name);
    }
}

Code stored_code(Encoding encoding) {
    const unsigned bits = stored_bits(encoding) - (is_signed(encoding) ? 1 : 0);
    const std::uint32_t top = ~0U >> (32 - bits);
    if (encoding == Encoding::float16) {
        return "cut_to_f16(value)";
    }
    if (encoding == Encoding::float32 || is_integer(encoding)) {
        return is_signed(encoding) ? text("uint(clamp(int(value), ~{0}, {0}))", top) : text("min(value, {}u)", top);
    }
    const Code code = text("to_normalised(value, {}, {})", bits, is_signed(encoding));
    // The 2-bit channel is rounded a second time, from the top 4 of 10 bits.
    return encoding == Encoding::unorm10 ? text("choose(channel < 3, {0}, (({0} >> 6) + 2u) / 5u)", code) : code;
}

void define_surface(Writer& writer, const std::string& name, const ImageView& view) {
    constexpr std::string_view formats[] = {"r8ui", "r16ui", "r32ui", "rg32ui", "rgba32ui"};
    Library& library = writer.library;
    const std::string_view dimension = dimension_of(view);
    library.add_file("surface", "IMAGE", name);
    library.add(text("layout(binding = {0}_BINDING, {1}) COHERENCE uniform uimage{2} {0};", name,
                     formats[std::countr_zero(view.texel_bytes)], dimension));
    library.define(name + "_size()", text("ivec3(imageSize({}){})", name, dimension == "2D" ? ", 1" : ""));
    library.define(name + "_at(place)", dimension == "2D" ? "(place).xy" : "(place)");
    library.define(name + "_TEXEL_BYTES", text("{}u", view.texel_bytes));
    library.define(name + "_BITS", text("{}", stored_bits(view.encoding)));
    library.define(name + "_encode(value, channel)", stored_code(view.encoding));
}

class ImageWriter {
public:
    explicit ImageWriter(Writer& writer)
        : writer_(writer),
          kind_(writer.instruction().family == ptx::Family::texture ? ObjectKind::texture : ObjectKind::surface) {
        using enum ptx::Modifier;
        constexpr ptx::Modifier geometries[] = {dim_1d, dim_2d, dim_3d, a1d, a2d};
        const auto* const found =
            std::find_if(std::begin(geometries), std::end(geometries), [&](auto each) { return writer.has(each); });
        if (writer.instruction().which({cube, acube, dim_2dms, a2dms, grad}) != none) {
            writer.refuse();
        }
        geometry_ = static_cast<Geometry>(found - geometries);
    }

    void write_fetch() {
        const ptx::Instruction& instruction = writer_.instruction();
        const bool names_level = writer_.has(ptx::Modifier::level);
        const bool gathers = instruction.opcode == ptx::Opcode::tld4;
        const bool by_index = instruction.types[1] == ptx::Type::s32;
        const std::size_t offsets_at = names_level ? 3 : 2;
        Code offsets = "ivec3(0)";
        if (offsets_at < instruction.operands.size() && writer_.operand(offsets_at).type == ptx::Type::s32) {
            std::vector<Code> given = writer_.words(writer_.operand(offsets_at));
            given.resize(coordinate_count(geometry_));
            // ptxas does not mask a lone offset, so its next bits move the row.
            given.push_back(given.size() == 1 && !by_index ? given[0] + " >> 4" : "0u");
            given.resize(3, "0u");
            offsets = text("offsets_of({}, {})", vector_code(given), gathers ? 6 : 4);
        }
        const auto [coordinates, layer] = place_of(writer_.operand(1));
        const Code place = text("{}, {}, {}", vector_code(coordinates), layer, offsets);
        const int channel = writer_.has(ptx::Modifier::r)   ? 0
                            : writer_.has(ptx::Modifier::g) ? 1
                            : writer_.has(ptx::Modifier::b) ? 2
                                                            : 3;
        // ptxas asks for the base level as level -32.
        const Code call = gathers ? text("gather({}, {})", place, channel)
                          : by_index
                              ? text("fetch({}, {}, {})", place, names_level ? writer_.value(2) : "0u", names_level)
                              : text("sample({}, {})", place, names_level ? writer_.value(2) : "0xc2000000u");
        for_each_image(writer_.operand(1), [&](const std::string& name, const ImageView& view) {
            const bool fits = can_fetch({.geometry = geometry_, .integer_coordinates = by_index}, view);
            return fits ? text("words = {}_{};", name, call) : "";
        });
        const ptx::Operand& result = writer_.operand(0);
        const auto targets = parts_of(result.kind == ptx::OperandKind::pair ? result.elements[0] : result);
        if (instruction.type() == ptx::Type::f16x2 && targets.size() != 2) {
            writer_.refuse();
        }
        for (std::size_t index = 0; index < targets.size(); ++index) {
            writer_.assign(targets[index], instruction.type() == ptx::Type::f16x2
                                               ? text("f16x2_from_f32(words[{}], words[{}])", 2 * index + 1, 2 * index)
                                           : instruction.type() == ptx::Type::f16
                                               ? text("f16_from_f32(words[{}])", index)
                                               : text("words.{}", "xyzw"[index]));
        }
        if (result.kind == ptx::OperandKind::pair) {
            writer_.assign(result.elements[1], "true");
        }
    }

    void write_access() {
        const bool loads = writer_.instruction().opcode == ptx::Opcode::suld;
        const ptx::Operand& address = writer_.operand(loads ? 1 : 0);
        const unsigned size = ptx::bits_of(writer_.instruction().type()) / 8 * writer_.instruction().vector_size();
        if (size > 16) {
            writer_.refuse();
        }
        const auto [coordinates, layer] = place_of(address);
        const Code place = text("ivec3({}, {}, {})", coordinates[0], coordinates[1],
                                is_layered(geometry_) ? layer + " & 0xffffu" : coordinates[2]);
        const Code edge = text("{}u, {}",
                               writer_.has(ptx::Modifier::clamp)  ? 1
                               : writer_.has(ptx::Modifier::zero) ? 2
                                                                  : 0,
                               writer_.line());
        std::vector<Code> values = loads ? std::vector<Code>() : writer_.words(writer_.operand(1));
        values.resize(4, "0u");
        for_each_image(address, [&](const std::string& name, const ImageView& view) -> Code {
            if (!can_access(geometry_, view.geometry)) {
                return "";
            }
            if (loads) {
                return text("words = {}_load_bytes({}, {}u, {});", name, place, size, edge);
            }
            if (writer_.has(ptx::Modifier::p)) {
                return text("{}_store_texel({}, {}, {});", name, place, vector_code(values), edge);
            }
            if (size < view.texel_bytes && view.texel_bytes != 4) {
                writer_.refuse(text("to a part of a texel of {} bytes", view.texel_bytes));
            }
            return text("{}_{}_bytes({}, {}, {}u, {});", name, size < view.texel_bytes ? "merge" : "store", place,
                        vector_code(values), size, edge);
        });
        if (loads) {
            writer_.assign_words(writer_.operand(0), "words", 4);
        }
    }

    // The direction after an image's last one counts its layers, and any further one is 0.
    void write_query() {
        using enum ptx::Modifier;
        if (writer_.instruction().which({width, height, depth}) == none) {
            writer_.refuse();
        }
        const bool is_texture = kind_ == ObjectKind::texture;
        const Code wanted = writer_.has(level) ? writer_.value(2) : "0u";
        for_each_image(writer_.operand(1), [&](const std::string& name, const ImageView& view) {
            const bool is_row = view.geometry == Geometry::line && (!is_texture || dimension_of(view) == "Buffer");
            const bool is_absent = writer_.has(depth)
                                       ? view.geometry <= Geometry::plane || view.geometry == Geometry::lines
                                       : writer_.has(height) && is_row;
            const char axis = writer_.has(width)                                        ? 'x'
                              : writer_.has(height) && view.geometry != Geometry::lines ? 'y'
                                                                                        : 'z';
            const Code size = text("{}_size({}).{}", name,
                                   is_texture ? text("int(min({}, {}u))", wanted, view.level_count - 1) : "", axis);
            return text("words.x = choose({} < {}u, uint({}), 0u);", wanted, is_absent ? 0 : view.level_count, size);
        });
        writer_.assign("words.x");
    }

private:
    // Three coordinates and the layer.
    std::pair<std::vector<Code>, Code> place_of(const ptx::Operand& image) {
        if (image.elements.size() != 2) {
            writer_.refuse("with a separate sampler");
        }
        std::vector<Code> coordinates = writer_.words(image.elements[1]);
        const Code layer = is_layered(geometry_) ? coordinates[0] : "0u";
        coordinates.erase(coordinates.begin(), coordinates.begin() + (is_layered(geometry_) ? 1 : 0));
        coordinates.resize(coordinate_count(geometry_));
        coordinates.resize(3, "0u");
        return {coordinates, layer};
    }

    // `statement` is empty for an image that the instruction cannot address.
    using Statement = std::function<Code(const std::string& name, const ImageView& view)>;

    Code statement_for(std::uint32_t index, const Statement& statement) {
        const ImageDescription& description = writer_.request.images[index].description;
        if (description.kind != kind_) {
            return "";
        }
        const ImageView view = cpu::texture::view_without_texels(description);
        const std::string name = image_name(writer_.request, index);
        if (view.encoding == Encoding::srgb8) {
            writer_.refuse("on an sRGB texture");
        }
        Code code = statement(name, view);
        if (!code.empty() && writer_.images.insert(index).second) {
            writer_.library.define(name + "_CHANNELS", text("{}", view.channels));
            kind_ == ObjectKind::texture ? define_texture(writer_, name, view) : define_surface(writer_, name, view);
        }
        return code;
    }

    // The null handle reads zeros and drops stores.
    void for_each_image(const ptx::Operand& image, const Statement& statement) {
        if (image.elements.empty() || !image.elements[0].is_register()) {
            writer_.refuse("on a reference, not an object,");
        }
        ptx::Operand held = image.elements[0];
        held.type = ptx::Type::b64;
        const Code handle = writer_.value(held);
        const Origin origin = writer_.origins.of(held);
        const std::vector<Image>& images = writer_.request.images;
        for (std::uint32_t index = 0; index < images.size(); ++index) {
            if (origin.kind == Origin::Kind::argument && images[index].argument == origin.index) {
                if (Code code = statement_for(index, statement); !code.empty()) {
                    writer_.write(std::move(code));
                    return;
                }
            }
        }
        const bool is_known = origin.kind == Origin::Kind::argument || origin.kind == Origin::Kind::number;
        if (!is_known && !writer_.request.has_recorded_addresses) {
            writer_.refuse("through a handle that is not an argument, outside a replay,");
        }
        writer_.write("words = uvec4(0);");
        for (std::uint32_t index = 0; !is_known && index < images.size(); ++index) {
            if (const Code code = statement_for(index, statement); !code.empty()) {
                writer_.write(text("if ({} == arguments.handles[{}]) {} else", handle, index, "{ " + code + " }"));
            }
        }
        writer_.write(text("note_fault({} != 0ul, WRONG_IMAGE, {});", handle, writer_.line()));
    }

    Writer& writer_;
    ObjectKind kind_;
    Geometry geometry_ = Geometry::plane;
};

}  // namespace

std::string image_name(const Request& request, std::uint32_t image) {
    const Image& named = request.images[image];
    const char* const kind = named.description.kind == ObjectKind::texture ? "texture" : "surface";
    return named.argument == ptx::no_index ? text("stored_{}_{}", kind, image) : text("{}_{}", kind, named.argument);
}

void write_image(Writer& writer) {
    switch (writer.instruction().opcode) {
        case ptx::Opcode::tex:
        case ptx::Opcode::tld4: return ImageWriter(writer).write_fetch();
        case ptx::Opcode::suld:
        case ptx::Opcode::sust: return ImageWriter(writer).write_access();
        case ptx::Opcode::txq:
        case ptx::Opcode::suq: return ImageWriter(writer).write_query();
        default: writer.refuse();
    }
}

}  // namespace d4r::translate
