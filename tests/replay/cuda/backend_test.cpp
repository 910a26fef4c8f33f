// The cuda back end over the software driver, its ZLUDA profile, and a real GPU where there is one.
#include <numeric>

#include "formats/driver/cuda_api.h"
#include "tests/replay/cuda/fixture.h"

namespace d4r::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class AnyDriver : public CudaBackendFixture {};
class KeepingDriver : public CudaBackendFixture {};
class MovingDriver : public CudaBackendFixture {};

const auto driver_name = [](const testing::TestParamInfo<std::string>& driver) { return driver.param; };
INSTANTIATE_TEST_SUITE_P(CudaBackend, AnyDriver, testing::Values("cpu", "zluda"), driver_name);
INSTANTIATE_TEST_SUITE_P(CudaBackend, KeepingDriver, testing::Values("cpu"), driver_name);
INSTANTIATE_TEST_SUITE_P(CudaBackend, MovingDriver, testing::Values("zluda"), driver_name);
INSTANTIATE_TEST_SUITE_P(GpuCudaBackend, AnyDriver, testing::Values("system"), driver_name);
INSTANTIATE_TEST_SUITE_P(GpuCudaBackend, KeepingDriver, testing::Values("system"), driver_name);

constexpr ImageShape words_image{.texel = {ChannelFormat::unsigned32, 1}, .width = 201, .height = 100};
constexpr std::uint64_t second_texel_of_second_row = (201 + 1) * 4;

ImageObject object_over(ResourceId resource, ObjectKind kind, std::uint64_t handle) {
    return {ObjectHandle{handle},
            resource,
            0,
            {.kind = kind, .shape = words_image, .sampler = {.flags = Sampler::read_as_integer}}};
}

TEST_P(AnyDriver, HandsOverExactlyTheChunksThatChanged) {
    constexpr std::uint64_t size = 3 * chunk_bytes + 21;
    for (const std::uint64_t address : {recorded_base, recorded_base + 0x100003}) {
        expect_buffer(address, size);
    }
    start();
    for (const Resource& buffer : options.expected_resources) {
        write<std::uint8_t>(buffer.id, 2 * chunk_bytes, 5);
        write<std::uint8_t>(buffer.id, size - 1, 8);
        run("increment", {raw(buffer.address) + chunk_bytes - 1});
        run("increment", {raw(buffer.address) + size - 1});
        EXPECT_THAT(download(buffer.id), ElementsAre(0, 3));
        EXPECT_EQ(result<std::uint8_t>(buffer.id, chunk_bytes - 1), 1);
        EXPECT_EQ(result<std::uint8_t>(buffer.id, size - 1), 9);
        run("increment", {raw(buffer.address) + 2 * chunk_bytes});
        EXPECT_THAT(download(buffer.id), ElementsAre(2));
        EXPECT_EQ(result<std::uint8_t>(buffer.id, 2 * chunk_bytes), 6);
    }
}

TEST_P(AnyDriver, MovesMoreChunksThanItsStagingMemoryHolds) {
    constexpr std::uint64_t count = 600;
    const ResourceId buffer = expect_buffer(recorded_base, count * chunk_bytes);
    start();
    std::vector<std::uint64_t> chunks(count);
    std::iota(chunks.begin(), chunks.end(), 0);
    std::erase(chunks, 300);
    replay::Plan plan = plan_of("increment", {0});
    const replay::Dispatch increment = plan.dispatches.front();
    plan.dispatches.clear();
    for (const std::uint64_t index : chunks) {
        write_at(contents[buffer], index * chunk_bytes, index << 8);
        write_at(plan.dispatches.emplace_back(increment).arguments, 0, recorded_base + index * chunk_bytes);
    }
    upload(buffer, chunks);
    run(plan);
    ASSERT_EQ(download(buffer), chunks);
    for (const std::uint64_t index : chunks) {
        ASSERT_EQ(read_at<std::uint64_t>(contents[buffer], index * chunk_bytes), (index << 8) + 1);
    }
}

TEST_P(AnyDriver, AnIntegerThatLooksLikeAPointerIsNeverPatched) {
    const ResourceId buffer = expect_buffer(recorded_base, 64);
    start();
    run("store", {recorded_base + 8, recorded_base + 16});
    EXPECT_EQ(result<std::uint64_t>(buffer, 8), recorded_base + 16);
}

