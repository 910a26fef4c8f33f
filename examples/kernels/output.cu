// The stages after the network: this frame's samples join the reprojected history, which is then sharpened.
#include "examples/kernels/pixels.cuh"

using namespace example;

// Filters are exp2(-falloff * distance^2). The narrow one, in output pixels, gathers detail over many frames; the wide
// one, in input pixels, fills in with little weight wherever no sample has fallen yet.
constexpr float narrow_falloff = 3.2f;
constexpr float wide_falloff = 2.9f;
constexpr float wide_weight = 0.03f;
// Below 1 / sqrt(2), so that any guide gives an ellipse.
constexpr float steering = 0.6f;
constexpr float widest_slack = 0.25f;
constexpr float sharpness = 0.22f;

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
    float total = 0.0f;
#pragma unroll
    for (int tap = 0; tap < 9; ++tap) {
        const int column = tap % 3;
        const int row = tap / 3;
        if (column == 1 || row == 1) {
            const float weight = across.weights[column] * down.weights[row];
            sum = add_scaled(sum, sample(history, across.coordinates[column], down.coordinates[row]), weight);
            total += weight;
        }
    }
    return scaled(sum, approximate_reciprocal(total));
}

// The squared length of an offset, made longer across the guide's edge and shorter along it.
static __device__ float steered_distance(float x, float y, Pair edge) {
    return fmaf(x * x, 1.0f + edge.x, fmaf(y * y, 1.0f - edge.x, (x + x) * y * edge.y));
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

    const float4 guide =
        sample(arguments.guide, source.x * arguments.inverse_input_size.x, source.y * arguments.inverse_input_size.y);
    const float rejection = guide.x;
    const float slack = guide.y * widest_slack;
    const Pair edge = {fmaf(guide.z, 2 * steering, -steering), fmaf(guide.w, 2 * steering, -steering)};

    const float narrow_exponent = -narrow_falloff * arguments.output_per_input.x * arguments.output_per_input.y;
    float4 sum = splat(0.0f);
    float4 low = splat(1.0f);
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
    const bool was_on_screen = previous.x >= 0.0f && previous.x <= arguments.output_size.width && previous.y >= 0.0f &&
                               previous.y <= arguments.output_size.height;
    const float4 history = sample_history(arguments.history, previous, arguments.inverse_output_size);
    low = higher(add_scaled(low, splat(slack), -1.0f), splat(0.0f));
    high = add_scaled(high, splat(slack), 1.0f);
    const float4 trusted = lower(higher(history, low), high);
    const float kept = was_on_screen ? clamp(history.w, 0.0f, history_weight_limit) * (1.0f - rejection) : 0.0f;

    total += kept;
    const float4 colour = scaled(add_scaled(sum, trusted, kept), approximate_reciprocal(total));
    store_raw(arguments.accumulated, pixel.x, pixel.y, to_halves(colour.x, colour.y), to_halves(colour.z, total));
}

static __device__ float expand(float compressed, float inverse_exposure) {
    return compressed * inverse_exposure * approximate_reciprocal(fmaxf(1.0f - compressed, 1.0f / 256));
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
