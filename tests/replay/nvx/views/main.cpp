// Runs each case through VK_NVX_binary_import, and prints a digest of what the kernel read and wrote.
// Usage: nvx-views [PART_OF_A_NAME [FOLDER_FOR_THE_BYTES]]
#include <cstdio>
#include <map>
#include <random>

#include "formats/chunks.h"
#include "formats/files.h"
#include "formats/vulkan/images.h"
#include "tests/replay/nvx/views/cases.h"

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
        case 'i': return random() % 10 - 1;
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

// The threads' words, and then a surface's texels.
Bytes run_case(Rig& rig, const ViewCase& tried, VkCuFunctionNVX kernel, const Buffer& threads) {
    std::mt19937 random(checksum_of(bytes_of(tried.name), 0));
    const Image image = rig.image(tried.image);
    rig.write(image, texels_for(tried.image, random));
    std::ranges::copy(words_for_threads(*tried.access, random), threads.mapped);
    VkImageViewCreateInfo view = tried.view;
    view.image = image.handle;
    const VkImageViewHandleInfoNVX request{VK_STRUCTURE_TYPE_IMAGE_VIEW_HANDLE_INFO_NVX, nullptr, rig.view(view),
                                           tried.type, tried.sampler ? rig.sampler(*tried.sampler) : nullptr};
    const std::uint32_t handle = D4R_VK(rig, vkGetImageViewHandleNVX)(rig.device, &request);
    rig.run([&](VkCommandBuffer commands) {
        rig.launch(commands, kernel, {.block = {thread_count}}, Arguments(threads.address, 0U, handle));
    });
    Bytes result(threads.mapped, threads.mapped + threads.size);
    if (tried.type == VK_DESCRIPTOR_TYPE_STORAGE_IMAGE) {
        const Bytes texels = rig.read(image);
        result.insert(result.end(), texels.begin(), texels.end());
    }
    return result;
}

void run_cases(const std::string& wanted, const std::filesystem::path& folder) {
    Rig rig;
    VkCuModuleNVX module = rig.module(bytes_of(module_text()));
    std::map<const Access*, VkCuFunctionNVX> kernels;
    for (const Access& access : accesses()) {
        kernels[&access] = rig.function(module, access.name);
    }
    const Buffer threads = rig.host_buffer(std::uint64_t{thread_count} * 32);
    for (const ViewCase& tried : view_cases()) {
        if (tried.name.find(wanted) == std::string::npos) {
            continue;
        }
        const Bytes result = run_case(rig, tried, kernels.at(tried.access), threads);
        std::puts(text("{} {:016x}", tried.name, checksum_of(result, 0)).c_str());
        std::fflush(stdout);
        if (!folder.empty()) {
            write_file(folder / tried.name, result);
        }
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
