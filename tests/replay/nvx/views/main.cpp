// Runs each case through VK_NVX_binary_import, and prints a digest of what the kernel read and wrote.
// Usage: nvx-views [PART_OF_A_NAME [ARCHIVE]]. The archive has one launch for each case.
#include <algorithm>
#include <cstdio>
#include <map>
#include <random>

#include "formats/chunks.h"
#include "formats/vulkan/images.h"
#include "tests/replay/nvx/views/cases.h"
#include "tests/support/recording.h"

namespace d4r::test::vulkan {
namespace {

constexpr std::uint32_t thread_count = 128;
constexpr std::uint32_t threads_in_row = 16;

std::string module_text() {
    std::string ptx = ".version 7.8\n.target sm_89\n.address_size 64\n";
    for (const Access& access : accesses()) {
        ptx += text(R"(.visible .entry {}(.param .u64 threads, .param .u32 unused, .param .u32 handle) {{
    .reg .b32 %c<4>, %v<4>, %thread, %narrow, %unused;
    .reg .b64 %h, %own;
    ld.param.u64 %own, [threads];
    ld.param.u32 %narrow, [handle];
    cvt.u64.u32 %h, %narrow;
    mov.u32 %thread, %tid.x;
    mad.wide.u32 %own, %thread, 32, %own;
    ld.global.v4.b32 {{%c0, %c1, %c2, %c3}}, [%own];
    ld.global.v4.b32 {{%v0, %v1, %v2, %v3}}, [%own + 16];
    {}
    st.global.v4.b32 [%own + 16], {{%v0, %v1, %v2, %v3}};
    ret;
}}
)",
                    access.name, access.instruction);
    }
    return ptx;
}

std::uint32_t float_between(std::mt19937& random, float low, float high) {
    return std::bit_cast<std::uint32_t>(low + (high - low) * static_cast<float>(random() >> 8) * 0x1p-24F);
}

std::uint32_t coordinate_for(char kind, std::uint32_t thread, std::mt19937& random) {
    switch (kind) {
        case 'f': return float_between(random, -0.2F, 1.2F);
        case 'u': return float_between(random, -2, 14);
        case 'd': return float_between(random, -1, 1);
        case 'l': return float_between(random, -1, 3);
        case 'i': return random() % 6;
        case 'o': return random() % 10 - 1;
        case 'k': return random() % 4;
        case 'x': return thread % threads_in_row - 1;
        case 'b': return (thread % threads_in_row - 1) * 4;
        case 'y': return thread / threads_in_row - 1;
        default: return 0;
    }
}

std::uint32_t value_to_store(std::mt19937& random) {
    constexpr std::uint32_t special[] = {0x7f800000, 0xff800000, 0x7fc00000, 0xffc12345,
                                         0x80000000, 0x7f7fffff, 0x7f800001, 0x3f800000};
    switch (random() % 6) {
        case 0: return special[random() % std::size(special)];
        case 1: return float_between(random, 0, 80000);
        case 2: return float_between(random, 0, 0x1p-13F);
        default: return float_between(random, -0.2F, 1.2F);
    }
}

Bytes words_for_threads(const Access& access, std::mt19937& random) {
    std::vector<std::uint32_t> words;
    for (std::uint32_t thread = 0; thread < thread_count; ++thread) {
        for (std::size_t axis = 0; axis < 4; ++axis) {
            words.push_back(
                coordinate_for(axis < access.coordinates.size() ? access.coordinates[axis] : ' ', thread, random));
        }
        for (std::size_t channel = 0; channel < 4; ++channel) {
            words.push_back(value_to_store(random));
        }
    }
    return copy_of(std::as_bytes(std::span(words)));
}

Bytes texels_for(const VkImageCreateInfo& image, std::mt19937& random) {
    const bool is_depth = image.format == VK_FORMAT_D32_SFLOAT || image.format == VK_FORMAT_D32_SFLOAT_S8_UINT;
    Bytes texels(round_up(d4r::vulkan::shape_of(image).byte_size(), 4));
    for (std::size_t offset = 0; offset < texels.size(); offset += 4) {
        write_at<std::uint32_t>(texels, offset, is_depth ? float_between(random, 0, 1) : random());
    }
    return texels;
}

// A case has a slot of the host's memory: its threads' words, and then its image's texels.
constexpr std::uint64_t words_bytes = std::uint64_t{thread_count} * 32;
constexpr std::uint64_t slot_bytes = 2 * words_bytes;

class CaseRun {
public:
    CaseRun(Rig& rig, const ViewCase& tried, const Buffer& slots, std::uint64_t offset)
        : tried_(tried), slots_(slots), offset_(offset), image_(rig.image(tried.image, VK_IMAGE_LAYOUT_UNDEFINED)) {
        std::mt19937 random(checksum_of(bytes_of(tried.name), 0));
        texels_before_ = texels_for(tried.image, random);
        words_before_ = words_for_threads(*tried.access, random);
        std::ranges::copy(words_before_, slots.mapped + offset);
        std::ranges::copy(texels_before_, slots.mapped + offset + words_bytes);
        VkImageViewCreateInfo view = tried.view;
        view.image = image_.handle;
        const VkImageViewHandleInfoNVX request{VK_STRUCTURE_TYPE_IMAGE_VIEW_HANDLE_INFO_NVX, nullptr, rig.view(view),
                                               tried.type, tried.sampler ? rig.sampler(*tried.sampler) : nullptr};
        handle_ = D4R_VK(rig, vkGetImageViewHandleNVX)(rig.device, &request);
    }

