// The objects in the landscape. Each gives its colour at a point of its own frame (y up), or nothing where it is not.
#pragma once

#include <optional>

#include "examples/scene/drawing.h"

namespace example {

// The origin is the hub, for both.
std::optional<Colour> windmill_tower(Point point);
std::optional<Colour> windmill_sails(Point point);
// The origin is on the waterline, below the mast.
std::optional<Colour> sailing_boat(Point point);
// The origin is the middle of the board.
std::optional<Colour> signboard(Point point);
// y is the height above the ground.
std::optional<Colour> picket_fence(Point point);
// `flap` runs from -1, wings down, to 1.
std::optional<Colour> gull(Point point, float flap);

}  // namespace example
