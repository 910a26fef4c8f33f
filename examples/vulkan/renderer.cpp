// Lays the scene out as sprites: rectangles that move, and whose materials cut their own outlines.
#include "examples/vulkan/renderer.h"

#include "examples/scene/landscape.h"
#include "examples/scene/render.h"

namespace example::vulkan {
namespace {

constexpr std::uint32_t sprite_vertex_shader[] = {
#include "examples/vulkan/sprite.vert.inc"
};
constexpr std::uint32_t sprite_fragment_shader[] = {
#include "examples/vulkan/sprite.frag.inc"
};

// This and the structs below mirror shaders/sprite.glsl.
enum class Material : std::uint32_t {
    meadow,
    signboard,
    picket_fence,
    sails,
    headland,
    tower,
    wire_fence,
    boat,
    gull,
    sea,
    near_ridge,
    far_ridge,
    sky
};

struct Placement {
    Point origin;
    Point heading = {1, 0};
};

struct Sprite {
    Material material;
    float depth;
    Point low;  // the corners, in its own frame
    Point high;
    Placement now;
    Placement before;
    std::array<float, 6> settings;  // the material's own
};

struct SpriteConstants {
    Sprite sprite;
    Pair size;
    Pair jitter;
    std::uint32_t seed;
};

// From the front to the back. `reach` is how far a layer must stretch to each side to fill the picture.
std::vector<Sprite> lay_out(int number, float reach) {
    const Landscape::Pose now(static_cast<float>(number));
    const Landscape::Pose before(static_cast<float>(number - 1));
    const auto layer = [&](Material material, float depth, float bottom, float top, float parallax) {
        return Sprite{material,
                      depth,
                      {-reach, bottom},
                      {reach, top},
                      {{-now.camera * parallax, 0}},
                      {{-before.camera * parallax, 0}}};
    };
    const auto sign = [](const Landscape::Pose& pose) { return Placement{{0.56F - pose.camera, 0.225F}}; };

    std::vector<Sprite> sprites = {
        layer(Material::meadow, 0.1F, -1, 0.15F, 1),
        {Material::signboard, 0.12F, {-0.14F, -0.2F}, {0.14F, 0.08F}, sign(now), sign(before)},
        layer(Material::picket_fence, 0.14F, 0.05F, 0.21F, 1),
        {Material::sails, 0.3F, {-0.22F, -0.22F}, {0.22F, 0.22F}, {now.hub, now.sails}, {before.hub, before.sails}},
        layer(Material::headland, 0.32F, 0.05F, 0.45F, headland_parallax),
        {Material::tower, 0.34F, {-0.09F, -0.4F}, {0.09F, 0.04F}, {now.hub}, {before.hub}},
        layer(Material::wire_fence, 0.36F, 0.1F, 0.48F, headland_parallax),
        {Material::boat, 0.5F, {-0.125F, 0}, {0.125F, 0.25F}, {now.boat, now.heel}, {before.boat, before.heel}}};
    for (std::size_t index = 0; index < gull_places.size(); ++index) {
        sprites.push_back({Material::gull,
                           0.6F,
                           {-0.025F, -0.008F},
                           {0.025F, 0.014F},
                           {now.flock + gull_places[index]},
                           {before.flock + gull_places[index]},
                           {now.flaps[index]}});
    }
    sprites.push_back(layer(Material::sea, 0.7F, 0.05F, horizon, 0));
    sprites.back().settings = {now.ripples, before.ripples, now.boat.x, now.boat.y, now.camera * ridge_parallax};
    sprites.push_back(layer(Material::near_ridge, 0.8F, 0.4F, 0.52F, ridge_parallax));
    sprites.push_back(layer(Material::far_ridge, 0.9F, 0.4F, 0.63F, ridge_parallax));
    sprites.push_back(layer(Material::sky, 1, 0.4F, 2, 0));
    sprites.back().settings = {now.clouds, before.clouds};
    return sprites;
}

}  // namespace

Renderer::Renderer(Context& context)
    : vk_(context.functions()),
      pipeline_(context, {.vertex_shader = sprite_vertex_shader,
                          .fragment_shader = sprite_fragment_shader,
                          .colour_formats = {vulkan_format(Format::rgba16_float), vulkan_format(Format::rg16_float)},
                          .depth_format = vulkan_format(Format::depth32_float),
                          .constant_bytes = sizeof(SpriteConstants)}) {}

Pair Renderer::draw(Commands& commands, int number, Picture& colour, Picture& depth, Picture& motion) const {
    const Pair offset = sample_offset(number);
    SpriteConstants constants = {
        .size = {static_cast<float>(colour.size.width), static_cast<float>(colour.size.height)},
        .jitter = {offset.x - 0.5F, offset.y - 0.5F},
        .seed = scramble(number)};
    pipeline_.render(commands, {&colour, &motion}, &depth, [&](VkCommandBuffer step) {
        for (const Sprite& sprite : lay_out(number, constants.size.x / constants.size.y / 2 + 0.1F)) {
            constants.sprite = sprite;
            vk_.vkCmdPushConstants(step, pipeline_.layout(), both_stages, 0, sizeof constants, &constants);
            vk_.vkCmdDraw(step, 4, 1, 0, 0);
        }
    });
    return constants.jitter;
}

}  // namespace example::vulkan
