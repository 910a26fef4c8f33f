// The stages after the network: this frame's samples join the reprojected history, which is then sharpened.
#include "examples/kernels/pixels.cuh"

using namespace example;

// Filters are exp2(-falloff * distance^2). The narrow one, in output pixels, gathers detail over many frames; the wide
// one, in input pixels, fills in with little weight wherever no sample has fallen yet.
constexpr float narrow_falloff = 3.2f;
constexpr float wide_falloff = 2.9f;
constexpr float wide_weight = 0.03f;
// Below 1 / sqrt(2), so that any guide gives an ellipse.
constexpr float steering = 0.68f;
// Full slack lets the history be darker than this frame's neighbourhood by a share, or brighter by an amount.
constexpr float darker_slack = 0.6f;
constexpr float brighter_slack = 0.75f;
// The history is never resampled darker than this share of its darkest tap.
constexpr float deepest_undershoot = 0.85f;
constexpr float sharpness = 0.12f;

// One axis of a Catmull-Rom filter, with its two middle taps merged into one bilinear sample.
struct CubicAxis {
    float coordinates[3];
    float weights[3];
};

static __device__ CubicAxis cubic_axis(float position, float inverse_size) {
    const float centre = floorf(position - 0.5f) + 0.5f;
    const float t = position - centre;
    const float outer = -0.5f * t * (1.0f - t);
    const float middle = 1.0f - outer;
    const float third = t * fmaf(t, fmaf(t, -1.5f, 2.0f), 0.5f);
    return {{(centre - 1.0f) * inverse_size, fmaf(third, approximate_reciprocal(middle), centre) * inverse_size,
             (centre + 2.0f) * inverse_size},
            {outer * (1.0f - t), middle, outer * t}};
}

// Five bilinear samples: one alone would blur moving detail a little more with every frame.
static __device__ float4 sample_history(Texture history, Pair position, Pair inverse_size) {
    const CubicAxis across = cubic_axis(position.x, inverse_size.x);
    const CubicAxis down = cubic_axis(position.y, inverse_size.y);
    float4 sum = splat(0.0f);
    float4 darkest = splat(colour_limit);
    float total = 0.0f;
#pragma unroll
    for (int tap = 0; tap < 9; ++tap) {
        const int column = tap % 3;
        const int row = tap / 3;
        if (column == 1 || row == 1) {
            const float weight = across.weights[column] * down.weights[row];
            const float4 colour = sample(history, across.coordinates[column], down.coordinates[row]);
            sum = add_scaled(sum, colour, weight);
            darkest = lower(darkest, colour);
            total += weight;
        }
    }
    // Unchecked, the negative lobes would dig dark outlines around bright objects.
    return higher(scaled(sum, approximate_reciprocal(total)), scaled(darkest, deepest_undershoot));
}

// The squared length of an offset, made longer across the guide's edge and shorter along it.
static __device__ float steered_distance(float x, float y, Pair edge) {
    return fmaf(x * x, 1.0f + edge.x, fmaf(y * y, 1.0f - edge.x, (x + x) * y * edge.y));
}

// Falls from 1 at the centre of the outermost pixel to 0 at the edge: what scrolls into view has no history.
static __device__ float share_on_screen(float position, int size) {
    return clamp(2.0f * fminf(position, size - position), 0.0f, 1.0f);
}

