// Finds what is seen at a point of the scene, trying its layers from the front to the back.
#include "examples/scene/landscape.h"

#include "examples/scene/props.h"

namespace example {
namespace {

constexpr Point sun = {-0.17F, 0.53F};
constexpr float sun_radius = 0.052F;

float rough_outline(float x, int seed) {
    return smooth_noise(x, seed) + 0.45F * smooth_noise(2.3F * x, seed + 1) + 0.2F * smooth_noise(5.9F * x, seed + 2) +
           0.07F * smooth_noise(17 * x, seed + 3);
}

}  // namespace

// Everything that travels swings back and forth, so the picture stays composed however long the game runs.
Landscape::Pose::Pose(float time)
    : camera(0.07F * sine(time / 400)),
      clouds(0.4F * sine(time / 9000)),
      ripples(0.12F * sine(time / 1500)),
      hub{0.5F - camera * headland_parallax, 0.7F},
      sails(heading(0.07F - time / 520)),
      boat{-0.47F + 0.2F * sine(time / 1100), 0.29F + 0.002F * sine(time / 70)},
      heel(heading(0.006F * sine(time / 110) - 0.004F)),
      flock{0.02F - 0.3F * sine(time / 1600), 0.74F + 0.02F * sine(time / 300)} {
    for (std::size_t index = 0; index < flaps.size(); ++index) {
        flaps[index] = sine(time / 90 + 0.37F * static_cast<float>(index));
    }
}

Landscape::Landscape(int frame) : now_(static_cast<float>(frame)), before_(static_cast<float>(frame - 1)) {}

Landscape::Column Landscape::column(float x) const {
    const float ridge_x = x + now_.camera * ridge_parallax;
    const float headland_x = x + now_.camera * headland_parallax;
    const float meadow_x = x + now_.camera;
    const float valley = ease(0.02F, 0.6F, std::abs(ridge_x - sun.x));
    const float blade = 1 - 2 * std::abs(fraction(meadow_x * 130) - 0.5F);
    Column column = {.x = x};
    column.far_ridge = horizon + 0.025F + 0.1F * valley + (0.012F + 0.03F * valley) * rough_outline(6 * ridge_x, 10);
    column.near_ridge = horizon - 0.012F + valley * (0.06F + 0.022F * rough_outline(8 * ridge_x, 20));
    column.headland = 0.1F + 0.33F * ease(-0.08F, 0.5F, headland_x) + 0.007F * rough_outline(11 * headland_x, 30);
    column.meadow = 0.085F + 0.025F * sine(0.45F * meadow_x + 0.5F);
    column.grass = column.meadow + blade * (0.016F + 0.011F * signed_noise(round_down(meadow_x * 130)));
    return column;
}

Landscape::Sample Landscape::sample(const Column& column, float y) const {
    if (const auto hit = foreground(column, y)) {
        return *hit;
    }
    if (const auto hit = headland(column, y)) {
        return *hit;
    }
    if (const auto hit = boat({column.x, y})) {
        return *hit;
    }
    if (const auto hit = gulls({column.x, y})) {
        return *hit;
    }
    return y < horizon ? sea(column, y) : backdrop(column, y);
}

std::optional<Landscape::Sample> Landscape::foreground(const Column& column, float y) const {
    if (y > 0.32F) {
        return std::nullopt;
    }
    const float x = column.x + now_.camera;
    if (y < column.grass) {
        const Point cell = {x * 45, y * 70};
        const std::uint32_t seed = round_down(cell.x) * 131 + round_down(cell.y);
        const Point petal = {fraction(cell.x) - 0.5F + 0.3F * signed_noise(seed + 77),
                             0.64F * (fraction(cell.y) - 0.5F)};
        if (y < column.meadow - 0.01F && signed_noise(seed) > 0.72F && dot(petal, petal) < 0.02F) {
            return Sample{seed % 3 == 0 ? Colour{0.9F, 0.6F, 0.3F} : Colour{0.8F, 0.06F, 0.03F}, 0.1F, pan(1)};
        }
        const float light =
            ease(-0.1F, 0.03F, y - column.meadow) * (0.6F + 0.4F * smooth_noise({x * 170 + y * 40, y * 30}));
        return Sample{mix({0.005F, 0.012F, 0.01F}, {0.075F, 0.085F, 0.015F}, light), 0.1F, pan(1)};
    }
    if (const auto colour = signboard({x - 0.56F, y - 0.225F})) {
        return Sample{*colour, 0.12F, pan(1)};
    }
    if (const auto colour = picket_fence({x, y - column.meadow})) {
        return Sample{*colour, 0.14F, pan(1)};
    }
    return std::nullopt;
}

std::optional<Landscape::Sample> Landscape::headland(const Column& column, float y) const {
    const Point from_hub = Point{column.x, y} - now_.hub;
    if (dot(from_hub, from_hub) < 0.05F) {
        const Point local = rotate_back(from_hub, now_.sails);
        if (const auto colour = windmill_sails(local)) {
            return Sample{*colour, 0.3F, before_.hub + rotate(local, before_.sails) - Point{column.x, y}};
        }
    }
    const float height = y - column.headland;
    const float x = column.x + now_.camera * headland_parallax;
    if (height < 0) {
        // Rows of lavender follow the slope.
        const float rows =
            ease(-0.4F, 0.4F, sine(height * 42 / (1 - 2 * height) + 9 * x)) * ease(-0.015F, -0.04F, height);
        const Colour field = mix({0.03F, 0.04F, 0.02F}, {0.085F, 0.04F, 0.12F}, rows) *
                             (1 + 0.25F * smooth_noise({x * 120, y * 160}) + 2 * height);
        return Sample{mix(field, {0.4F, 0.19F, 0.05F}, ease(-0.018F, 0.006F, height)), 0.32F, pan(headland_parallax)};
    }
    if (const auto colour = windmill_tower(from_hub)) {
        return Sample{*colour, 0.34F, pan(headland_parallax)};
    }
    const bool post = height < 0.028F && fraction(x * 28) < 0.1F;
    const bool wire = std::abs(height - 0.022F) < 0.0008F || std::abs(height - 0.012F) < 0.0008F;
    if (x > 3.0F / 28 && (post || wire)) {
        return Sample{{0.03F, 0.016F, 0.018F}, 0.36F, pan(headland_parallax)};
    }
    return std::nullopt;
}

std::optional<Landscape::Sample> Landscape::boat(Point point) const {
    const Point local = rotate_back(point - now_.boat, now_.heel);
    if (const auto colour = sailing_boat(local)) {
        return Sample{*colour, 0.5F, before_.boat + rotate(local, before_.heel) - point};
    }
    return std::nullopt;
}

std::optional<Landscape::Sample> Landscape::gulls(Point point) const {
    const Point in_flock = point - now_.flock;
    if (std::abs(in_flock.y) > 0.07F || std::abs(in_flock.x) > 0.14F) {
        return std::nullopt;
    }
    for (std::size_t index = 0; index < gull_places.size(); ++index) {
        if (const auto colour = gull(in_flock - gull_places[index], now_.flaps[index])) {
            return Sample{*colour, 0.6F, before_.flock - now_.flock};
        }
    }
    return std::nullopt;
}

// The ripples have motion vectors; what they reflect has none of its own, as in a real game.
Landscape::Sample Landscape::sea(const Column& column, float y) const {
    const float below = horizon - y;
    const float drift = 4 * below;
    const float nearness = 1 / (below + 0.07F);
    const Point surface = {(column.x + now_.ripples * drift) * 3.4F * nearness, 7 * nearness};
    const float ripple = 0.65F * smooth_noise(surface) + 0.35F * smooth_noise({2.1F * surface.x, 2.7F * surface.y});

    const float mirrored = horizon + below * (1.25F + 0.9F * ripple);
    Colour colour = clear_sky({column.x, mirrored});
    colour = mix(colour, {0.1F, 0.05F, 0.13F}, 0.7F * ease(0.02F, -0.02F, mirrored - column.far_ridge));
    colour = mix(colour * 0.6F, {0.012F, 0.035F, 0.085F}, 0.75F * ease(-0.05F, 0.36F, below));
    const float path = ease(1, 0, std::abs(column.x - sun.x) / (0.07F + 0.55F * below));
    colour = colour + Colour{3.6F, 1.7F, 0.45F} * (path * ease(0, 0.45F, ripple + 0.45F * path - 0.4F));

    const Point from_boat = {column.x - now_.boat.x + 0.012F * ripple, (now_.boat.y - y) * 1.7F};
    if (const auto reflected = sailing_boat(from_boat)) {
        colour = mix(colour, *reflected * 0.45F, 0.65F * ease(0.25F, 0, from_boat.y));
    }
    return {colour, 0.7F, {(now_.ripples - before_.ripples) * drift, 0}};
}

Landscape::Sample Landscape::backdrop(const Column& column, float y) const {
    const Point point = {column.x, y};
    Colour colour = clear_sky(point);
    if (y < column.near_ridge) {
        return {mix({0.05F, 0.03F, 0.09F}, colour, 0.06F + 0.09F * ease(0.51F, horizon, y)), 0.8F, pan(ridge_parallax)};
    }
    if (y < column.far_ridge) {
        return {mix({0.11F, 0.06F, 0.17F}, colour, 0.14F + 0.2F * ease(0.58F, horizon, y)), 0.9F, pan(ridge_parallax)};
    }
    if (dot(point - sun, point - sun) < sun_radius * sun_radius) {
        return {mix({7, 2.6F, 0.5F}, {9, 7, 3}, ease(-sun_radius, sun_radius, y - sun.y)), 1, {}};
    }
    const Point cloud = {(column.x + now_.clouds) * 2.6F + 2 * y, 21 * y};
    const float density = smooth_noise(cloud) + 0.5F * smooth_noise({2.7F * cloud.x, 2.3F * cloud.y}) +
                          0.22F * smooth_noise({8 * cloud.x, 5.5F * cloud.y});
    const Colour lit = mix({2.0F, 0.75F, 0.28F}, {0.55F, 0.17F, 0.24F}, ease(0.55F, 1, y));
    const Colour body = mix(lit, colour * 0.55F, ease(0.45F, 1.1F, density));
    colour = mix(colour, body, 0.85F * ease(0.15F, 0.55F, density) * ease(0.55F, 0.68F, y));
    return {colour, 1, {now_.clouds - before_.clouds, 0}};
}

Colour Landscape::clear_sky(Point point) {
    Colour colour = mix({1.25F, 0.42F, 0.11F}, {0.42F, 0.14F, 0.22F}, ease(horizon - 0.03F, 0.76F, point.y));
    colour = mix(colour, {0.035F, 0.055F, 0.2F}, ease(0.55F, 1.02F, point.y));
    const Point from_sun = {0.7F * (point.x - sun.x), point.y - sun.y};
    return colour + Colour{2.2F, 0.95F, 0.2F} * (1 / (1 + 170 * dot(from_sun, from_sun)));
}

}  // namespace example
