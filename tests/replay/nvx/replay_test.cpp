// The commands on an archive with Vulkan's addresses, handles and formats, whose results were worked out by hand.
#include <gmock/gmock.h>

#include "formats/files.h"
#include "formats/image_window.h"
#include "formats/vulkan/images.h"
#include "tests/replay/hip/tools.h"
#include "tests/support/lean_copy.h"
#include "tests/support/process.h"
#include "tests/support/recording.h"
#include "tests/support/vulkan/rig.h"

namespace d4r::test::vulkan {
namespace {

using testing::HasSubstr;
using Words = std::vector<std::string>;

constexpr std::uint32_t colour_texture = 0x100008;
constexpr std::uint32_t bright_surface = 0xb;
constexpr std::uint32_t bright_texture = 0x20000a;
constexpr DeviceAddress output_address{0x85f0010};
constexpr DeviceAddress table_address{0xdefdde1000};

std::string kernels_text() {
    return std::string(characters_of(read_file(source_path("tests/replay/nvx/kernels.ptx"))));
}

std::string replaced(std::string original, const std::string& from, const std::string& to) {
    return original.replace(original.find(from), from.size(), to);
}

// Two texels, red and cyan, go from BGRA8 to the second layer of a B10G11R11 image, and from there into a buffer.
class VulkanArchive : public testing::Test {
protected:
    void SetUp() override { record(kernels_text()); }

    void record(const std::string& ptx) const {
        Recording recording(archive, ptx);
        const VkImageCreateInfo colour_info = image_info(VK_FORMAT_B8G8R8A8_UNORM, 2, 1);
        VkImageCreateInfo bright_info = image_info(VK_FORMAT_B10G11R11_UFLOAT_PACK32, 2, 1);
        bright_info.arrayLayers = 2;
        const ResourceId colour = recording.image(d4r::vulkan::shape_of(colour_info));
        const ResourceId bright = recording.image(d4r::vulkan::shape_of(bright_info));
        recording.overwrite(colour, bytes_from<std::uint32_t>({0xffff0000, 0xff00ffff}));
        recording.overwrite(bright, bytes_from<std::uint32_t>({1, 2, 3, 4}));
        const ResourceId output = recording.add({.address = output_address}, Bytes(36));
        const ResourceId table =
            recording.add({.address = table_address}, bytes_from<std::uint64_t>({raw(output_address), bright_texture}));
        const ImageObject colour_object = object(colour_info, colour, colour_texture);
        const ImageObject bright_object = object(bright_info, bright, bright_texture);
        const auto add = [&](Launch launch, const Arguments& arguments, const std::vector<ImageObject>& objects) {
            launch.shape.block.x = 2;
            launch.arguments = arguments.block;
            launch.parameters.clear();
            launch.objects = objects;
            recording.writer.write(launch);
        };

        // 2.0 is 0x400 in 11 bits, and 0x200 in 10.
        add(recording.next("brighten", {{colour}, {bright, bytes_from<std::uint32_t>({1, 2, 0x400, 0x80200000})}}),
            Arguments(colour_texture, bright_surface), {colour_object, object(bright_info, bright, bright_surface)});
        std::vector<float> values{2, 0, 0, 1, 0, 2, 2, 1, std::bit_cast<float>(bright_texture)};
        add(recording.next("unpack", {{output, bytes_from(values)}, {bright}}),
            Arguments(output_address, bright_texture, bright_texture), {bright_object});
        recording.overwrite(output, Bytes(36));
        add(recording.next("indirect", {{table}, {output, bytes_from<float>({2, 0, 0, 0, 0, 0, 0, 0, 0})}, {bright}}),
            Arguments(table_address), {bright_object});
        // For drivers that have no layered arrays and no f16.
        ImageObject by_texel = colour_object;
        by_texel.description.sampler.flags = 0;
        values = {1, 0, 0, 1, 0, 1, 1, 1, 0};
        add(recording.next("unpack", {{output, bytes_from(values)}, {colour}}),
            Arguments(output_address, 0U, colour_texture), {by_texel});
        recording.writer.finish();
    }