TEST_P(AnyDriver, SamplesAndStoresImagesAndLeavesALookAlikeHandleAlone) {
    const ResourceId source = expect_array(words_image);
    const ResourceId destination = expect_array(words_image);
    objects = {object_over(source, ObjectKind::texture, 7), object_over(destination, ObjectKind::surface, 3)};
    start();
    write<std::uint32_t>(source, second_texel_of_second_row, 100);
    run("add_texel", {7, 3, 7});
    write<std::uint32_t>(destination, chunk_bytes, 1);  // This must not undo what the kernel stored.
    EXPECT_THAT(download(source), IsEmpty());
    EXPECT_THAT(download(destination), ElementsAre(0));
    EXPECT_EQ(result<std::uint32_t>(destination, second_texel_of_second_row), 107);

    // The program has recycled both handles.
    objects = {object_over(destination, ObjectKind::texture, 3), object_over(source, ObjectKind::surface, 7)};
    run("add_texel", {3, 7, 3});
    EXPECT_EQ(result<std::uint32_t>(source, second_texel_of_second_row), 110);
}

TEST_P(AnyDriver, ReplaysArraysThatWereImportedOrMappedLater) {
    ImageShape attachment = words_image;
    attachment.flags |= 0x20;  // CUDA_ARRAY3D_COLOR_ATTACHMENT
    ImageShape deferred = words_image;
    deferred.flags |= 0x80;  // CUDA_ARRAY3D_DEFERRED_MAPPING
    const ResourceId source = expect_array(attachment);
    const ResourceId destination = expect_array(deferred);
    objects = {object_over(source, ObjectKind::texture, 7), object_over(destination, ObjectKind::surface, 3)};
    start();
    write<std::uint32_t>(source, second_texel_of_second_row, 100);
    run("add_texel", {7, 3, 7});
    EXPECT_EQ(result<std::uint32_t>(destination, second_texel_of_second_row), 107);
}

TEST_P(AnyDriver, ReplaysAPitchedTextureAndHandlesThatWerePointers) {
    const ResourceId rows = expect_buffer(recorded_base, 512 + 1024 * 100);
    const ResourceId destination = expect_array(words_image);
    objects = {object_over(rows, ObjectKind::texture, 0x7f00'0000'0100),
               object_over(destination, ObjectKind::surface, 0x7f00'0000'0200)};
    objects[0].offset = 512;
    objects[0].description.storage = ImageStorage::pitched;
    objects[0].description.row_pitch = 1024;
    start();
    write<std::uint32_t>(rows, 512 + 1024 + 4, 30);
    run("add_texel", {raw(objects[0].handle), raw(objects[1].handle), 4});
    EXPECT_EQ(result<std::uint32_t>(destination, second_texel_of_second_row), 34);
}

TEST_P(AnyDriver, APointerToAModuleGlobalIsPatchedInArgumentsAndRefusedInMemory) {
    constexpr std::uint64_t recorded_global = recorded_base + 0x200100;
    const ResourceId holder = expect_buffer(recorded_base, 16);
    const ResourceId global = expect({.kind = ResourceKind::module_global,
                                      .size = 8,
                                      .address = DeviceAddress{recorded_global},
                                      .module = test_module,
                                      .name = "counters"});
    start();
    write(holder, 8, recorded_global);
    run("increment", {recorded_global + 4});
    EXPECT_EQ(result<std::uint32_t>(global, 0), 7);
    EXPECT_EQ(result<std::uint32_t>(global, 4), 10);
    EXPECT_THAT(refusal_of(plan_of("store_through", {recorded_base})),
                HasSubstr("the allocation at 0x320000000000 holds, at offset 8,"));
    EXPECT_THAT(refusal_of(plan_of("store_own_address", {recorded_global})),
                HasSubstr("offset 0 looks like a pointer to module global counters"));
}

TEST_P(KeepingDriver, AGlobalThatCannotBePatchedForIsMirroredAtItsRecordedAddress) {
    constexpr std::uint64_t recorded_global = recorded_base + 0x200100;
    const ResourceId holder = expect_buffer(recorded_base, 16);
    const ResourceId global = expect({.kind = ResourceKind::module_global,
                                      .size = 8,
                                      .address = DeviceAddress{recorded_global},
                                      .module = test_module,
                                      .name = "counters"});
    start();
    constexpr ModuleId other_module{2};
    backend->load_module({.id = other_module, .image = test_ptx()});
    const auto run_in_other_module = [&](const char* kernel, std::uint64_t argument) {
        replay::Plan plan = plan_of(kernel, {argument});
        plan.dispatches.front().module = other_module;
        run(plan);
    };
    write(holder, 8, recorded_global + 1);
    run_in_other_module("store_through", recorded_base);
    EXPECT_EQ(result<std::uint64_t>(global, 0), 9ULL << 32 | 42 << 8 | 7);
    run_in_other_module("store_own_address", recorded_global);
    EXPECT_EQ(result<std::uint64_t>(global, 0), recorded_global);
    // Its own module's kernels may have both addresses, as long as they leave it as it is.
    EXPECT_EQ(refusal_of(plan_of("store_own_address", {recorded_global})), "");
}

