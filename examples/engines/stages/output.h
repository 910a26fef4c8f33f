// `reconstruct` and `sharpen`, for one pixel.
#include "../arithmetic/filter.h"
#include "../arithmetic/special.h"
#include "common.h"

struct ReconstructArguments {
    Handle compressed;
    Handle dilated_motion;
    Handle blend_guide;
    Handle edge_guide;
    Handle history;
    Handle accumulated;
    ivec2 input_size;
    ivec2 output_size;
    vec2 inverse_input_size;
    vec2 inverse_output_size;
    vec2 input_per_output;
    vec2 output_per_input;
    vec2 jitter;
};

struct SharpenArguments {
    Handle accumulated;
    Handle exposure;
    Handle result;
    ivec2 size;
};

const float history_weight_limit = 6.0f;
const float narrow_falloff = 3.2f;
const float wide_falloff = 2.9f;
const float wide_weight = 0.03f;
const float steering = 0.68f;
const float darker_slack = 0.6f;
const float brighter_slack = 0.75f;
const float deepest_undershoot = 0.85f;
const float sharpness = 0.12f;

DEVICE vec4 add_scaled(vec4 sum, vec4 term, float weight) {
    return vec4(fused(term.x, weight, sum.x), fused(term.y, weight, sum.y), fused(term.z, weight, sum.z),
                fused(term.w, weight, sum.w));
}

// One axis of a Catmull-Rom filter, with its two middle taps merged into one bilinear sample.
struct CubicAxis {
    float coordinates[3];
    float weights[3];
};

DEVICE CubicAxis cubic_axis(float position, float inverse_size) {
    const float centre = floor(position - 0.5f) + 0.5f;
    const float t = position - centre;
    const float outer = -0.5f * t * (1.0f - t);
    const float middle = 1.0f - outer;
    const float third = t * fused(t, fused(t, -1.5f, 2.0f), 0.5f);
    const float merged = fused(third, approximate_reciprocal(middle), centre);
    const CubicAxis axis = {{(centre - 1.0f) * inverse_size, merged * inverse_size, (centre + 2.0f) * inverse_size},
                            {outer * (1.0f - t), middle, outer * t}};
    return axis;
}

DEVICE vec4 sample_history(Texture history, vec2 position, vec2 inverse_size) {
    const CubicAxis across = cubic_axis(position.x, inverse_size.x);
    const CubicAxis down = cubic_axis(position.y, inverse_size.y);
    vec4 sum = vec4(0.0f);
    vec4 darkest = vec4(colour_limit);
    float total = 0.0f;
    for (int tap = 0; tap < 9; ++tap) {
        const int column = tap % 3;
        const int row = tap / 3;
        if (column == 1 || row == 1) {
            const float weight = across.weights[column] * down.weights[row];
            const vec4 colour = sample_halves(history, vec2(across.coordinates[column], down.coordinates[row]));
            sum = add_scaled(sum, colour, weight);
            darkest = min(darkest, colour);
            total += weight;
        }
    }
    return max(sum * approximate_reciprocal(total), darkest * deepest_undershoot);
}

DEVICE float steered_distance(vec2 offset, vec2 edge) {
    const float diagonal = (offset.x + offset.x) * offset.y * edge.y;
    return fused(offset.x * offset.x, 1.0f + edge.x, fused(offset.y * offset.y, 1.0f - edge.x, diagonal));
}

DEVICE float share_on_screen(float position, int size) {
    return clamp(2.0f * min(position, float(size) - position), 0.0f, 1.0f);
}

// The new history: compressed colour, and in alpha the weight of the samples that made it.
DEVICE vec4 reconstructed(ReconstructArguments arguments, Texture compressed, Texture dilated_motion,
                          Texture blend_guide, Texture edge_guide, Texture history, ivec2 pixel) {
    const vec2 centre = centre_of(pixel);
    const vec2 source = vec2(fused(centre.x, arguments.input_per_output.x, -arguments.jitter.x),
                             fused(centre.y, arguments.input_per_output.y, -arguments.jitter.y));
    const ivec2 nearest = ivec2(int(floor(source.x)), int(floor(source.y)));

    const vec4 blend = sample_halves(blend_guide, source * arguments.inverse_input_size);
    const vec4 shape = sample_unorm8(edge_guide, source * arguments.inverse_input_size);
    const float rejection = blend.x;
    const float slack = blend.y;
    const vec2 edge = vec2(fused(shape.x, 2 * steering, -steering), fused(shape.y, 2 * steering, -steering));

    const float narrow_exponent = -narrow_falloff * arguments.output_per_input.x * arguments.output_per_input.y;
    vec4 sum = vec4(0.0f);
    vec4 low = vec4(colour_limit);
    vec4 high = vec4(0.0f);
    float total = 0.0f;
    for (int tap = 0; tap < 9; ++tap) {
        const vec4 colour = fetch_clamped(compressed, neighbour(nearest, tap), arguments.input_size);
        const float squared = steered_distance(centre_of(neighbour(nearest, tap)) - source, edge);
        const float weight =
            fused(approximate_exp2(squared * -wide_falloff), wide_weight, approximate_exp2(squared * narrow_exponent));
        sum = add_scaled(sum, colour, weight);
        total += weight;
        low = min(low, colour);
        high = max(high, colour);
    }
    D4R_PROBE(samples, vec4(sum.x, sum.y, sum.z, total));

    const vec4 motion = fetch_clamped(dilated_motion, nearest, arguments.input_size);
    const vec2 previous = vec2(fused(motion.x, arguments.output_per_input.x, centre.x),
                               fused(motion.y, arguments.output_per_input.y, centre.y));
    const float on_screen =
        share_on_screen(previous.x, arguments.output_size.x) * share_on_screen(previous.y, arguments.output_size.y);
    const vec4 remembered = sample_history(history, previous, arguments.inverse_output_size);
    D4R_PROBE(remembered, remembered);
    low = low * fused(slack, -darker_slack, 1.0f);
    high = add_scaled(high, vec4(slack), brighter_slack);
    const float kept = clamp(remembered.w, 0.0f, history_weight_limit) * (1.0f - rejection) * on_screen;

    total += kept;
    const vec4 blended = add_scaled(sum, min(max(remembered, low), high), kept) * approximate_reciprocal(total);
    return vec4(blended.x, blended.y, blended.z, total);
}

DEVICE float expand(float compressed, float inverse_exposure) {
    const float room = max(1.0f - compressed * (1.0f / colour_limit), 1.0f / 256);
    return compressed * inverse_exposure * approximate_reciprocal(room);
}

DEVICE vec4 sharpened(Texture accumulated, float exposure, ivec2 pixel, ivec2 size) {
    const vec4 centre = fetch(accumulated, pixel);
    vec4 colour = centre * (1.0f + 4 * sharpness);
    vec4 low = centre;
    vec4 high = centre;
    for (int tap = 1; tap < 9; tap += 2) {
        const vec4 beside = fetch_clamped(accumulated, neighbour(pixel, tap), size);
        colour = add_scaled(colour, beside, -sharpness);
        low = min(low, beside);
        high = max(high, beside);
    }
    colour = min(max(colour, low), high);
    const float inverse = approximate_reciprocal(exposure);
    return vec4(expand(colour.x, inverse), expand(colour.y, inverse), expand(colour.z, inverse), 1.0f);
}
