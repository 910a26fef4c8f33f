// Draws the objects in the landscape, with the thin lines that a single frame cannot resolve.
#include "examples/scene/props.h"

#include <string_view>

namespace example {
namespace {

constexpr Colour timber = {0.022F, 0.012F, 0.014F};
constexpr Colour lamplight = {3.2F, 1.7F, 0.45F};

// A letter is one stroke through points of a grid 4 wide and 6 high, each written as two digits.
std::string_view stroke_of(char letter) {
    switch (letter) {
        case '4': return "30360242";
        case 'A': return "002640321200";
        case 'C': return "4536160501103041";
        case 'D': return "00062644422000";
        case 'E': return "46060333030040";
        case 'L': return "060040";
        case 'P': return "00063645443303";
        case 'R': return "000636454433032340";
        case 'T': return "06462620";
        case 'U': return "060110304146";
        case 'Y': return "0623462320";
        default: return "";
    }
}

// The text is centred on x = 0 and stands on y = 0.
bool on_lettering(Point point, std::string_view text, float height) {
    constexpr float advance = 6;
    const Point grid = point * (6 / height) + Point{advance / 2 * static_cast<float>(text.size()), 0};
    const int index = round_down(grid.x / advance);
    if (grid.y < -1 || grid.y > 7 || index < 0 || index >= static_cast<int>(text.size())) {
        return false;
    }
    const Point local = {grid.x - advance * static_cast<float>(index) - 1, grid.y};
    const std::string_view stroke = stroke_of(text[index]);
    const auto corner = [stroke](std::size_t at) {
        return Point{static_cast<float>(stroke[at] - '0'), static_cast<float>(stroke[at + 1] - '0')};
    };
    for (std::size_t at = 2; at < stroke.size(); at += 2) {
        if (on_line(local, corner(at - 2), corner(at), 0.48F)) {
            return true;
        }
    }
    return false;
}

}  // namespace

std::optional<Colour> windmill_tower(Point point) {
    const float side = std::abs(point.x);
    if (side > 0.085F || point.y > 0.04F) {
        return std::nullopt;
    }
    const float half_width = 0.03F - 0.11F * point.y;
    if (point.y > -0.022F) {
        const Point cap = {point.x / 0.039F, (point.y + 0.022F) / 0.052F};
        if (dot(cap, cap) < 1) {
            return mix({0.03F, 0.014F, 0.022F}, {0.42F, 0.1F, 0.05F}, ease(0.2F, -1.1F, cap.x));
        }
        return std::nullopt;
    }
    const float gallery = point.y + 0.19F;
    if (side < 0.078F && gallery > -0.005F && gallery < 0.022F &&
        (gallery < 0 || gallery > 0.019F || fraction(point.x * 90 + 0.12F) < 0.24F)) {
        return timber;
    }
    if (side > half_width) {
        return std::nullopt;
    }
    for (const float window : {-0.075F, -0.135F, -0.235F}) {
        const float above = std::abs(point.y - window);
        if (side < 0.009F && above < 0.014F) {
            return side < 0.0012F || above < 0.0012F ? timber : lamplight;
        }
    }
    const Colour wall = mix({0.06F, 0.04F, 0.07F}, {0.85F, 0.38F, 0.19F}, ease(0.5F, -1.2F, point.x / half_width));
    return fraction(point.y * 75) < 0.2F ? wall * 0.55F : wall;
}

std::optional<Colour> windmill_sails(Point point) {
    constexpr float reach = 0.215F;
    if (dot(point, point) < 0.011F * 0.011F) {
        return timber;
    }
    // Turns whichever of the four sails is nearest onto the x axis.
    if (std::abs(point.y) > std::abs(point.x)) {
        point = {point.y, -point.x};
    }
    if (point.x < 0) {
        point = point * -1;
    }
    if (point.x > reach || point.y < -0.0035F || point.y > 0.046F) {
        return std::nullopt;
    }
    if (point.y < 0.0035F) {
        return timber;
    }
    if (point.x < 0.047F) {
        return std::nullopt;
    }
    if (fraction((reach - point.x) * 60.5F) < 0.18F || fraction((0.046F - point.y) * 68) < 0.18F) {
        return timber;
    }
    if (point.y < 0.016F) {
        return Colour{0.95F, 0.5F, 0.28F};
    }
    return std::nullopt;
}

std::optional<Colour> sailing_boat(Point point) {
    constexpr Point masthead = {0, 0.235F};
    constexpr float deck = 0.02F;
    if (point.y < 0 || point.y > 0.25F || std::abs(point.x) > 0.125F) {
        return std::nullopt;
    }
    const float sheer = deck + 0.9F * point.x * point.x;
    if (point.y < sheer && point.x > -0.078F - 0.4F * point.y && point.x < 0.062F + 1.2F * point.y) {
        return std::abs(point.y - sheer + 0.007F) < 0.0015F ? Colour{0.8F, 0.5F, 0.3F} : Colour{0.03F, 0.016F, 0.03F};
    }
    if ((std::abs(point.x) < 0.0018F && point.y < 0.248F) || on_line(point, {0, 0.036F}, {-0.08F, 0.04F}, 0.0016F) ||
        on_line(point, masthead, {0.118F, 0.034F}, 0.0009F) || on_line(point, masthead, {-0.087F, 0.028F}, 0.0009F) ||
        on_line(point, {0.08F, 0.026F}, {0.118F, 0.034F}, 0.0015F)) {
        return timber;
    }
    if (point.x < 0 && std::abs(point.y - 0.242F) < 0.006F + 0.22F * point.x) {
        return Colour{0.7F, 0.04F, 0.03F};
    }
    const float rise = (point.y - 0.042F) / 0.185F;
    if (rise < 0 || rise > 1) {
        return std::nullopt;
    }
    const float belly = rise * (1 - rise);
    if (point.x < -0.004F && point.x > -0.076F * (1 - rise) - 0.035F * belly) {
        const bool stripe = fraction(rise * 7 + 3 * point.x) < 0.3F;
        return (stripe ? Colour{0.6F, 0.06F, 0.05F} : Colour{1.25F, 0.85F, 0.6F}) * (0.7F - 6 * point.x);
    }
    if (point.x > 0.012F * (1 - rise) + 0.04F * belly && point.x < 0.104F * (0.93F - rise)) {
        return Colour{1.1F, 0.7F, 0.5F} * (fraction(rise * 9 - 14 * point.x) < 0.1F ? 0.4F : 0.95F - 5 * point.x);
    }
    return std::nullopt;
}

std::optional<Colour> signboard(Point point) {
    const float inset = std::min(0.135F - std::abs(point.x), 0.068F - std::abs(point.y));
    if (inset < 0) {
        if (point.y < 0.078F && std::abs(std::abs(point.x) - 0.1F) < 0.006F) {
            return timber;
        }
        return std::nullopt;
    }
    if (std::abs(inset - 0.007F) < 0.0012F || on_lettering(point - Point{0, -0.01F}, "D4R", 0.055F) ||
        on_lettering(point - Point{0, -0.046F}, "CAPTURE REPLAY", 0.0165F)) {
        return Colour{1.3F, 0.95F, 0.6F};
    }
    return Colour{0.015F, 0.05F, 0.065F} * (1 + 0.3F * smooth_noise({point.x * 14, point.y * 260}));
}

std::optional<Colour> picket_fence(Point point) {
    const float across = fraction(point.x * 42) - 0.5F;
    if (std::abs(across) < 0.17F && point.y < 0.092F - 0.05F * std::abs(across)) {
        const Colour paint = across < -0.05F ? Colour{1.0F, 0.55F, 0.32F} : Colour{0.3F, 0.22F, 0.28F};
        return paint * (0.3F + 8 * point.y);
    }
    if (std::abs(point.y - 0.066F) < 0.002F || std::abs(point.y - 0.034F) < 0.002F) {
        return Colour{0.16F, 0.1F, 0.12F};
    }
    return std::nullopt;
}

std::optional<Colour> gull(Point point, float flap) {
    const Point folded = {std::abs(point.x), point.y};
    const Point elbow = {0.009F, 0.005F + 0.002F * flap};
    if (on_line(folded, {0, 0}, elbow, 0.0017F) || on_line(folded, elbow, {0.021F, 0.003F + 0.006F * flap}, 0.0012F)) {
        return Colour{0.05F, 0.025F, 0.05F};
    }
    return std::nullopt;
}

}  // namespace example