TEST_P(AnyDriver, AsksForTheSharedMemoryThatALaunchUses) {
    const ResourceId word = expect_buffer(recorded_base, 4);
    start();
    replay::Plan plan = plan_of("use_far_shared_memory", {recorded_base});
    plan.dispatches[0].shape.dynamic_shared_bytes = 98'000;
    plan.dispatches[0].function_attributes = {{CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 1 << 20}};
    plan.dispatches[0].attributes = {{CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, {std::byte{1}}},
                                     {CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT, {std::byte{0xff}}}};
    run(plan);
    EXPECT_EQ(result<std::uint32_t>(word, 0), 98'000);
}

TEST_P(AnyDriver, LinksAgainWhatDoesNotLoad) {
    const ResourceId buffer = expect_buffer(recorded_base, 1);
    start();
    backend->unload_module(test_module);
    const Bytes foreign = copy_of(bytes_of("\177ELF for another device"));
    EXPECT_THROW(backend->load_module({.id = test_module, .image = foreign}), replay::Refusal);
    backend->load_module({.id = test_module,
                          .image = foreign,
                          .link_inputs = {{CU_JIT_INPUT_PTX, test_ptx()}},
                          .jit_options = {{CU_JIT_OPTIMIZATION_LEVEL, 1}, {CU_JIT_INFO_LOG_BUFFER, 8}}});
    run("increment", {recorded_base});
    EXPECT_EQ(result<std::uint8_t>(buffer, 0), 1);
}

TEST_P(AnyDriver, StaysFitAfterRefusals) {
    const ResourceId buffer = expect_buffer(recorded_base, 1);
    start();
    EXPECT_THAT(refusal_of(plan_of("absent", {})), HasSubstr("does not load from module 1"));
    replay::Plan plan = plan_of("increment", {recorded_base});
    plan.dispatches[0].shape.block = {2000, 1, 1};
    EXPECT_THAT(refusal_of(plan), HasSubstr("cuLaunchKernel failed"));
    EXPECT_THROW(backend->create_resource({.id = ResourceId{9}, .size = std::uint64_t{1} << 60}), replay::Refusal);
    run("increment", {recorded_base});
    EXPECT_EQ(result<std::uint8_t>(buffer, 0), 1);
}

TEST_P(KeepingDriver, KeepsAddressesThatSharePagesSoStoredPointersWork) {
    const ResourceId holder = expect_buffer(recorded_base + 0x1e00000, 16);
    const ResourceId neighbour = expect_buffer(recorded_base + 0x1e00200, 5 << 20);
    const ResourceId pinned =
        expect({.kind = ResourceKind::host_memory, .size = 4, .address = DeviceAddress{recorded_base * 2 + 12}});
    start();
    for (const Resource& resource : options.expected_resources) {
        EXPECT_EQ(addresses[resource.id], raw(resource.address));
    }
    write(holder, 8, addresses[pinned] + 3);
    write<std::uint8_t>(neighbour, 0, 1);
    backend->destroy_resource(neighbour);
    create(options.expected_resources[1]);
    run("store_through", {addresses[holder]});
    EXPECT_EQ(result<std::uint8_t>(pinned, 3), 42);
    std::array<std::byte, 1> first{std::byte{1}};
    backend->read(neighbour, 0, first);
    EXPECT_EQ(first[0], std::byte{0});
}

TEST_P(KeepingDriver, KeepsHandlesSoStoredOnesWork) {
    const ResourceId word = expect_buffer(recorded_base, 8);
    const ResourceId image = expect_array(words_image);
    start();
    write<std::uint32_t>(image, second_texel_of_second_row, 77);
    for (const std::uint64_t handle : {5000, 21, 1, 5001}) {
        objects = {object_over(image, ObjectKind::texture, handle)};
        write(word, 0, handle);
        run("fetch_by_stored_handle", {recorded_base});
        EXPECT_EQ(result<std::uint32_t>(word, 0), 77) << handle;
    }
}

TEST_P(KeepingDriver, ReplaysOneLevelOfAMipmappedArray) {
    ImageShape shape = words_image;
    shape.width *= 2;
    shape.height *= 2;
    shape.mip_levels = 3;
    const ResourceId image = expect_array(shape);
    objects = {object_over(image, ObjectKind::texture, 1), object_over(image, ObjectKind::surface, 2)};
    objects[0].description.shape = shape;
    objects[1].description.storage = ImageStorage::array_level;
    objects[1].offset = shape.level_offset(1);
    start();
    write<std::uint32_t>(image, (shape.width + 1) * 4, 50);
    run("add_texel", {1, 2, 5});
    EXPECT_EQ(result<std::uint32_t>(image, shape.level_offset(1) + second_texel_of_second_row), 55);
}

TEST_P(KeepingDriver, LaunchesCooperativelyAndDropsPaddingAfterTheArguments) {
    const ResourceId buffer = expect_buffer(recorded_base, 1);
    start();
    replay::Plan plan = plan_of("increment", {recorded_base, 0});
    plan.dispatches[0].shape.cooperative = true;
    run(plan);
    EXPECT_EQ(result<std::uint8_t>(buffer, 0), 1);
    plan.dispatches[0].shape.grid.x = 1 << 20;
    EXPECT_THAT(refusal_of(plan), HasSubstr("COOPERATIVE_LAUNCH_TOO_LARGE"));
}

TEST_P(KeepingDriver, AsksForARestartWhenTheProcessIsInTheWayAndElseRelocates) {
    const std::vector<std::byte> in_the_way(1);
    const auto taken = reinterpret_cast<std::uint64_t>(in_the_way.data());
    const ResourceId moved = expect_buffer(taken, 1);
    const ResourceId kept = expect_buffer(recorded_base, 1);
    options.may_restart = true;
    EXPECT_THROW(start(), replay::RestartWanted);
    options.may_restart = false;
    start();
    EXPECT_NE(addresses[moved], taken);
    EXPECT_EQ(addresses[kept], recorded_base);
    run("increment", {taken});
    EXPECT_EQ(result<std::uint8_t>(moved, 0), 1);
}

TEST_P(MovingDriver, RefusesWhatItCannotProve) {
    const ResourceId holder = expect_buffer(recorded_base, 16);
    expect_buffer(recorded_base + 512, 16);
    const ResourceId image = expect_array(words_image);
    options.may_restart = true;
    start();
    write(holder, 8, recorded_base + 512);
    EXPECT_THAT(refusal_of(plan_of("store_through", {recorded_base})), HasSubstr("PTX line 42 follows a pointer"));
    EXPECT_THAT(refusal_of(plan_of("store_own_address", {recorded_base})),
                HasSubstr("also reaches the kernel's results"));
    objects = {object_over(image, ObjectKind::texture, 1)};
    EXPECT_THAT(refusal_of(plan_of("fetch_by_stored_handle", {recorded_base})), HasSubstr("takes one from memory"));
}

TEST_P(MovingDriver, APointerInTwoHalvesIsPatchedWhereItIsProvenAndElseRefused) {
    const ResourceId buffer = expect_buffer(recorded_base, 16);
    start();
    using Layout = std::vector<Parameter>;
    std::uint64_t address = recorded_base;
    for (const Layout& layout : {Layout{{0, 16}}, Layout{{0, 4}, {4, 4}, {8, 4}, {12, 4}}}) {
        ++address;
        replay::Plan plan = plan_of("store_through_packed", {address << 32, address >> 32});
        plan.dispatches[0].parameters = layout;
        run(plan);
        EXPECT_EQ(result<std::uint8_t>(buffer, address - recorded_base), 42);
        plan.dispatches[0].kernel = "store_through_shifted";
        EXPECT_THAT(refusal_of(plan), HasSubstr("offset 4 looks like a pointer to the allocation at 0x320000000000"));
    }

    // With the whole flow known, the same bytes are only data.
    replay::Plan plan = plan_of("store", {recorded_base, recorded_base << 32, recorded_base >> 32});
    plan.dispatches[0].parameters = {{0, 8}, {8, 8}};
    run(plan);
    EXPECT_EQ(result<std::uint64_t>(buffer, 0), recorded_base << 32);
}

TEST_P(MovingDriver, AWildAddressIsAFaultThatPoisonsTheProcess) {
    start();
    try {
        run("increment", {recorded_base});
        ADD_FAILURE() << "the launch passed";
    } catch (const replay::LaunchFault& fault) {
        EXPECT_TRUE(fault.poisons_process());
        EXPECT_THAT(fault.what(), HasSubstr("(700)"));
    }
}

}  // namespace
}  // namespace d4r::test
