// The public reader, through its shared library.
#include <d4r/reader.h>
#include <gmock/gmock.h>

#include <array>
#include <cstddef>
#include <memory>
#include <thread>

#include "formats/archive/reader.h"
#include "formats/archive/writer.h"
#include "formats/files.h"
#include "formats/missing_states.h"
#include "tests/support/paths.h"

namespace d4r::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// Programs that were built against the first release read these places. Later fields go after them.
static_assert(offsetof(d4r_provenance, driver_version) == 48 && offsetof(d4r_frame, launch_count) == 16);
static_assert(offsetof(d4r_archive, is_lean) == 64 && offsetof(d4r_image, flags) == 36);
static_assert(offsetof(d4r_resource, changed) == 48 && offsetof(d4r_sampler, border_bits) == 40);
static_assert(offsetof(d4r_image_object, sampler) == 40 && offsetof(d4r_parameter, size) == 4);
static_assert(offsetof(d4r_flaw, reason) == 8 && offsetof(d4r_launch, flaws) == 152);
static_assert(offsetof(d4r_module, ptx) == 32);

const char* const heat = "tests/released/version1/full.d4r";

std::shared_ptr<const d4r_archive> archive_at(const std::filesystem::path& path) {
    const d4r_archive* archive = nullptr;
    if (d4r_archive_open((path.is_absolute() ? path : source_path(path)).c_str(), &archive) != D4R_OK) {
        throw Error(d4r_last_error());
    }
    return {archive, d4r_archive_release};
}

// The archive is released here, and the launch must outlive it.
std::shared_ptr<const d4r_launch> launch_of(const std::filesystem::path& path, std::uint64_t number) {
    const auto archive = archive_at(path);
    std::size_t position = 0;
    const d4r_launch* launch = nullptr;
    if (d4r_archive_find_launch(archive.get(), number, &position) != D4R_OK ||
        d4r_launch_read(archive.get(), position, &launch) != D4R_OK) {
        throw Error(d4r_last_error());
    }
    return {launch, d4r_launch_release};
}

template <typename Value>
std::vector<Value> values_of(const d4r_resource* resource, d4r_moment moment) {
    std::vector<Value> values(resource->size / sizeof(Value));
    EXPECT_EQ(d4r_resource_read(resource, moment, 0, resource->size, values.data()), D4R_OK) << d4r_last_error();
    return values;
}

void expect_refusal(d4r_status status, d4r_status expected, const std::string& words) {
    EXPECT_EQ(status, expected);
    EXPECT_THAT(d4r_last_error(), HasSubstr(words));
}

TEST(PublicReader, DescribesAnArchiveAndItsModules) {
    const auto archive = archive_at(heat);
    EXPECT_STREQ(archive->provenance->tool_version, "0.1.0");
    ASSERT_EQ(archive->provenance->command_count, 1U);
    EXPECT_STREQ(archive->provenance->command[0], "./heat");
    EXPECT_EQ(archive->provenance->compute_capability, 90U);
    EXPECT_EQ(archive->provenance->driver_kind, D4R_DRIVER_SOFTWARE);
    EXPECT_EQ(archive->launch_count, 6U);
    EXPECT_EQ(archive->gap_count, 0U);
    EXPECT_FALSE(archive->is_lean);
    ASSERT_EQ(archive->frame_count, 3U);
    EXPECT_THAT(*archive->frames[2], testing::FieldsAre(3, 4, 2));

    ASSERT_EQ(archive->module_count, 1U);
    const d4r_module* module = nullptr;
    ASSERT_EQ(d4r_module_read(archive.get(), archive->module_ids[0], &module), D4R_OK);
    ASSERT_EQ(module->ptx_count, 1U);
    EXPECT_THAT(module->ptx[0], HasSubstr(".entry diffuse("));
    EXPECT_EQ(std::string_view(static_cast<const char*>(module->image), module->image_size), module->ptx[0]);
    d4r_module_release(module);
}

TEST(PublicReader, FindsThePtxInAFatbin) {
    const auto archive = archive_at("tests/hardware/recordings/runtime.d4r");
    const d4r_module* module = nullptr;
    ASSERT_EQ(d4r_module_read(archive.get(), archive->module_ids[0], &module), D4R_OK);
    ASSERT_EQ(module->ptx_count, 1U);
    EXPECT_THAT(module->ptx[0], HasSubstr(".target sm_"));
    EXPECT_NE(module->image_size, std::strlen(module->ptx[0]));
    d4r_module_release(module);
}

