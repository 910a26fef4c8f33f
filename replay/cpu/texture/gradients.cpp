// The texture unit's estimate of a level of detail from gradients.
//
// It takes the longest of the two steps and of their sum and difference over the square root of 2. Lengths are linear
// estimates, in floating point of 10 bits.
#include "replay/cpu/texture/cube.h"
#include "replay/cpu/texture/footprint.h"
#include "replay/cpu/texture/level_of_detail.h"

namespace d4r::cpu::texture {
namespace {

// Measured: 256 * log2(1 + index / 256), to within 1.
constexpr std::array<std::uint8_t, 256> logarithms = {
    0,   2,   4,   5,   6,   8,   9,   11,  12,  13,  15,  16,  18,  19,  20,  22,  23,  24,  26,  27,  28,  30,
    31,  32,  34,  35,  36,  38,  39,  40,  42,  43,  44,  45,  47,  48,  49,  50,  52,  53,  54,  55,  57,  58,
    59,  60,  62,  63,  64,  65,  66,  68,  69,  70,  71,  72,  74,  75,  76,  77,  78,  79,  81,  82,  83,  84,
    85,  86,  88,  89,  90,  91,  92,  93,  94,  95,  97,  98,  99,  100, 101, 102, 103, 104, 105, 106, 107, 109,
    110, 111, 112, 113, 114, 115, 116, 117, 118, 119, 120, 121, 122, 123, 124, 125, 126, 127, 128, 129, 130, 131,
    132, 133, 135, 136, 137, 137, 138, 139, 140, 141, 142, 143, 144, 145, 146, 147, 148, 149, 150, 151, 152, 153,
    154, 155, 156, 157, 158, 159, 160, 161, 162, 162, 163, 164, 165, 166, 167, 168, 169, 170, 171, 172, 173, 173,
    174, 175, 176, 177, 178, 179, 180, 181, 181, 182, 183, 184, 185, 186, 187, 188, 188, 189, 190, 191, 192, 193,
    194, 195, 195, 196, 197, 198, 199, 200, 200, 201, 202, 203, 204, 205, 205, 206, 207, 208, 209, 210, 210, 211,
    212, 213, 214, 214, 215, 216, 217, 218, 218, 219, 220, 221, 222, 222, 223, 224, 225, 226, 226, 227, 228, 229,
    229, 230, 231, 232, 233, 233, 234, 235, 236, 236, 237, 238, 239, 239, 240, 241, 242, 242, 243, 244, 245, 245,
    246, 247, 248, 248, 249, 250, 251, 251, 252, 253, 253, 254, 255, 255,
};

// digits * 2^exponent, where the digits have exactly 10 bits and a sign, or are 0.
struct Coarse {
    std::int32_t digits = 0;
    std::int32_t exponent = -1000;

    // Cuts toward zero.
    static Coarse of(std::int32_t digits, std::int32_t exponent) {
        if (digits == 0) {
            return {};
        }
        const int extra = std::bit_width(static_cast<std::uint32_t>(std::abs(digits))) - 10;
        return {extra > 0 ? digits / (1 << extra) : digits * (1 << -extra), exponent + extra};
    }

    static Coarse of(double value) {
        int exponent = 0;
        const double fraction = std::frexp(std::clamp(value, -0x1p128, 0x1p128), &exponent);
        return of(static_cast<std::int32_t>(fraction * 1024), exponent - 10);
    }

    Coarse magnitude() const { return {std::abs(digits), exponent}; }
    Coarse negated() const { return {-digits, exponent}; }

    // For a magnitude: (digits * factor + bias) / 2^shift.
    Coarse times(std::int32_t factor, std::int32_t bias, int shift) const {
        return digits == 0 ? Coarse{} : of(digits * factor + bias, exponent - shift);
    }

    // For magnitudes.
    bool operator<(Coarse other) const {
        return exponent != other.exponent ? exponent < other.exponent : digits < other.digits;
    }
};

using Step = std::array<Coarse, 3>;

// The smaller one keeps one bit below the larger one's last.
Coarse coarse_sum(Coarse first, Coarse second) {
    const std::int32_t exponent = std::max(first.exponent, second.exponent);
    const auto aligned = [&](Coarse term) { return 2 * term.digits / (1 << std::min(exponent - term.exponent, 16)); };
    return Coarse::of(aligned(first) + aligned(second), exponent - 1);
}

// The size's top 10 bits each add a shifted copy, cut 3 bits below the digits' last; the total is then rounded up.
Coarse in_texels(Coarse step, std::uint32_t size) {
    if (step.digits == 0) {
        return step;
    }
    const int top = std::bit_width(size) - 1;
    std::int32_t total = 7;
    for (int bit = 0; bit < 10 && bit <= top; ++bit) {
        total += (size >> (top - bit) & 1) * (std::abs(step.digits) * 8 >> bit);
    }
    return Coarse::of(step.digits < 0 ? -total : total, step.exponent + top - 3);
}

// The longest component, 11/32 of the next and 1/4 of the shortest; for a diagonal, 11/16 of each of those.
Coarse estimated_length(const Step& step, bool is_diagonal) {
    Step sides = {step[0].magnitude(), step[1].magnitude(), step[2].magnitude()};
    std::sort(sides.begin(), sides.end());
    const auto [shortest, middle, longest] = sides;
    if (is_diagonal) {
        return coarse_sum(longest.times(11, 4, 4), coarse_sum(middle.times(121, 32, 9), shortest.times(11, 4, 6)));
    }
    return coarse_sum(longest, coarse_sum(middle.times(11, 4, 5), shortest.times(1, 0, 2)));
}

// The two steps in texels, exactly and as the unit holds them.
struct Steps {
    std::array<std::array<double, 3>, 2> moves;
    std::array<Step, 2> coarse_moves;
    bool has_diagonals = true;

