// Memory from pools, mappings, imports and behind the interposer's back, and the ways in which a launch can name it.
#include "formats/driver/cuda_api.h"
#include "tests/capture/captured_run.h"

namespace d4r::test {

using testing::ElementsAre;
using testing::HasSubstr;

TEST_P(Capture, RecordsAPoolThatTwoStreamsShare) {
    const CapturedRun run = record("pools");
    run.expect_faithful(4);
    std::vector<std::uint64_t> sizes;
    for (const Launch& launch : run.launches()) {
        sizes.push_back(run.resource(launch.resources.at(0)).size);
    }
    EXPECT_THAT(sizes, ElementsAre(256, 512, 256, 512));
}

TEST_P(Capture, RecordsAdjoiningMappingsAndLeavesOutThoseWithoutAccess) {
    const CapturedRun run = record("virtual_memory");
    run.expect_faithful(4);
    const std::vector<Launch> launches = run.launches();
    ASSERT_EQ(launches.at(2).resources.size(), 2U);
    EXPECT_THAT(launches.at(1).resources, testing::IsEmpty());
    EXPECT_NE(launches[2].resources[0].resource, launches[0].resources.at(0).resource);
    EXPECT_EQ(run.values(launches[2].resources[1].after).at(0), 2U * 3 + 32 + 1);
}

TEST_P(Capture, RecordsWhatTheHostWritesToManagedAndRegisteredMemory) {
    const CapturedRun run = record("managed_and_registered");
    run.expect_faithful(2);
    const std::vector<ResourceUse> uses = run.launches().at(1).resources;
    EXPECT_EQ(run.resource(uses.at(0)).kind, ResourceKind::managed_memory);
    EXPECT_EQ(run.resource(uses.at(1)).kind, ResourceKind::host_memory);
    EXPECT_EQ(run.values(uses[0].after).at(0), 5U * 6 + 1);
}

TEST(CaptureOfImports, RecordsTheImageThatWasDrawnBeforeTheSemaphoreWasSignalled) {
    const CapturedRun run("cpu", scenario("imported"));
    run.expect_faithful(2);
    for (const Launch& launch : run.launches()) {
        EXPECT_EQ(run.values(launch.resources.at(1).before).at(0), 40 + launch.index);
        EXPECT_EQ(launch.resources[0].after, launch.resources[1].before);
    }
}

TEST_P(Capture, RecordsLayeredArraysAndCubeMaps) {
    const CapturedRun run = record("layers");
    run.expect_faithful(1);
    const Launch launch = run.launches().at(0);
    std::vector<std::string> shapes;
    for (const ResourceUse& use : launch.resources) {
        shapes.push_back(run.resource(use).shape.name());
    }
    EXPECT_THAT(shapes, ElementsAre("4x4x3 r32u layered", "4x4x2 r32u layered", "4x4x6 r32u cube"));
    const Values before = run.values(launch.resources[0].before);
    const Values after = run.values(launch.resources[0].after);
    EXPECT_EQ(after.at(31), before.at(31));
    EXPECT_NE(after.at(32), before.at(32));
}

TEST_P(Capture, FindsPointersThatAreUnalignedOrSplitInAStruct) {
    const CapturedRun run = record("packed_pointers");
    run.expect_faithful(1);
    const std::vector<ResourceUse> uses = run.launches().at(0).resources;
    ASSERT_GE(uses.size(), 2U);
    EXPECT_EQ(uses[0].route_offset, 1U);
    EXPECT_EQ(run.values(uses[0].after).at(0), 2U + 7);
}

TEST_P(Capture, FindsAPointerThatIsPackedInMemory) {
    const CapturedRun run = record("packed_table");
    run.expect_faithful(1);
    EXPECT_EQ(run.launches().at(0).resources.at(1).route_offset, 4U);
}

TEST(CaptureOnZluda, RecordsPitchedTexturesOverUnseenMemoryFromTheirDescriptors) {
    const CapturedRun run(zluda_profile(), scenario("unseen_memory"));
    run.expect_faithful(4);
    const std::vector<Launch> launches = run.launches();
    EXPECT_EQ(run.resource(launches.at(0).resources.at(1)).size, 7U * 512 + 32);
    EXPECT_EQ(run.resource(launches.at(1).resources.at(1)).size, 11U * 512 + 32);
    EXPECT_EQ(launches[1].objects.at(0).offset, 4U * 512);
    EXPECT_EQ(run.values(launches.at(2).resources.at(0).after).at(8), 129U * 6 + 128);
    EXPECT_THAT(launches.at(3).resources, testing::IsEmpty()) << "the memory is forgotten with its last texture";
}

TEST_P(Capture, RecycledHandlesMeanTheirNewObjects) {
    const CapturedRun run = record("recycled_handles");
    run.expect_faithful(3);
    std::vector<std::uint32_t> widths;
    std::set<ModuleId> modules;
    for (const Launch& launch : run.launches()) {
        widths.push_back(launch.objects.at(0).description.shape.width);
        modules.insert(launch.module);
    }
    EXPECT_THAT(widths, ElementsAre(8, 4, 2));
    EXPECT_EQ(modules.size(), 3U);
}

TEST_P(Capture, EachContextsLaunchesGetItsOwnTextures) {
    const CapturedRun run = record("two_contexts");
    run.expect_faithful(5);
    std::map<std::uint32_t, int> launches_by_width;
    for (const Launch& launch : run.launches()) {
        ASSERT_EQ(launch.objects.size(), 1U);
        ++launches_by_width[launch.objects[0].description.shape.width];
    }
    EXPECT_THAT(launches_by_width, ElementsAre(testing::Pair(7, 2), testing::Pair(8, 3)));
}

TEST_P(Capture, ALaunchOnABlockCompressedArrayIsMarked) {
    if (GetParam() != "system") {
        GTEST_SKIP() << "block-compressed arrays need a real driver";
    }
    const CapturedRun run = record("compressed_array");
    EXPECT_EQ(run.result().status, 0) << run.result().errors;
    EXPECT_THAT(run.launches().at(0).flaws.at(0).reason, HasSubstr("its format is not supported"));
}

TEST_P(Capture, TensorMapsReplayByValueInAStructAndInMemory) {
    if (CUDA_VERSION < 12000) {
        GTEST_SKIP() << "the build's CUDA headers have no tensor maps";
    }
    const CapturedRun run = record(GetParam() == "system" ? "tensor_maps" : "tensor_maps_plain");
    run.expect_faithful(3, {"cuda"});
    for (const Launch& launch : run.launches()) {
        const Values output = run.values(launch.resources.at(0).after);
        EXPECT_EQ(output.at(0), launch.index * 10 * 33 + 32);
        EXPECT_EQ(output.at(64), launch.index == 1 ? 64U : 0x34567890U) << "the look-alike is data";
    }
}

}  // namespace d4r::test
