// Dumps as data: their encoding, and what is said about two that differ.
#include <numeric>

#include "compare/stage_difference.h"
#include "tests/replay/probe/rig.h"

namespace d4r::test {
namespace {

using WordAt = std::function<std::uint32_t(std::uint32_t lane, std::uint32_t index)>;

std::uint32_t distinct_word(std::uint32_t lane, std::uint32_t index) {
    return (lane * 4 + index) * 0x20002 + 0x10000;
}

StageDump warp_dump(ValueType type, const WordAt& word_at) {
    StageDump dump{
        .name = "stage", .block_shape = {32}, .registers = {{"%a", type}, {"%b", type}, {"%c", type}, {"%d", type}}};
    StageSample& sample = dump.samples.emplace_back(StageSample{{0, 0, 0}});
    for (std::uint32_t lane = 0; lane < 32; ++lane) {
        sample.threads.push_back(lane);
        for (std::uint32_t index = 0; index < 4; ++index) {
            sample.words.push_back(word_at(lane, index));
        }
    }
    return dump;
}

std::string slip_of(const WordAt& word_at) {
    return compare::compare_stage(warp_dump(ValueType::f16x2, distinct_word), warp_dump(ValueType::f16x2, word_at))
        .misplaced;
}

TEST(StageDifference, NamesHowValuesWereMisplaced) {
    EXPECT_EQ(slip_of([](auto lane, auto index) { return std::rotl(distinct_word(lane, index), 16); }),
              "the halves of each register are swapped");
    EXPECT_EQ(slip_of([](auto lane, auto index) { return distinct_word(lane ^ 16, index); }),
              "the halves of each warp are swapped");
    EXPECT_THAT(slip_of([](auto lane, auto index) { return distinct_word(lane ^ 5, index); }), HasSubstr("L xor 5"));
    EXPECT_THAT(slip_of([](auto lane, auto index) { return distinct_word(lane * 3 % 32, index); }),
                HasSubstr("thread 1 has those of thread 3"));
    EXPECT_THAT(slip_of([](auto lane, auto index) { return distinct_word(lane, 3 - index); }),
                HasSubstr("%a[0] has those of %d[0]"));
    EXPECT_EQ(slip_of([](auto lane, auto index) { return distinct_word(lane ^ index, index); }),
              "they are in another order");
    EXPECT_EQ(slip_of([](auto lane, auto index) { return distinct_word(lane, index) + 1; }), "");
}

TEST(StageDifference, DecodesValuesAndCountsUlps) {
    const auto mismatch = [](ValueType type, std::uint32_t expected, std::uint32_t actual) {
        const auto holding = [](std::uint32_t word) {
            return [word](std::uint32_t lane, std::uint32_t index) { return lane == 7 && index == 2 ? word : 0; };
        };
        return compare::mismatch_text(
            compare::compare_stage(warp_dump(type, holding(expected)), warp_dump(type, holding(actual)))
                .mismatches.at(0));
    };
    EXPECT_EQ(
        mismatch(ValueType::f32, 0x3f800000, 0x3f800002),
        "block (0, 0, 0), thread 7 (lane 7), %c as f32: expected 1 (0x3f800000), got 1.0000002 (0x3f800002), 2 ulps");
    EXPECT_THAT(mismatch(ValueType::bf16x2, 0x3f800000, 0x3f810000),
                HasSubstr("[1] as bf16x2: expected 1 (0x3f80), got 1.0078"));
    EXPECT_THAT(mismatch(ValueType::e4m3x4, 0x01000000, 0x81000000), HasSubstr("got -0.0019531 (0x81), 2 ulps"));
    EXPECT_THAT(mismatch(ValueType::s32, 5, -3), testing::EndsWith("expected 5, got -3"));
    EXPECT_THAT(mismatch(ValueType::f32, 0, 0x7fffffff), testing::EndsWith("got nan (0x7fffffff)"));
}

TEST(StageDifference, AMissingThreadOrBlockIsADifference) {
    const StageDump whole = warp_dump(ValueType::u32, distinct_word);
    StageDump part = whole;
    part.samples[0].threads.pop_back();
    part.samples[0].words.resize(31 * 4);
    EXPECT_EQ(compare::compare_stage(whole, part).differing_values, 4U);
    EXPECT_EQ(compare::compare_stage(part, whole).differing_values, 4U);
    EXPECT_EQ(compare::compare_stage(whole, without_samples(whole)).differing_values, 128U);
}

TEST(StageDump, DamageIsAnErrorOrAConsistentDump) {
    StageDump dump = warp_dump(ValueType::f32, distinct_word);
    dump.matrix = MatrixForm{};
    const Bytes encoded = encode_stage_dump(dump);
    EXPECT_EQ(decode_stage_dump(encoded), dump);
    unsigned refused = 0;
    for (std::size_t at = 0; at < 200; ++at) {
        for (const int flip : {1, 0x40, 0xff}) {
            Bytes damaged = encoded;
            damaged[at] ^= static_cast<std::byte>(flip);
            try {
                const StageDump read = decode_stage_dump(damaged);
                compare::compare_stage(dump, read);
            } catch (const Error&) {
                ++refused;
            }
        }
    }
    EXPECT_GT(refused, 100U);
}

}  // namespace
}  // namespace d4r::test