    static ImageObject object(const VkImageCreateInfo& image, ResourceId resource, std::uint32_t handle) {
        VkImageViewCreateInfo view = view_info({.info = image});
        view.viewType = VK_IMAGE_VIEW_TYPE_2D;
        view.subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, image.arrayLayers - 1, 1};
        const Sampler sampler = d4r::vulkan::sampler_of(sampler_info());
        ImageObject made = d4r::vulkan::object_of(
            image, view,
            handle == bright_surface ? VK_DESCRIPTOR_TYPE_STORAGE_IMAGE : VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER,
            &sampler);
        made.handle = ObjectHandle{handle};
        made.resource = resource;
        return made;
    }

    // Returns all that it printed.
    std::string run(const std::string& program, Words words, int status = 0) const {
        words.insert(words.begin(), build_path("bin/" + program));
        const ProcessResult result = run_process(words, {"D4R_CACHE=" + folder / "cache", "HIP_PLATFORM=amd",
                                                         "LD_LIBRARY_PATH=" + build_path("tests/lib/hip").string()});
        EXPECT_EQ(result.status, status) << testing::PrintToString(words) << result.output << result.errors;
        return result.output + result.errors;
    }
    std::string replay(Words options, int status = 0) const {
        options.insert(options.begin(), archive);
        return run("d4r-replay", options, status);
    }
    std::string write(const std::string& name, const std::string& contents) const {
        write_file(folder / name, bytes_of(contents));
        return folder / name;
    }
    // An engine that replaces `brighten` with PTX that is changed in one place.
    std::string changed_engine(const std::string& from, const std::string& to) const {
        write("changed.ptx", replaced(kernels_text(), from, to));
        return write("engine.json", R"({"kernels": [{"match": "brighten", "file": "changed.ptx"}]})");
    }

    ScratchFolder folder;
    std::string archive = folder / "run.d4r";
};

TEST_F(VulkanArchive, ReplaysOnCpu) {
    replay({"--backend", "cpu"});
    replay({"--backend", "cpu", "--chained", "--poison"});
    replay({"--backend", "cpu", "--time", "--check"});
}

TEST_F(VulkanArchive, ReplaysTranslated) {
    const auto expect_translated = [&](const std::string& port) {
        replay({"--backend", "vulkan", "--device", "llvmpipe", "--chained"});
        run("d4r-ptx", {"translate", archive, "--kernel", "brighten|unpack", "-o", port});
        replay({"--engine", port, "--device", "llvmpipe", "--backend", "cpu", "--launch", "1-3"});
    };
    expect_translated(folder / "port");
    // Compilers also widen a handle as they load it.
    record(replaced(kernels_text(), "cvt.u64.u32 %handle, %narrow;", "ld.param.u32 %handle, [texture];"));
    expect_translated(folder / "other port");
}

TEST_F(VulkanArchive, OnlyProvenHandlesArePatchedForCuda) {
    replay({"--backend", "cuda", "--driver", "cpu", "--kernel", "brighten|unpack", "--chained"});
    EXPECT_THAT(replay({"--backend", "cuda", "--driver", "cpu", "--kernel", "indirect"}, 2),
                HasSubstr("it is not clear where one comes from (PTX line 53)"));
    replay(
        {"--backend", "cuda", "--driver", "cpu", "--kernel", "brighten", "--engine", changed_engine("ret;", "exit;")});
}

TEST_F(VulkanArchive, ADriverWithWideHandlesIsRefused) {
    EXPECT_THAT(replay({"--backend", "cuda", "--driver", build_path("tests/lib/zluda"), "--launch", "4"}, 2),
                HasSubstr("the handle at offset 12 has 32 bits"));
}

TEST_F(VulkanArchive, AShaderGetsTheViews) {
    write("brighten.comp", R"(#version 460
layout(local_size_x = 2) in;
layout(binding = 1) uniform sampler2D source;
layout(binding = 2, rgba16f) uniform writeonly image2D target;
void main() {
    const ivec2 place = ivec2(gl_LocalInvocationID.xy);
    imageStore(target, place, 2 * texelFetch(source, place, 0));
})");
    const std::string engine = write("engine.json", R"({"kernels": [{"match": "brighten", "file": "brighten.comp"}]})");
    replay({"--engine", engine, "--device", "llvmpipe", "--backend", "cpu", "--chained", "--poison"});
}

TEST_F(VulkanArchive, AHipKernelGetsWideHandles) {
    D4R_SKIP_IF(missing_mock());
    constexpr auto manifest = R"json({{"kernels": [{{"match": "unpack", "file": "{}", "entry": "sample",
        "arguments": ["texture(12)", "pointer(0)", {{"u32": 2}}],
        "outputs": [{{"at": "pointer(0)", "size": 32}}]}}]}})json";
    const std::string source = source_path("tests/replay/hip/kernels/images.hip");
    replay({"--engine", write("engine.json", text(manifest, source)), "--launch", "4"});
}

