// The hip back end with d4r's contract: what runs, in which shape, how often, and what comes back.
#include "tests/replay/hip/fixture.h"

namespace d4r::test {
namespace {

using replay::Plan;
using testing::ElementsAre;
using testing::HasSubstr;

class LayerFixture : public HipFixture {
protected:
    void use(const LayerVariant& variant) {
        module = load(compile_layer(variant, target()));
        trace = add({.size = sizeof(Trace)});
        output = add({.size = 4});
    }

    ResourceId weights_of(std::uint32_t value) {
        const ResourceId weights = add({.size = 64});
        write_word(weights, value);
        return weights;
    }

    Plan layer_plan(ResourceId weights = {}, ResourceId more_weights = {}, std::uint64_t output_offset = 0) const {
        const LayerArguments arguments{pointer_to<unsigned>(weights), pointer_to<unsigned>(more_weights),
                                       pointer_to<Trace>(trace), pointer_to<unsigned>(output, output_offset)};
        return plan_for(module, "layer", {.grid = {5, 3, 2}, .block = {32, 2, 1}}, arguments, {{0}, {8}, {16}, {24}});
    }

    // The launches that the plan makes: "prep 4x1x1 128x1x1".
    std::vector<std::string> launches_of(const Plan& plan) {
        write_word(trace, 0);
        run(plan);
        std::vector<std::string> launches(word_in(trace));
        const auto traced = read_at<Trace>(contents[trace], 0);
        for (std::size_t index = 0; index < launches.size(); ++index) {
            const auto& [kernel, grid, block] = traced.entries[index];
            const std::string name = kernel == 0 ? "main" : kernel == prep_number ? "prep" : text("post{}", kernel);
            launches[index] =
                text("{} {}x{}x{} {}x{}x{}", name, grid[0], grid[1], grid[2], block[0], block[1], block[2]);
        }
        return launches;
    }

    // For each of the weights in turn, "P" if the _prep ran and "-" if not.
    std::string preps_for(const std::vector<ResourceId>& sequence, bool as_second_pointer = false) {
        std::string preps;
        for (const ResourceId weights : sequence) {
            const Plan plan = as_second_pointer ? layer_plan({}, weights) : layer_plan(weights);
            preps += launches_of(plan).size() == 2 ? 'P' : '-';
        }
        return preps;
    }