    void add_commands(const Rig& rig, VkCommandBuffer commands, VkCuFunctionNVX kernel) const {
        constexpr VkImageLayout layout = VK_IMAGE_LAYOUT_GENERAL;
        const std::vector<VkBufferImageCopy> regions = d4r::vulkan::copy_regions(tried_.image, offset_ + words_bytes);
        const auto upload = D4R_VK(rig, vkCmdCopyBufferToImage);
        const auto download = D4R_VK(rig, vkCmdCopyImageToBuffer);
        rig.transition(commands, image_, VK_IMAGE_LAYOUT_UNDEFINED, layout);
        upload(commands, slots_.handle, image_.handle, layout, regions.size(), regions.data());
        rig.barrier(commands);
        rig.launch(commands, kernel, {.block = {thread_count}}, arguments());
        rig.barrier(commands);
        if (is_surface()) {
            download(commands, image_.handle, layout, slots_.handle, regions.size(), regions.data());
        }
    }

    std::uint64_t digest() const { return checksum_of(texels_after(), checksum_of(words_after(), 0)); }

    void add_to(Recording& recording) const {
        const ImageShape shape = d4r::vulkan::shape_of(tried_.image);
        const ResourceId threads = recording.add({.address = DeviceAddress{slots_.address + offset_}}, words_before_);
        const ResourceId image = recording.image(shape);
        recording.overwrite(image, ByteView(texels_before_).first(shape.byte_size()));
        Launch launch = recording.next(tried_.access->name, {{threads, words_after()}, {image, texels_after()}});
        launch.shape.block.x = thread_count;
        launch.arguments = arguments().block;
        launch.parameters = {{0, 8}, {8, 4}, {12, 4}};
        const Sampler sampler = tried_.sampler ? d4r::vulkan::sampler_of(*tried_.sampler) : Sampler{};
        ImageObject& object = launch.objects[0];
        object = d4r::vulkan::object_of(tried_.image, tried_.view, tried_.type, tried_.sampler ? &sampler : nullptr);
        object.handle = ObjectHandle{handle_};
        object.resource = image;
        recording.writer.write(launch);
    }

private:
    bool is_surface() const { return tried_.type == VK_DESCRIPTOR_TYPE_STORAGE_IMAGE; }
    Arguments arguments() const { return Arguments(slots_.address + offset_, 0U, handle_); }
    Bytes words_after() const { return copy_of({slots_.mapped + offset_, words_bytes}); }
    // Empty for a texture.
    Bytes texels_after() const {
        const std::uint64_t size = is_surface() ? d4r::vulkan::shape_of(tried_.image).byte_size() : 0;
        return copy_of({slots_.mapped + offset_ + words_bytes, size});
    }

    const ViewCase& tried_;
    const Buffer& slots_;
    std::uint64_t offset_;
    Image image_;
    std::uint32_t handle_ = 0;
    Bytes words_before_;
    Bytes texels_before_;
};

void run_cases(const std::string& wanted, const std::string& archive) {
    std::vector<ViewCase> cases = view_cases();
    std::erase_if(cases, [&](const ViewCase& each) { return each.name.find(wanted) == std::string::npos; });
    if (cases.empty()) {
        fail("no case has {} in its name", wanted);
    }
    Rig rig;
    VkCuModuleNVX module = rig.module(bytes_of(module_text()));
    std::map<const Access*, VkCuFunctionNVX> kernels;
    for (const Access& access : accesses()) {
        kernels[&access] = rig.function(module, access.name);
    }
    const Buffer slots = rig.host_buffer(cases.size() * slot_bytes);
    std::vector<CaseRun> runs;
    rig.run([&](VkCommandBuffer commands) {
        for (const ViewCase& tried : cases) {
            runs.emplace_back(rig, tried, slots, runs.size() * slot_bytes)
                .add_commands(rig, commands, kernels.at(tried.access));
        }
    });
    for (std::size_t index = 0; index < cases.size(); ++index) {
        std::puts(text("{} {:016x}", cases[index].name, runs[index].digest()).c_str());
    }
    if (!archive.empty()) {
        Recording recording(archive, module_text());
        for (const CaseRun& run : runs) {
            run.add_to(recording);
        }
        recording.writer.finish();
    }
}

}  // namespace
}  // namespace d4r::test::vulkan

int main(int count, char** words) {
    try {
        d4r::test::vulkan::run_cases(count > 1 ? words[1] : "", count > 2 ? words[2] : "");
        return 0;
    } catch (const std::exception& error) {
        std::fprintf(stderr, "nvx-views: %s\n", error.what());
        return 1;
    }
}