TEST_F(VulkanArchive, BisectSeesThroughAConvertedSurface) {
    const std::string engine = changed_engine("add.rn.f32 %blue, %blue, %blue", "mul.rn.f32 %blue, %blue, %blue");
    const std::string said =
        replay({"--backend", "cpu", "--engine", engine, "--bisect", "--json", folder / "r.json"}, 1);
    EXPECT_THAT(said, HasSubstr("pixel (1, 0, 1)"));
    const Bytes report = read_file(folder / "r.json");
    EXPECT_THAT(std::string(characters_of(report)), testing::ContainsRegex("\"line\": ?19")) << said;
}

TEST_F(VulkanArchive, LeanCopiesAndSlicesReplay) {
    write_lean_copy(archive, folder / "lean.d4r");
    run("d4r-replay", {folder / "lean.d4r", "--backend", "cpu", "--regenerate-on", "cpu"});
    run("d4r-archive", {"slice", archive, "--launch", "2", "--trim", "-o", folder / "slice.d4r"});
    run("d4r-replay", {folder / "slice.d4r", "--backend", "cpu"});
}

TEST_F(VulkanArchive, ExtractedImagesHaveRedFirst) {
    run("d4r-archive",
        {"extract", archive, "--launch", "1", "--images", "--image-format", "npy", "-o", folder / "out"});
    std::vector<Bytes> endings;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(folder / "out")) {
        if (entry.path().extension() == ".npy") {
            const Bytes file = read_file(entry.path());
            endings.emplace_back(file.end() - 8, file.end());
        }
    }
    EXPECT_THAT(endings, testing::IsSupersetOf({bytes_from<std::uint32_t>({0xff0000ff, 0xffffff00}),
                                                bytes_from<std::uint16_t>({0, 0x4000, 0x4000, 0x3c00})}));
    EXPECT_THAT(run("d4r-archive", {"info", archive, "--launch", "2"}),
                HasSubstr("2x1 rg11_b10f, from level 0 and layer 1, as rgb1"));
}

TEST_F(VulkanArchive, AViewOutsideItsImageIsInvalid) {
    Recording recording(archive, kernels_text());
    const ResourceId image = recording.image({{ChannelFormat::float32, 1}, 2, 1});
    Launch launch = recording.next("brighten", {{image}});
    launch.objects[0].description.view = as_resource_view({.first_layer = 1, .components = plain_components({})});
    recording.writer.write(launch);
    recording.writer.finish();
    EXPECT_THAT(replay({"--backend", "cpu"}, 2), HasSubstr("is not a view that resource 1 can have"));
}

using GpuVulkanArchive = VulkanArchive;

TEST_F(GpuVulkanArchive, StoredPointersAndHandlesWorkOnCuda) {
    D4R_SKIP_IF(has_nvidia_gpu() ? "" : "there is no NVIDIA GPU");
    replay({"--backend", "cuda", "--chained"});
}

}  // namespace
}  // namespace d4r::test::vulkan
