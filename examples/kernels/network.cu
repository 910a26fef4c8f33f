// The network's kernels: a U of Swin stages, and the head that turns its last tensor into the guide images.
#include "examples/kernels/swin.cuh"

using namespace example;

extern "C" __global__ void encoder0(SwinArguments arguments) {
    swin_stage<Encoder0>(arguments);
}

extern "C" __global__ void encoder1(SwinArguments arguments) {
    swin_stage<Encoder1>(arguments);
}

extern "C" __global__ void encoder2(SwinArguments arguments) {
    swin_stage<Encoder2>(arguments);
}

extern "C" __global__ void bottleneck(SwinArguments arguments) {
    swin_stage<Bottleneck>(arguments);
}

extern "C" __global__ void decoder1(SwinArguments arguments) {
    swin_stage<Decoder1>(arguments);
}

extern "C" __global__ void decoder0(SwinArguments arguments) {
    swin_stage<Decoder0>(arguments);
}

// One warp for each window. The four lanes of a row write the four pixels of its token.
extern "C" __global__ void guide(GuideArguments arguments) {
    const auto& weights = *static_cast<const GuideWeights*>(arguments.weights);
    const int x = blockIdx.x * window_side + lane_row() % window_side;
    const int y = blockIdx.y * window_side + lane_row() / window_side;
    const auto upper = load_as<ushort4>(token_at<Decoder0::channels>(arguments.input, x, y) + 8 * lane_part());
    const auto lower = load_as<ushort4>(token_at<Decoder0::channels>(arguments.input, x, y + 2) + 8 * lane_part());
    const RowFragment first = {to_halves(upper.x), to_halves(lower.x), to_halves(upper.y), to_halves(lower.y)};
    const RowFragment second = {to_halves(upper.z), to_halves(lower.z), to_halves(upper.w), to_halves(lower.w)};

    FloatTile sums[2];
#pragma unroll
    for (int tile = 0; tile < 2; ++tile) {
        const auto row = load_as<uint4>(&weights.matrix[8 * tile + lane_row()][8 * lane_part()]);
        sums[tile].upper = sums[tile].lower = load_as<Pair>(&weights.bias[8 * tile + 2 * lane_part()]);
        mma_f16(sums[tile], first, make_uint2(row.x, row.y));
        mma_f16(sums[tile], second, make_uint2(row.z, row.w));
    }

    const auto store_pixel = [&](int token_y, Pair blend, Pair edge) {
        const int2 pixel = make_int2(2 * x + lane_part() % 2, 2 * token_y + lane_part() / 2);
        if (pixel.x < arguments.size.width && pixel.y < arguments.size.height) {
            store_formatted(arguments.blend_guide, pixel.x, pixel.y,
                            make_float4(sigmoid(blend.x), sigmoid(blend.y), 0.0f, 1.0f));
            store_formatted(arguments.edge_guide, pixel.x, pixel.y,
                            make_float4(sigmoid(edge.x), sigmoid(edge.y), 0.0f, 1.0f));
        }
    };
    store_pixel(y, sums[0].upper, sums[1].upper);
    store_pixel(y + 2, sums[0].lower, sums[1].lower);
}