    void set(unsigned pixel, unsigned direction, double normalised, std::int32_t size) {
        moves[pixel][direction] = normalised * size;
        coarse_moves[pixel][direction] = in_texels(Coarse::of(normalised), size);
    }
};

// The smaller coordinate keeps one bit below the larger one's last. One from 2^97 up is infinitely far from any other.
double difference_of(float there, float here) {
    there = unit_input(std::bit_cast<std::uint32_t>(there));
    here = unit_input(std::bit_cast<std::uint32_t>(here));
    const float larger = std::max(std::abs(there), std::abs(here));
    if (larger >= 0x1p97F || larger == 0) {
        return std::min(larger, 0x1p97F);
    }
    const double unit = std::ldexp(1.0, std::ilogb(larger) - 24);
    return (std::trunc(there / unit) - std::trunc(here / unit)) * unit;
}

// The unit takes gradients only in one and two dimensions. For the others, the driver's code reads at the neighbouring
// pixels' coordinates, and the unit subtracts them.
Steps steps_in_image(const Gradients& gradients, const Level& level, bool is_volume) {
    Steps steps;
    for (unsigned pixel = 0; pixel < 2; ++pixel) {
        for (unsigned direction = 0; direction < 3; ++direction) {
            const float here = gradients.coordinates[direction];
            const float step = gradients.steps[pixel][direction];
            const double move =
                is_volume ? difference_of(here + step, here) : unit_input(std::bit_cast<std::uint32_t>(step));
            steps.set(pixel, direction, move, level.size[direction]);
        }
    }
    return steps;
}

// Puts the direction on the cube and returns its face. The unit takes the longest component for exactly 1, which the
// scaling can miss by a bit.
std::int32_t move_onto_cube(std::array<float, 3>& direction, bool exact) {
    direction = scaled_direction(direction, exact);
    const std::int32_t face = face_of(direction);
    direction[face / 2] = face % 2 == 0 ? 1.0F : -1.0F;
    return face;
}

// A step onto another face is measured around the edge, and then the diagonals are left out.
Steps steps_on_cube(const Gradients& gradients, const Level& level, bool exact) {
    std::array<float, 3> here = gradients.coordinates;
    const std::int32_t face = move_onto_cube(here, exact);
    Steps steps;
    for (unsigned pixel = 0; pixel < 2; ++pixel) {
        std::array<float, 3> there = gradients.coordinates;
        for (unsigned direction = 0; direction < 3; ++direction) {
            there[direction] += gradients.steps[pixel][direction];
        }
        const std::int32_t next_face = move_onto_cube(there, exact);
        std::array<double, 3>& move = steps.moves[pixel];
        Step& coarse = steps.coarse_moves[pixel];
        for (unsigned direction = 0; direction < 3; ++direction) {
            steps.set(pixel, direction, difference_of(there[direction], here[direction]) / 2, level.size[0]);
        }
        const unsigned normal = face / 2;
        const unsigned crossed = next_face / 2;
        steps.has_diagonals &= next_face == face;
        if (next_face == (face ^ 1)) {
            continue;
        }
        if (crossed != normal) {
            move[crossed] = std::abs(move[crossed]) + std::abs(move[normal]);
            coarse[crossed] = coarse_sum(coarse[crossed].magnitude(), coarse[normal].magnitude());
        }
        move[normal] = 0;
        coarse[normal] = {};
    }
    return steps;
}

std::int32_t exact_detail(const Steps& steps) {
    double longest = 0x1p-64;
    for (const auto& move : steps.moves) {
        const double length = std::hypot(move[0], move[1], move[2]);
        longest = length > longest ? std::min(length, 0x1p64) : longest;
    }
    return std::lround(256 * std::log2(longest));
}

}  // namespace

std::int32_t gradient_detail(const ImageView& view, const Gradients& gradients, bool exact) {
    const Steps steps = is_cube(view.geometry)
                            ? steps_on_cube(gradients, view.levels[0], exact)
                            : steps_in_image(gradients, view.levels[0], view.geometry == Geometry::volume);
    if (exact) {
        return exact_detail(steps);
    }
    const auto& [first, second] = steps.coarse_moves;
    Step sum;
    Step difference;
    for (unsigned direction = 0; direction < 3; ++direction) {
        sum[direction] = coarse_sum(first[direction], second[direction]);
        difference[direction] = coarse_sum(first[direction], second[direction].negated());
    }
    Coarse longest = std::max(estimated_length(first, false), estimated_length(second, false));
    if (steps.has_diagonals) {
        longest = std::max({longest, estimated_length(sum, true), estimated_length(difference, true)});
    }
    return (longest.exponent + 9) * 256 + logarithms[longest.digits >> 1 & 255];
}

}  // namespace d4r::cpu::texture