TEST(PublicReader, GivesALaunchsArgumentsAndBytes) {
    const auto launch = launch_of(heat, 1);
    EXPECT_STREQ(launch->kernel, "diffuse");
    EXPECT_THAT(launch->grid, ElementsAre(2, 2, 1));
    EXPECT_THAT(launch->block, ElementsAre(16, 8, 1));
    ASSERT_EQ(launch->parameter_count, 5U);
    const ByteView arguments(static_cast<const std::byte*>(launch->arguments), launch->argument_size);
    EXPECT_EQ(read_at<float>(arguments, launch->parameters[4]->offset), 0.2F);

    ASSERT_EQ(launch->resource_count, 3U);
    const d4r_resource* output = launch->resources[0];
    const d4r_resource* input = launch->resources[1];
    EXPECT_EQ(output->address, read_at<std::uint64_t>(arguments, 0));
    EXPECT_TRUE(output->changed);
    EXPECT_FALSE(input->changed);
    EXPECT_EQ(input->image, nullptr);
    EXPECT_STREQ(launch->resources[2]->name, "hottest");
    const std::vector<float> plate = values_of<float>(input, D4R_BEFORE);
    EXPECT_EQ(plate[100], 100 * 37 % 101 / 101.F);
    EXPECT_EQ(values_of<float>(output, D4R_BEFORE)[100], 0);
    EXPECT_NEAR(values_of<float>(output, D4R_AFTER)[100],
                0.2 * (plate[76] + plate[99] + plate[100] + plate[101] + plate[124]), 1e-6);
}

TEST(PublicReader, DescribesAndDecodesImages) {
    const auto launch = launch_of(heat, 2);
    ASSERT_EQ(launch->image_object_count, 2U);
    EXPECT_EQ(launch->image_objects[0]->sampler, nullptr);
    const d4r_image_object& palette = *launch->image_objects[1];
    EXPECT_EQ(palette.handle, 1U);
    ASSERT_NE(palette.sampler, nullptr);
    EXPECT_EQ(palette.sampler->filter, 1U);
    EXPECT_THAT(*palette.image, testing::FieldsAre(testing::StrEq("rgba32f"), 32, 4, 16, 4, 1, 1, 1, 0));
    std::array<float, 8> colours{};
    const Bytes texels = values_of<std::byte>(palette.resource, D4R_BEFORE);
    ASSERT_EQ(d4r_image_decode(palette.resource->image, texels.data(), 2, colours.data()), D4R_OK);
    EXPECT_THAT(colours, ElementsAre(0, 0, 0, 1, 1, 0, 0, 1));
}

TEST(PublicReader, GivesFlawsAndMipmappedImages) {
    const ScratchFolder folder;
    const ImageShape shape{{ChannelFormat::float16, 4}, 8, 4, 2, 2, ImageShape::layered};
    const Resource image{.id = ResourceId{1}, .kind = ResourceKind::array, .size = shape.byte_size(), .shape = shape};
    const Content zeros{zero_chunk_id, image.size};
    ArchiveWriter writer(folder / "raced.d4r");
    writer.write(image);
    writer.write(Launch{.index = 12,
                        .frame = 3,
                        .kernel = "encode",
                        .shape = {.cooperative = true},
                        .resources = {{.resource = image.id, .before = zeros, .after = zeros}},
                        .flaws = {{FlawKind::raced, "two streams"}}});
    writer.finish();
    const auto launch = launch_of(folder / "raced.d4r", 12);
    EXPECT_TRUE(launch->is_cooperative);
    ASSERT_EQ(launch->flaw_count, 1U);
    EXPECT_THAT(*launch->flaws[0], testing::FieldsAre(D4R_FLAW_RACED, testing::StrEq("two streams")));
    EXPECT_THAT(*launch->resources[0]->image, testing::FieldsAre(testing::StrEq("rgba16f"), 16, 4, 8, 8, 4, 2, 2, 1));
}

TEST(PublicReader, ReadsAnyRangeFromSeveralThreads) {
    const char* const path = "tests/hardware/recordings/example.d4r";
    const auto launch = launch_of(path, 13);
    const ArchiveReader inner(source_path(path));
    const std::vector<ResourceUse> uses = inner.launch(inner.launches().at(12)).resources;
    const auto largest = std::ranges::max_element(uses, {}, [](const ResourceUse& use) { return use.after.size; });
    const Bytes expected = inner.read(largest->after);
    ASSERT_GT(expected.size(), 3 * chunk_bytes);
    std::vector<std::jthread> threads;
    for (const std::size_t offset : {0UL, 1UL, chunk_bytes - 1, chunk_bytes}) {
        threads.emplace_back([&, offset] {
            for (const std::size_t size : {0UL, 2UL, chunk_bytes, 2 * chunk_bytes + 1, expected.size() - offset}) {
                Bytes part(size);
                EXPECT_EQ(
                    d4r_resource_read(launch->resources[largest - uses.begin()], D4R_AFTER, offset, size, part.data()),
                    D4R_OK);
                EXPECT_TRUE(part == copy_of(slice(ByteView(expected), offset, size))) << offset << " " << size;
            }
        });
    }
}