// Writes the new history: compressed colour, and in alpha the weight of the samples that made it.
extern "C" __global__ void reconstruct(ReconstructArguments arguments) {
    const int2 pixel = this_pixel();
    if (!inside(pixel, arguments.output_size)) {
        return;
    }
    const Pair centre = {pixel.x + 0.5f, pixel.y + 0.5f};
    const Pair source = {fmaf(centre.x, arguments.input_per_output.x, -arguments.jitter.x),
                         fmaf(centre.y, arguments.input_per_output.y, -arguments.jitter.y)};
    const int2 nearest = make_int2(__float2int_rd(source.x), __float2int_rd(source.y));

    const Pair place = {source.x * arguments.inverse_input_size.x, source.y * arguments.inverse_input_size.y};
    const float4 blend = sample(arguments.blend_guide, place.x, place.y);
    const float4 shape = sample(arguments.edge_guide, place.x, place.y);
    const float rejection = blend.x;
    const float slack = blend.y;
    const Pair edge = {fmaf(shape.x, 2 * steering, -steering), fmaf(shape.y, 2 * steering, -steering)};

    const float narrow_exponent = -narrow_falloff * arguments.output_per_input.x * arguments.output_per_input.y;
    float4 sum = splat(0.0f);
    float4 low = splat(colour_limit);
    float4 high = splat(0.0f);
    float total = 0.0f;
#pragma unroll
    for (int tap = 0; tap < 9; ++tap) {
        const int x = nearest.x + tap % 3 - 1;
        const int y = nearest.y + tap / 3 - 1;
        const float4 colour = fetch_clamped(arguments.compressed, x, y, arguments.input_size);
        const float distance = steered_distance(x + 0.5f - source.x, y + 0.5f - source.y, edge);
        const float weight =
            fmaf(approximate_exp2(distance * -wide_falloff), wide_weight, approximate_exp2(distance * narrow_exponent));
        sum = add_scaled(sum, colour, weight);
        total += weight;
        low = lower(low, colour);
        high = higher(high, colour);
    }

    const float4 motion = fetch_clamped(arguments.dilated_motion, nearest.x, nearest.y, arguments.input_size);
    const Pair previous = {fmaf(motion.x, arguments.output_per_input.x, centre.x),
                           fmaf(motion.y, arguments.output_per_input.y, centre.y)};
    const float on_screen = share_on_screen(previous.x, arguments.output_size.width) *
                            share_on_screen(previous.y, arguments.output_size.height);
    const float4 history = sample_history(arguments.history, previous, arguments.inverse_output_size);
    low = scaled(low, fmaf(slack, -darker_slack, 1.0f));
    high = add_scaled(high, splat(slack), brighter_slack);
    const float4 trusted = lower(higher(history, low), high);
    const float kept = clamp(history.w, 0.0f, history_weight_limit) * (1.0f - rejection) * on_screen;

    total += kept;
    const float4 colour = scaled(add_scaled(sum, trusted, kept), approximate_reciprocal(total));
    store_raw(arguments.accumulated, pixel.x, pixel.y, to_halves(colour.x, colour.y), to_halves(colour.z, total));
}

static __device__ float expand(float compressed, float inverse_exposure) {
    return compressed * inverse_exposure *
           approximate_reciprocal(fmaxf(fmaf(compressed, -1.0f / colour_limit, 1.0f), 1.0f / 256));
}

// Undoes the filters' softening without overshooting the neighbours, and returns to the game's radiance.
extern "C" __global__ void sharpen(SharpenArguments arguments) {
    const int2 pixel = this_pixel();
    if (!inside(pixel, arguments.size)) {
        return;
    }
    const float4 centre = fetch(arguments.accumulated, pixel.x, pixel.y);
    float4 colour = scaled(centre, 1.0f + 4 * sharpness);
    float4 low = centre;
    float4 high = centre;
#pragma unroll
    for (int tap = 1; tap < 9; tap += 2) {
        const float4 neighbour =
            fetch_clamped(arguments.accumulated, pixel.x + tap % 3 - 1, pixel.y + tap / 3 - 1, arguments.size);
        colour = add_scaled(colour, neighbour, -sharpness);
        low = lower(low, neighbour);
        high = higher(high, neighbour);
    }
    colour = lower(higher(colour, low), high);
    const float inverse_exposure = approximate_reciprocal(fetch(arguments.exposure, 0, 0).x);
    store_formatted(arguments.output, pixel.x, pixel.y,
                    make_float4(expand(colour.x, inverse_exposure), expand(colour.y, inverse_exposure),
                                expand(colour.z, inverse_exposure), 1.0f));
}
