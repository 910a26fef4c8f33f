// The scene at one moment: a bay at sunset, in flat layers that the camera pans across.
#pragma once

#include <array>
#include <optional>

#include "examples/scene/drawing.h"

namespace example {

constexpr float horizon = 0.42F;
// The share of the camera's movement that a layer shows; the meadow shows all of it, and the sky none.
constexpr float ridge_parallax = 0.1F;
constexpr float headland_parallax = 0.5F;
constexpr std::array<Point, 4> gull_places = {{{0, 0}, {0.07F, 0.035F}, {0.11F, -0.02F}, {-0.08F, 0.05F}}};

// Coordinates are in picture heights: y runs from 0 at the bottom to 1 at the top, and x is 0 in the middle.
class Landscape {
public:
    struct Sample {
        Colour colour;
        float depth;   // 1 is the sky
        Point motion;  // from here to where this spot was a frame ago
    };

    // The outlines of the layers at one x, which every sample at that x shares.
    struct Column {
        float x;
        float far_ridge;
        float near_ridge;
        float headland;
        float meadow;
        float grass;
    };

    // Where everything that moves is at one time.
    struct Pose {
        explicit Pose(float time);

        float camera;
        float clouds;
        float ripples;
        Point hub;
        Point sails;
        Point boat;
        Point heel;
        Point flock;
        std::array<float, 4> flaps;
    };

    explicit Landscape(int frame);

    Column column(float x) const;
    Sample sample(const Column& column, float y) const;

private:
    Point pan(float parallax) const { return {(now_.camera - before_.camera) * parallax, 0}; }
    std::optional<Sample> foreground(const Column& column, float y) const;
    std::optional<Sample> headland(const Column& column, float y) const;
    std::optional<Sample> boat(Point point) const;
    std::optional<Sample> gulls(Point point) const;
    Sample sea(const Column& column, float y) const;
    Sample backdrop(const Column& column, float y) const;
    static Colour clear_sky(Point point);

    Pose now_;
    Pose before_;
};

}  // namespace example