    ModuleId module{};
    ResourceId trace{};
    ResourceId output{};
};

using HipContract = OnEachPlatform<LayerFixture>;
D4R_ON_EACH_PLATFORM(HipContract);
using HipMock = OnMock<LayerFixture>;

TEST_P(HipContract, APlainKernelKeepsTheRecordedShape) {
    use({});
    EXPECT_THAT(launches_of(layer_plan()), ElementsAre("main 5x3x2 32x2x1"));
}

TEST_P(HipContract, GlobalsOverrideTheGridAndTheBlock) {
    use({.globals = "d4r_grid_x = 7, d4r_block_z = 4", .posts = 2});
    EXPECT_THAT(launches_of(layer_plan()), ElementsAre("main 7x1x1 32x2x4", "post1 7x1x1 32x1x1"));
}

TEST_P(HipContract, PrepComesFirstAndPostsFollowInTheirOwnShapes) {
    use({.globals = "d4r_prep_blocks = 4, d4r_post1_grid_x = 0, d4r_post2_grid_x = 9, d4r_post2_block_x = 64, "
                    "d4r_post3_grid_y = 6, d4r_post3_block_y = 2, d4r_post3_block_z = 3",
         .has_prep = true,
         .posts = 2 | 4 | 8});
    EXPECT_THAT(launches_of(layer_plan(weights_of(21))),
                ElementsAre("prep 4x1x1 128x1x1", "main 5x3x2 32x2x1", "post1 5x3x2 32x1x1", "post2 9x3x1 64x1x1",
                            "post3 5x6x1 32x2x3"));
    EXPECT_EQ(word_in(output), 42U);
}

TEST_P(HipContract, PostsEndAtTheFirstGapOrAfterEight) {
    use({.posts = 2 | 8});
    EXPECT_THAT(launches_of(layer_plan()), ElementsAre("main 5x3x2 32x2x1", "post1 5x3x2 32x1x1"));
    use({.posts = 2 | 4 | 8 | 16});
    const std::vector<std::string> launches = launches_of(layer_plan());
    EXPECT_EQ(launches.size(), 9U);
    EXPECT_EQ(launches.back(), "post8 5x3x2 32x1x1");
}

TEST_P(HipContract, PrepIsSkippedWhileItsKeyRepeats) {
    use({.globals = "d4r_prep_blocks = 1, d4r_prep_key_at = 1", .has_prep = true});
    const ResourceId first = weights_of(1);
    const ResourceId second = weights_of(10);
    EXPECT_EQ(preps_for({first, first, second, second, first}), "P-P-P");
    EXPECT_EQ(word_in(output), 2U * (1 + 1 + 10 + 10 + 1));
    EXPECT_EQ(preps_for({{}, {}, first}), "PPP");
}

TEST_P(HipContract, PrepWithoutAKeyRunsEveryTime) {
    use({.globals = "d4r_prep_blocks = 1, d4r_prep_key_at = 0, d4r_prep_key_offset = 0", .has_prep = true});
    const ResourceId weights = weights_of(1);
    EXPECT_EQ(preps_for({weights, weights}), "PP");
}

TEST_P(HipContract, TheOlderGlobalGivesThePlainOffset) {
    use({.globals = "d4r_prep_blocks = 1, d4r_prep_key_offset = 8", .has_prep = true});
    const ResourceId first = weights_of(1);
    EXPECT_EQ(preps_for({first, first, weights_of(2)}, true), "P-P");
}

TEST_P(HipContract, SlotsKeepTheFirstKeysAndLaterOnesAlwaysPrepare) {
    use({.globals = "d4r_prep_blocks = 1, d4r_prep_key_at = 1, d4r_prep_key_slots = 2", .has_prep = true});
    const ResourceId first = weights_of(1);
    const ResourceId second = weights_of(2);
    const ResourceId third = weights_of(3);
    EXPECT_EQ(preps_for({first, second, first, second, third, third, first}), "PP--PP-");
    write_word(first, 4);
    EXPECT_EQ(preps_for({first, first, second, third}), "P--P");
}

TEST_P(HipContract, OtherWeightsAtTheSameAddressArePreparedAgain) {
    use({.globals = "d4r_prep_blocks = 1, d4r_prep_key_at = 1", .has_prep = true});
    ResourceId weights = weights_of(1);
    run(layer_plan(weights));
    write_word(weights, 10);
    run(layer_plan(weights));
    remove(weights);
    weights = weights_of(100);
    run(layer_plan(weights));
    EXPECT_EQ(word_in(output), 222U);
}

TEST_P(HipContract, AModuleVariableStandsForARecordedGlobal) {
    use({});
    const ResourceId global = add({.kind = ResourceKind::module_global, .size = 4, .name = "counter"});
    write_word(global, 41);
    Plan plan = layer_plan();
    plan.dispatches[0].native->shared_globals = {{"counter", global}};
    run(plan);
    EXPECT_EQ(word_in(global), 42U);
}

TEST_P(HipContract, OnlyChangedChunksComeBack) {
    use({.globals = "d4r_prep_blocks = 1", .has_prep = true});
    const ResourceId weights = weights_of(3);
    // The second buffer starts at an address that vector loads cannot use, and both end within a vector.
    for (const std::uint64_t skew : {0, 4}) {
        output = add({.size = 40 * chunk_bytes + 12, .address = DeviceAddress{skew}});
        write_word(output, 1);
        for (const std::uint64_t offset : {7 * chunk_bytes + 4100, 40 * chunk_bytes + 8, 8 * chunk_bytes - 4}) {
            run(layer_plan(weights, {}, offset));
            const std::uint64_t moved_before = mock == nullptr ? 0 : mock->bytes_to_host;
            EXPECT_THAT(download(output), ElementsAre(offset / chunk_bytes));
            EXPECT_EQ(word_in(output, offset), 6U);
            EXPECT_TRUE(mock == nullptr || mock->bytes_to_host - moved_before < 2 * chunk_bytes);
        }
    }
}

TEST_P(HipContract, TimingStartsEachRunFromTheSameStateAndLeavesIt) {
    use({.globals = "d4r_prep_blocks = 1, d4r_prep_key_at = 1", .has_prep = true, .posts = 2});
    write_word(output, 5);
    const Plan plan = layer_plan(weights_of(1));
    backend->prepare(plan);
    const std::vector<replay::PlanOutcome> outcomes = backend->time(plan, 3);
    ASSERT_EQ(outcomes.size(), 3U);
    for (const replay::PlanOutcome& outcome : outcomes) {
        EXPECT_GT(outcome.seconds, 0.0);
        EXPECT_THAT(outcome.dispatch_seconds, ElementsAre(outcome.seconds));
        // The mock takes a millisecond for each launch, and the _prep has been cached.
        EXPECT_TRUE(mock == nullptr || outcome.seconds == 0.002);
    }
    EXPECT_EQ(word_in(output), 5U);
    EXPECT_EQ(word_in(trace), 0U);
    const replay::KernelFigures figures = backend->figures(plan).at(0);
    EXPECT_GT(figures.registers, 0U);
    // The post kernel counts, and blocks of one warp fill no NVIDIA multiprocessor.
    EXPECT_TRUE(mock != nullptr ? figures.waves_per_simd == 16U : figures.occupancy > 0.0 && figures.occupancy < 1.0);
}

TEST_P(HipContract, WhatCannotRunIsRefusedByNameAndDoesNoHarm) {
    use({});
    const auto refusal_after = [&](const std::function<void(replay::Dispatch&)>& change) {
        Plan plan = layer_plan();
        change(plan.dispatches[0]);
        return refusal_of(plan);
    };
    using replay::Dispatch;
    EXPECT_THAT(refusal_after([](Dispatch& it) { it.native.reset(); }), HasSubstr("give layer a .hip or .hsaco file"));
    EXPECT_THAT(refusal_after([](Dispatch& it) { it.kernel = "other"; }), HasSubstr("has no kernel other"));
    EXPECT_THAT(refusal_after([](Dispatch& it) { it.shape.block = {512}; }), HasSubstr("blocks of 512x1x1"));
    EXPECT_THAT(refusal_after([](Dispatch& it) { it.shape.dynamic_shared_bytes = 1 << 20; }),
                HasSubstr("HIP refuses to launch layer"));
    EXPECT_THAT(refusal_after([](Dispatch& it) { it.native->sites = {{25}}; }), HasSubstr("offset 25"));
    EXPECT_THAT(refusal_after([](Dispatch& it) {
                    it.arguments.resize(16);
                    it.native->sites.clear();
                }),
                HasSubstr("layer takes 32 bytes of arguments, and the launch has 16"));
    EXPECT_THAT(refusal_after([&](Dispatch& it) { it.module = load(compile_layer({.has_prep = true}, target())); }),
                HasSubstr("d4r_prep_blocks"));
    const LayerVariant far_key{.globals = "d4r_prep_blocks = 1, d4r_prep_key_at = 26", .has_prep = true};
    EXPECT_THAT(refusal_after([&](Dispatch& it) { it.module = load(compile_layer(far_key, target())); }),
                HasSubstr("is at offset 25"));
    EXPECT_EQ(launches_of(layer_plan()).size(), 1U);
}

TEST_F(HipMock, TheDeviceIsChosenByIndexOrNameAndDecidesTheTarget) {
    EXPECT_EQ(backend->capabilities().device, "Mock Radeon 7");
    EXPECT_EQ(target(), "gfx1101");
    for (const char* choice : {"1", "radeon 9", "gfx12"}) {
        EXPECT_EQ(replay::make_hip_backend({.device = choice})->capabilities().target, "gfx1201");
    }
    backend = replay::make_hip_backend({.device = "1"});
    use({});
    EXPECT_EQ(launches_of(layer_plan()).size(), 1U);
    EXPECT_THAT(message_of([] { replay::make_hip_backend({.device = "2"}); }),
                HasSubstr("0: Mock Radeon 7 (gfx1101), 1: Mock Radeon 9 (gfx1201)"));
}

TEST_F(HipMock, CodeForAnotherDeviceIsRefused) {
    use({});
    module = load(compile_layer({}, "gfx1201"));
    EXPECT_THAT(refusal_of(layer_plan()), HasSubstr("is for gfx1201, and the device is a gfx1101"));
    module = load(copy_of(bytes_of(".version 8.0")));
    EXPECT_THAT(refusal_of(layer_plan()), HasSubstr("not a usable AMD code object"));
}

TEST_F(HipMock, AGridOfTooManyThreadsIsRefused) {
    use({});
    Plan plan = layer_plan();
    plan.dispatches[0].shape.grid = {1U << 27};
    plan.dispatches[0].shape.block = {32};
    EXPECT_THAT(refusal_of(plan), HasSubstr("4294967296 threads along one axis"));
}

TEST_F(HipMock, ShadowsMakeRoomBeforeABufferIsRefused) {
    mock->memory_limit = 25 * chunk_bytes;
    add({.size = 10 * chunk_bytes});
    add({.size = 10 * chunk_bytes});
    EXPECT_THAT(message_of<replay::Refusal>([&] { add({.size = 10 * chunk_bytes}); }),
                HasSubstr("hipErrorOutOfMemory"));
}

}  // namespace
}  // namespace d4r::test
