// What is recorded of the memory and the images that a launch can reach.
#include "capture/recorder/resources.h"
#include "tests/capture/captured_run.h"

namespace d4r::test {

using testing::ElementsAre;
using testing::HasSubstr;

TEST_P(Capture, FollowsInteriorPointersAndPointersInMemory) {
    const CapturedRun run = record("pointers");
    run.expect_faithful(1);
    const std::vector<ResourceUse> uses = run.launches().at(0).resources;
    ASSERT_EQ(uses.size(), 3U);
    EXPECT_EQ(uses[0].route, Route::argument);
    EXPECT_EQ(uses[1].route, Route::memory);
    EXPECT_EQ(uses[1].route_holder, uses[0].resource);
    EXPECT_EQ(uses[1].route_offset, 16U);
    EXPECT_EQ(uses[2].route_holder, uses[1].resource);
    const Values before = run.values(uses[2].before);
    const Values after = run.values(uses[2].after);
    ASSERT_EQ(before.size(), 128U);
    EXPECT_EQ(before[70], 71U * 5 + 70);
    EXPECT_EQ(after[70], before[70] + 7);
    EXPECT_EQ(after[63], before[63]);
}

TEST_P(Capture, ALaunchOverTheReachLimitIsMarked) {
    const CapturedRun run = record("pointers", {"--max-reach", "100"});
    EXPECT_EQ(run.result().output, run_uncaptured(GetParam(), scenario("pointers")).output);
    const Launch launch = run.launches().at(0);
    EXPECT_EQ(launch.resources.size(), 2U);
    ASSERT_EQ(launch.flaws.size(), 1U);
    EXPECT_THAT(launch.flaws[0].reason, HasSubstr("--max-reach"));
    EXPECT_NE(run.replay("cpu").status, 0);
}

TEST_P(Capture, AStalePointerNeverReachesTheRecordersOwnMemory) {
    const CapturedRun run = record("stale_pointers");
    run.expect_faithful(2);
    EXPECT_THAT(run.launches().at(1).resources, testing::IsEmpty());
}

TEST_P(Capture, RecordsModuleGlobals) {
    const CapturedRun run = record("globals");
    run.expect_faithful(3);
    std::map<std::string, Values> after;
    const Launch second = run.launches().at(1);
    for (const ResourceUse& use : second.resources) {
        after[run.resource(use).name] = run.values(use.after);
    }
    EXPECT_THAT(after["total"], ElementsAre(92));
    EXPECT_THAT(after["steps"], ElementsAre(1, 10, 77, 1000));
    EXPECT_THAT(after["history"], ElementsAre(0, 15, 92, 0));
    EXPECT_EQ(run.resource(run.launches().at(2).resources.at(0)).name, "total");
}

TEST_P(Capture, SeesWritesMadeBehindTheDriversBack) {
    const CapturedRun run = record("host_memory");
    run.expect_faithful(2);
    const ResourceUse use = run.launches().at(1).resources.at(0);
    EXPECT_EQ(run.resource(use).kind, ResourceKind::host_memory);
    EXPECT_EQ(run.values(use.before).at(0), 9U);
    EXPECT_EQ(run.values(use.after).at(0), 28U);
}

TEST_P(Capture, EachAllocationIsItsOwnResourceEvenAtARecycledAddress) {
    const CapturedRun run = record("allocators");
    run.expect_faithful(4);
    std::vector<Resource> resources;
    for (const Launch& launch : run.launches()) {
        resources.push_back(run.resource(launch.resources.at(0)));
    }
    ASSERT_EQ(resources.size(), 4U);
    EXPECT_EQ(resources[0].kind, ResourceKind::managed_memory);
    EXPECT_EQ(resources[2].size, 256U);
    EXPECT_EQ(resources[3].size, 356U);
    EXPECT_THAT(run.archive().releases(), testing::Contains(testing::Pair(testing::_, resources[2].id)));
}

namespace {

void expect_images(const CapturedRun& run) {
    run.expect_faithful(2);
    const Launch launch = run.launches().at(1);
    ASSERT_EQ(launch.objects.size(), 2U);
    const ImageDescription& texture = launch.objects[0].description;
    EXPECT_EQ(raw(launch.objects[0].handle), read_at<std::uint64_t>(launch.arguments, 0));
    EXPECT_EQ(texture.shape.name(), "5x3 rgb10_a2");
    EXPECT_EQ(texture.sampler.address_modes[1], AddressMode::mirror);
    EXPECT_EQ(texture.sampler.flags, Sampler::normalized_coordinates);
    EXPECT_EQ(run.values(launch.resources.at(0).before).at(14), 15U * 0x00030507 + 14);
    EXPECT_EQ(launch.objects[1].description.kind, ObjectKind::surface);
    EXPECT_NE(launch.resources.at(1).before, launch.resources.at(1).after);
}

}  // namespace

TEST_P(Capture, RecordsTexturesWithTheirSamplersAndSurfaces) {
    expect_images(record("images"));
}

TEST(CaptureOnZluda, RecordsImagesWithNoQueriesAndNoAsynchronousCopies) {
    const CapturedRun run(zluda_profile(), scenario("images"));
    expect_images(run);
    EXPECT_EQ(run.archive().provenance().driver_kind, DriverKind::zluda);
    EXPECT_GT(raw(run.launches().at(0).objects.at(1).handle), 1U << 20) << "its surface handles are pointers";
}

TEST(CaptureOnZluda, ASynchronousCopyNeverWaitsForAnotherHeldStream) {
    const CapturedRun run(zluda_profile(), scenario("image_beside_held_stream"));
    EXPECT_EQ(run.result().status, 0) << run.result().errors;
    EXPECT_THAT(run.launches().at(0).flaws.at(0).reason, testing::HasSubstr("copies arrays only synchronously"));
}

TEST_P(Capture, RecordsVolumesMipLevelsAndBufferTexturesThroughHandlesInMemory) {
    const CapturedRun run = record("image_geometries");
    run.expect_faithful(1);
    std::vector<std::string> shapes;
    const Launch launch = run.launches().at(0);
    for (const ImageObject& object : launch.objects) {
        shapes.push_back(text("{} at {}", object.description.shape.name(), object.offset));
    }
    EXPECT_THAT(shapes, testing::UnorderedElementsAre("5x4x6 r32u at 0", "8x8 r32u, 3 levels at 0", "16 r32u at 512"));
}

TEST(ResourceTable, BuffersThatComeAndGoUnrecordedLeaveNothingBehind) {
    capture::ResourceTable table;
    const auto allocate = [&table](std::uint64_t address) {
        return table.add_buffer({.record = {.size = 16, .address = DeviceAddress{address}}})->record.id;
    };
    const ResourceId reached = allocate(0x1000);
    table.index();
    allocate(0x2000);
    table.remove_buffers(DeviceAddress{0x1000}, 0x2000);
    EXPECT_EQ(table.take_released(), std::vector<ResourceId>{reached});
}

}  // namespace d4r::test
