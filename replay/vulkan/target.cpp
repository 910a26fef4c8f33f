// Reads a device's features, and tries out its cooperative matrices.
#include "replay/vulkan/target.h"

#include <algorithm>

#include "ptx/parser.h"
#include "replay/vulkan/memory.h"

namespace d4r::replay::vulkan {
namespace {

// Factors of 0 to 3 that differ by lane and by register, so that no sum is rounded and each tells of the layout.
constexpr std::string_view layout_test = R"(.version 8.0
.target sm_89
.address_size 64
.global .align 16 .b8 words[1536];
.entry test() {
    .reg .b32 %r<16>;
    .reg .b64 %own;
    mov.u32 %r0, %laneid;
    mov.u64 %own, words;
    mad.wide.u32 %own, %r0, 48, %own;
    ld.global.v4.b32 {%r0, %r1, %r2, %r3}, [%own];
    ld.global.v4.b32 {%r4, %r5, %r6, %r7}, [%own + 16];
    ld.global.v4.b32 {%r8, %r9, %r10, %r11}, [%own + 32];
    mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {%r6, %r7}, {%r0, %r1, %r2, %r3}, {%r4, %r5}, {%r6, %r7};
    mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%r8, %r9, %r10, %r11}, {%r0, %r1, %r2, %r3}, {%r4, %r5},
        {%r8, %r9, %r10, %r11};
    st.global.v2.b32 [%own + 24], {%r6, %r7};
    st.global.v4.b32 [%own + 32], {%r8, %r9, %r10, %r11};
})";

Bytes layout_test_results(Device& device, const PipelineCache& cache, const translate::Target& target) {
    constexpr std::size_t words_in_lane = 12;
    const translate::Request request{.kernel = "test", .block = {32}, .relaxed = {.matrices = true}, .target = target};
    const SpirvModule spirv(translate::compile(translate::translate(ptx::parse_module(layout_test), request)));
    const Pipeline pipeline(device, cache, spirv, {.subgroup_size = 32, .is_translated = true});
    const Buffer words(device, 32 * words_in_lane * 4, Locality::host);
    constexpr std::uint32_t halves[] = {0, 0x3c00, 0x4000, 0x4200};
    for (std::uint32_t index = 0; index < 32 * words_in_lane; ++index) {
        const std::uint64_t chance = checksum_of({}, index);
        const std::uint32_t pair = halves[chance & 3] | halves[chance >> 2 & 3] << 16;
        write_at(words.bytes(), 4 * index,
                 index % words_in_lane < 8 ? pair : std::bit_cast<std::uint32_t>(static_cast<float>(index)));
    }
    const DeviceAddress address = words.address();
    VkCommandBuffer commands = device.next_step();
    pipeline.record_binding(commands, VK_NULL_HANDLE, std::as_bytes(std::span(&address, 1)));
    device.api().vkCmdDispatch(commands, 1, 1, 1);
    device.finish();
    return copy_of(words.bytes());
}

// Vulkan does not say which lane holds which element, so each way is held to the exact model.
translate::Matrices usable_matrices(Device& device, const PipelineCache& cache, translate::Target target) {
    const auto has_shape = [&](std::uint32_t columns, std::uint32_t sum_type) {
        return std::ranges::any_of(device.features().matrix_shapes, [&](const MatrixShape& shape) {
            return shape.m == 16 && shape.n == columns && shape.k == 16 &&
                   shape.types == std::array<std::uint32_t, 4>{0, 0, sum_type, sum_type};
        });
    };
    const translate::Target exact = target;
    for (const auto& [way, columns] :
         {std::pair{translate::Matrices::as_fragments, 8}, std::pair{translate::Matrices::staged, 16}}) {
        target.matrices = way;
        if (has_shape(columns, 0) && has_shape(columns, 1) &&
            layout_test_results(device, cache, target) == layout_test_results(device, cache, exact)) {
            return way;
        }
    }
    return translate::Matrices::none;
}

}  // namespace

translate::Target target_of(Device& device, const PipelineCache& cache, bool wants_matrices) {
    const bool is_software = device.features().is_software();
    if (const char* const features = std::getenv("D4R_VULKAN_FEATURES")) {
        translate::Target target = translate::target_named(features);
        target.shared_bytes = device.features().limits().maxComputeSharedMemorySize;
        target.may_be_lavapipe = is_software;
        return target;
    }
    const Features& features = device.features();
    const auto has = [&](std::uint32_t capability) { return !features.lack_for_capability(capability); };
    const VkPhysicalDeviceVulkan13Properties& sizes = features.properties13;
    const bool can_choose = (sizes.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0;
    constexpr std::uint32_t float8_capability = 4212;
    // With very wide vectors lavapipe reports subgroups of 32, and computes them wrongly.
    translate::Target target{
        .has_warp_subgroups = !is_software && sizes.minSubgroupSize <= 32 && sizes.maxSubgroupSize >= 32 &&
                              (can_choose || sizes.minSubgroupSize == sizes.maxSubgroupSize) &&
                              has(spv::CapabilityGroupNonUniformBallot) && has(spv::CapabilityGroupNonUniformShuffle),
        .reconverges = features.has_extension("VK_KHR_shader_maximal_reconvergence"),
        .has_shared_views = has(spv::CapabilityWorkgroupMemoryExplicitLayout8BitAccessKHR) &&
                            has(spv::CapabilityWorkgroupMemoryExplicitLayout16BitAccessKHR),
        .has_float8 = has(float8_capability),
        .may_be_lavapipe = is_software,
        .shared_bytes = features.limits().maxComputeSharedMemorySize,
    };
    if (wants_matrices && target.has_warp_subgroups) {
        target.matrices = usable_matrices(device, cache, target);
    }
    return target;
}

}  // namespace d4r::replay::vulkan
