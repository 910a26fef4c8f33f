// Builds each matrix as a part with a purpose, plus dense seeded noise that gives every byte a say in the result.
//
// The purpose: embeddings average each feature over a token's children or mix it with its parent's, and attention
// spreads it among nearby tokens that look alike. Evidence of a stale history thus counts where many pixels agree,
// and the aliasing of a single pixel does not.
#include "examples/upscaler/weights.h"

#include <cmath>
#include <memory>
#include <type_traits>

#include "examples/numbers.h"

namespace example {
namespace {

constexpr float parent_share = 0.2F;
constexpr float attention_share = 0.06F;
// An embedding shrinks the features by as much as the attention after it adds.
constexpr float embedding_gain = 0.875F;

// How each channel of the guide depends on the features, before the sigmoid.
struct GuideRule {
    float bias;
    float features[feature_count];
};

constexpr GuideRule guide_rules[guide_count] = {
    // luma, contrast, edge cosine and sine, mismatch, disocclusion, shear, confidence
    {-7.0F, {0, 0, 0, 0, 7, 8, 1, 0}},
    {1.0F, {0, 7, 0, 0, -1, -4, -18, 0}},
    {0.0F, {0, 0, 4, 0, 0, 0, 0, 0}},
    {0.0F, {0, 0, 0, 4, 0, 0, 0, 0}},
};

class WeightWriter {
public:
    explicit WeightWriter(std::size_t seed) : next_(scramble(static_cast<std::uint32_t>(seed) + 1)) {}

    float noise(float deviation) { return deviation * unit_deviation * signed_noise(next_++); }

    template <int Count>
    void fill(Half (&vector)[Count], float mean, float deviation) {
        for (Half& element : vector) {
            element = to_half(mean + noise(deviation));
        }
    }

    // The noise alone would turn inputs of size one into outputs of size `noise_gain`.
    template <class Element, int Outputs, int Inputs, class Purpose>
    void fill(Element (&matrix)[Outputs][Inputs], float noise_gain, const Purpose& purpose) {
        const float deviation = noise_gain / std::sqrt(static_cast<float>(Inputs));
        for (int output = 0; output < Outputs; ++output) {
            for (int input = 0; input < Inputs; ++input) {
                const float value = purpose(output, input) + noise(deviation);
                matrix[output][input] = std::is_same_v<Element, Half> ? to_half(value) : to_e4m3(value);
            }
        }
    }

private:
    std::uint32_t next_;
};

auto diagonal(float value) {
    return [value](int output, int input) { return output == input ? value : 0.0F; };
}

template <class Shape>
float embedding_purpose(int output, int input) {
    constexpr int inputs = Shape::input_channels;
    if (Shape::gathered_channels == Shape::channels) {
        return diagonal(embedding_gain)(output, input);
    }
    if (Shape::source == Source::children) {
        return input % inputs == output % inputs ? embedding_gain / 4 : 0;
    }
    if (input < inputs) {
        return input % Shape::channels == output ? embedding_gain * parent_share / 2 : 0;
    }
    return diagonal(embedding_gain * (1 - parent_share))(output, input - inputs);
}

float nearness(int token, int other) {
    const int across = token % window_side - other % window_side;
    const int down = token / window_side - other / window_side;
    return -0.75F * static_cast<float>(across * across + down * down);
}

// A stage's layers share one layer's strength, so that its depth does not change the scale of its output.
template <int Channels>
void write_layer(WeightWriter& writer, LayerWeights<Channels>& layer, float strength) {
    writer.fill(layer.attention_gain, 1, 0.05F);
    writer.fill(layer.query, 0.15F, diagonal(0.5F));
    writer.fill(layer.key, 0.15F, diagonal(0.5F));
    writer.fill(layer.value, 0.15F, diagonal(1));
    for (auto& head : layer.position_bias) {
        writer.fill(head, 0.5F, nearness);
    }
    writer.fill(layer.projection, 0.01F * strength, diagonal(attention_share * strength));
    writer.fill(layer.perceptron_gain, 1, 0.05F);
    writer.fill(layer.expansion, 0.3F * strength, diagonal(0));
    writer.fill(layer.expansion_bias, 0, 0.05F * strength);
    writer.fill(layer.contraction, 0.1F, diagonal(0));
}

template <class Block>
std::size_t append(std::vector<std::byte>& bytes, const Block& block) {
    const std::size_t offset = bytes.size();
    const auto* first = reinterpret_cast<const std::byte*>(&block);
    bytes.insert(bytes.end(), first, first + sizeof block);
    return offset;
}

}  // namespace

template <class Shape>
std::size_t append_stage_weights(std::vector<std::byte>& bytes) {
    WeightWriter writer(bytes.size());
    const auto stage = std::make_unique<StageWeights<Shape>>();
    writer.fill(stage->embedding, 0.04F, embedding_purpose<Shape>);
    writer.fill(stage->embedding_bias, 0, 0.004F);
    for (auto& layer : stage->layers) {
        write_layer(writer, layer, 1.0F / Shape::layers);
    }
    return append(bytes, *stage);
}

template std::size_t append_stage_weights<Encoder0>(std::vector<std::byte>&);
template std::size_t append_stage_weights<Encoder1>(std::vector<std::byte>&);
template std::size_t append_stage_weights<Encoder2>(std::vector<std::byte>&);
template std::size_t append_stage_weights<Bottleneck>(std::vector<std::byte>&);
template std::size_t append_stage_weights<LargeBottleneck>(std::vector<std::byte>&);
template std::size_t append_stage_weights<Decoder1>(std::vector<std::byte>&);
template std::size_t append_stage_weights<Decoder0>(std::vector<std::byte>&);

std::size_t append_guide_weights(std::vector<std::byte>& bytes) {
    const auto rule_of = [](int output) -> const GuideRule& { return guide_rules[output / 8 * 2 + output % 2]; };
    WeightWriter writer(bytes.size());
    GuideWeights guide = {};
    writer.fill(guide.matrix, 0.1F, [&](int output, int input) {
        const bool same_pixel = output % 8 / 2 == input / feature_count;
        return rule_of(output).features[input % feature_count] * (same_pixel ? 0.7F : 0.1F);
    });
    for (int output = 0; output < 4 * guide_count; ++output) {
        guide.bias[output] = rule_of(output).bias;
    }
    return append(bytes, guide);
}

}  // namespace example