TEST(PublicReader, SaysWhichBytesALeanArchiveLacks) {
    const char* const lean = "tests/released/version1/lean.d4r";
    EXPECT_TRUE(archive_at(lean)->is_lean);
    const auto launch = launch_of(lean, 1);
    EXPECT_EQ(values_of<float>(launch->resources[1], D4R_BEFORE)[1], 37 / 101.F);
    float value = 0;
    expect_refusal(d4r_resource_read(launch->resources[0], D4R_AFTER, 4, 4, &value), D4R_ERROR_LEAN,
                   "resource 3 after launch 1: this lean archive has only a digest");
    EXPECT_THAT(d4r_last_error(), HasSubstr("d4r-archive expand"));
}

TEST(PublicReader, NeverGivesAStandInForAStateThatWasNotRecorded) {
    const ScratchFolder folder;
    const Resource buffer{ResourceId{1}, ResourceKind::device_memory, 16, DeviceAddress{0x10000}};
    ArchiveWriter writer(folder / "imported.d4r");
    writer.write(buffer);
    writer.write(
        Launch{.index = 1,
               .frame = 1,
               .kernel = "_Z4blurPf",
               .resources = {{.resource = buffer.id, .before = missing_content(16), .after = missing_content(16)}},
               .flaws = {missing_state_flaw(buffer.id, StateMoment::after, "no dump")}});
    writer.finish();
    const auto launch = launch_of(folder / "imported.d4r", 1);
    EXPECT_STREQ(launch->demangled_kernel, "blur(float*)");
    EXPECT_TRUE(launch->resources[0]->changed);
    std::array<char, 16> bytes{};
    expect_refusal(d4r_resource_read(launch->resources[0], D4R_AFTER, 0, 16, bytes.data()), D4R_ERROR_NOT_RECORDED,
                   "resource 1 after launch 1");
}

TEST(PublicReader, RefusesWhatDoesNotExist) {
    const auto archive = archive_at(heat);
    const d4r_archive* other = archive.get();
    expect_refusal(d4r_archive_open("no such.d4r", &other), D4R_ERROR_ARCHIVE, "no such.d4r: cannot open");
    EXPECT_EQ(other, nullptr);
    expect_refusal(d4r_archive_open(source_path("README.md").c_str(), &other), D4R_ERROR_ARCHIVE, "archive");
    expect_refusal(d4r_archive_open(nullptr, &other), D4R_ERROR_ARGUMENT, "`path` is NULL");

    std::size_t position = 0;
    const d4r_launch* launch = nullptr;
    const d4r_module* module = nullptr;
    expect_refusal(d4r_archive_find_launch(archive.get(), 7, &position), D4R_ERROR_ARGUMENT, "launch 7");
    expect_refusal(d4r_launch_read(archive.get(), 6, &launch), D4R_ERROR_ARGUMENT, "no position 6");
    expect_refusal(d4r_launch_read(nullptr, 0, &launch), D4R_ERROR_ARGUMENT, "`archive` is NULL");
    expect_refusal(d4r_module_read(archive.get(), 2, &module), D4R_ERROR_ARGUMENT, "module 2");
    d4r_launch_release(launch);
    d4r_module_release(module);

    const auto first = launch_of(heat, 1);
    std::array<char, 8> bytes{};
    for (const std::uint64_t offset : {first->resources[0]->size - 7, UINT64_MAX - 3}) {
        expect_refusal(d4r_resource_read(first->resources[0], D4R_AFTER, offset, 8, bytes.data()), D4R_ERROR_ARGUMENT,
                       "run past its 1344 bytes");
    }
}

TEST(PublicReader, ReportsACutAndDamage) {
    const ScratchFolder folder;
    Bytes file = read_file(source_path(heat));
    write_file(folder / "cut.d4r", ByteView(file).first(file.size() / 2));
    EXPECT_EQ(archive_at(folder / "cut.d4r")->gap_count, 1U);

    const ArchiveReader inner(source_path(heat));
    const ChunkId result = inner.chunks_of(inner.launch(inner.launches().at(0)).resources.at(0).after).at(0);
    const auto stored = inner.stored_chunk(result);
    std::search(file.begin(), file.end(), stored.begin(), stored.end())[stored.size() - 1] ^= std::byte{1};
    write_file(folder / "damaged.d4r", file);
    const auto launch = launch_of(folder / "damaged.d4r", 1);
    float value = 0;
    expect_refusal(d4r_resource_read(launch->resources[0], D4R_AFTER, 0, 4, &value), D4R_ERROR_ARCHIVE, "is damaged");
}

}  // namespace
}  // namespace d4r::test
