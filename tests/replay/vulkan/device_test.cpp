// The choice of a device, what it has and lacks, and how it fails.
#include "replay/vulkan/device.h"

#include "formats/files.h"
#include "formats/numbers.h"
#include "replay/vulkan/backend.h"
#include "replay/vulkan/loader_backend.h"
#include "replay/vulkan/pipeline.h"
#include "tests/replay/vulkan/rig.h"

namespace d4r::replay::vulkan {
namespace {

const std::string storing_shader = "layout(binding = 0) buffer Data { uint data[]; }; void main() { data[0] = 1; }";

Bytes stored_shader(const std::string& name) {
    return read_file(test::source_path("tests/replay/vulkan/shaders/" + name + ".spv"));
}

// The device that a rig runs on, opened again to see what it offers.
Device device_of(const Rig& rig) {
    return {open_loader(), rig.backend->capabilities().device};
}

// A distribution's layers can be older than its driver, and then reject the SPIR-V of recent extensions.
void drop_validation_layers(Rig& rig) {
    unsetenv("VK_INSTANCE_LAYERS");
    rig.backend = make_vulkan_backend({.device = rig.backend->capabilities().device});
}

TEST(VulkanDevices, AreChosenByIndexNameOrKind) {
    const DeviceCandidate devices[] = {
        {"llvmpipe", VK_PHYSICAL_DEVICE_TYPE_CPU, VK_API_VERSION_1_3},
        {"Old Radeon", VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU, VK_API_VERSION_1_2},
        {"Radeon 780M", VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU, VK_API_VERSION_1_3},
        {"Radeon RX 7800", VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU, VK_API_VERSION_1_3},
    };
    EXPECT_EQ(choose_device(devices, ""), 3U);
    EXPECT_EQ(choose_device(devices, "0"), 0U);
    EXPECT_EQ(choose_device(devices, "780m"), 2U);
    EXPECT_EQ(choose_device(devices, "7800"), 3U);
    EXPECT_THAT(message_of<Error>([&] { choose_device(devices, "4"); }),
                HasSubstr("one of these: 0: llvmpipe (Vulkan 1.3), 1: Old Radeon (Vulkan 1.2), 2: "));
    EXPECT_THAT(message_of<Error>([&] { choose_device(devices, "old"); }), HasSubstr("Old Radeon lacks Vulkan 1.3"));
    EXPECT_THAT(message_of<Error>([&] { choose_device({}, ""); }), HasSubstr("mesa-vulkan-drivers"));
}

VULKAN_TEST(RequiresFullSubgroupsOfOneSize) {
    const VkPhysicalDeviceVulkan13Properties has = device_of(rig).features().properties13;
    const ResourceId data = rig.buffer(Bytes(8));
    Dispatch count = rig.dispatch(R"(
        layout(local_size_x_id = 0, local_size_y_id = 1) in;
        layout(binding = 0) buffer Data { uint size; uint lanes; };
        void main() { size = gl_SubgroupSize; atomicMin(lanes, subgroupAdd(1)); })",
                                  {buffer_at(0, data)});
    for (std::uint32_t size = has.minSubgroupSize; size <= has.maxSubgroupSize; size *= 2) {
        for (const double rows : {1, 32}) {
            count.native->subgroup_size = size;
            count.native->specializations = {{0, 128 / rows}, {1, rows}};
            rig.overwrite(data, bytes_from(Words{0, 999}));
            if (128 / rows < size && rig.backend->capabilities().device.starts_with("llvmpipe")) {
                EXPECT_THAT(rig.refusal_of(count), HasSubstr("from rows of 4"));
            } else {
                rig.run({count});
                EXPECT_THAT(rig.contents(data), ElementsAre(size, size));
            }
        }
    }
    count.native->specializations = {{0, 3}, {1, 1}};
    EXPECT_THAT(rig.refusal_of(count), HasSubstr("workgroup of 3 invocations does not fill subgroups"));
    count.native->subgroup_size = 2 * has.maxSubgroupSize;
    EXPECT_THAT(rig.refusal_of(count), HasSubstr(text("needs subgroups of {}, and ", 2 * has.maxSubgroupSize)));
}

VULKAN_TEST(ChecksAndReportsSharedMemory) {
    const VkPhysicalDeviceLimits limits = device_of(rig).features().limits();
    const ResourceId data = rig.buffer(bytes_from(Words{5}));
    Dispatch sharing = rig.dispatch(R"(
        layout(local_size_x = 32) in;
        layout(constant_id = 0) const uint vectors = 1;
        layout(binding = 0) buffer Data { uint data; };
        shared uvec4 table[gl_WorkGroupSize.x * vectors / 32];
        void main() {
            table[gl_LocalInvocationIndex] = uvec4(gl_LocalInvocationIndex);
            barrier();
            uvec4 found = table[data];
            barrier();
            data = found.x + found.y + found.z + found.w;
        })",
                                    {buffer_at(0, data)});
    const std::uint32_t most = limits.maxComputeSharedMemorySize;
    sharing.native->specializations = {{0, most / 16.0}};
    rig.run({sharing});
    EXPECT_THAT(rig.contents(data), ElementsAre(20));
    const KernelFigures figures = rig.backend->figures({}).at(0);
    EXPECT_EQ(figures.shared_bytes, most);
    if (device_of(rig).features().has_extension(VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME)) {
        EXPECT_THAT(figures.registers, testing::Optional(testing::AllOf(testing::Gt(0U), testing::Lt(256U))));
        EXPECT_EQ(figures.spill_bytes, 0U);
    }

    sharing.shape.grid.y = limits.maxComputeWorkGroupCount[1] + 1;
    EXPECT_THAT(rig.refusal_of(sharing), HasSubstr("give the entry a grid of its own"));
    sharing.native->specializations = {{0, most / 16.0 + 1}};
    EXPECT_THAT(rig.refusal_of(sharing), HasSubstr(text("needs {} bytes of shared memory", most + 16)));
}

VULKAN_TEST(HasNarrowAndWideTypesAndTheMemoryModel) {
    const ResourceId data = rig.buffer(bytes_from(Words{0x3e00'0007, 0, 0xffffffff, 0, 0, 0x3ff80000}));
    rig.run({rig.dispatch(R"(
        #pragma use_vulkan_memory_model
        #extension GL_KHR_memory_scope_semantics : require
        #extension GL_EXT_shader_atomic_int64 : require
        layout(binding = 0, scalar) buffer Data { int8_t tiny; float16_t half_float; int16_t small; uint64_t wide; double real; };
        void main() {
            small = int16_t(tiny) * int16_t(-1);
            half_float *= half_float;
            atomicAdd(wide, 1ul, gl_ScopeDevice, gl_StorageSemanticsBuffer, gl_SemanticsAcquireRelease);
            real *= 2;
        })",
                          {buffer_at(0, data)})});
    EXPECT_THAT(rig.contents(data), ElementsAre(0x4080'0007, 0xfff9, 0, 1, 0, 0x40080000));
}

VULKAN_TEST(MultipliesCooperativeMatricesOrNamesTheLack) {
    drop_validation_layers(rig);
    const Device device = device_of(rig);
    const std::uint32_t lanes = device.features().properties11.subgroupSize;
    const std::uint32_t size = lanes < 32 ? 8 : 16;
    std::vector<std::uint16_t> factors(2 * size * size);
    for (std::uint32_t index = 0; index < factors.size(); ++index) {
        factors[index] = encode_f16(index * 7 % 11 - 5.0);
    }
    std::vector<std::uint16_t> expected(size * size, encode_f16(1));
    const ResourceId sums = rig.buffer(bytes_from(expected));
    Dispatch product =
        rig.dispatch_of(stored_shader("matrix"), {buffer_at(0, rig.buffer(bytes_from(factors))), buffer_at(1, sums)});
    product.native->subgroup_size = lanes;
    product.native->specializations = {{0, 1.0 * lanes}, {1, 1.0 * size}};
    if (!device.features().has_extension("VK_KHR_cooperative_matrix")) {
        EXPECT_THAT(rig.refusal_of(product), HasSubstr("the shader needs VK_KHR_cooperative_matrix"));
        return;
    }
    rig.run({product});
    for (std::uint32_t index = 0; index < expected.size(); ++index) {
        double sum = 1;
        for (std::uint32_t step = 0; step < size; ++step) {
            sum += decode_f16(factors[index / size * size + step]) *
                   decode_f16(factors[(size + step) * size + index % size]);
        }
        expected[index] = encode_f16(sum);
    }
    EXPECT_EQ(rig.contents<std::uint16_t>(sums), expected);
    product.native->specializations[1].value = 5;
    EXPECT_THAT(rig.refusal_of(product),
                HasSubstr("needs the cooperative matrix product 5x5x5 float16 into float16, and"));
}

VULKAN_TEST(UsesFloat8AndMaximalReconvergenceOrNamesTheLack) {
    drop_validation_layers(rig);
    const Device device = device_of(rig);
    const auto check = [&](const char* shader, const char* extension, const Words& expected) {
        const ResourceId data = rig.buffer(bytes_from(Words{0x3c, 0}));
        const Dispatch dispatch = rig.dispatch_of(stored_shader(shader), {buffer_at(0, data)});
        if (device.features().has_extension(extension)) {
            rig.run({dispatch});
            EXPECT_EQ(rig.contents(data), expected);
        } else {
            EXPECT_THAT(rig.refusal_of(dispatch), HasSubstr(text("the shader needs {}", extension)));
        }
    };
    check("float8", "VK_EXT_shader_float8", {0x3c, std::bit_cast<std::uint32_t>(1.5F)});
    check("reconvergence", "VK_KHR_shader_maximal_reconvergence", {1, 3});
}

// A table that no register file holds, and 4096 shared bytes.
Dispatch spilling_dispatch(Rig& rig) {
    Dispatch spilling = rig.dispatch(R"(
        layout(local_size_x = 64) in;
        layout(binding = 0) buffer Arguments { uint count; uint found; };
        shared uint passed[1024];
        void main() {
            uint table[1024];
            for (uint index = 0; index < count; ++index) {
                table[index] = index * gl_LocalInvocationIndex;
            }
            passed[gl_LocalInvocationIndex] = table[found];
            barrier();
            found = passed[count];
        })",
                                     {{0, BindingKind::arguments}});
    spilling.arguments = Bytes(8);
    return spilling;
}

KernelFigures figures_of(Rig& rig, const Dispatch& dispatch) {
    const Plan plan = rig.plan({dispatch});
    rig.backend->prepare(plan);
    return rig.backend->figures(plan).at(0);
}

VULKAN_TEST(ReportsSpillsIfTheDriverDoes) {
    const KernelFigures figures = figures_of(rig, spilling_dispatch(rig));
    EXPECT_EQ(figures.shared_bytes, 4096U);
    if (device_of(rig).features().has_extension(VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME)) {
        EXPECT_THAT(figures.spill_bytes, testing::Optional(testing::AllOf(testing::Ge(4096U), testing::Lt(8192U))));
    } else {
        EXPECT_EQ(figures.spill_bytes, std::nullopt);
    }
}

TEST(VulkanFigures, AreReadFromEachDriversNames) {
    const Statistic radv[] = {{"SGPRs", 106},     {"VGPRs", 256},         {"Spilled VGPRs", 9},
                              {"LDS size", 4096}, {"Scratch size", 2048}, {"Subgroups per SIMD", 5}};
    EXPECT_EQ(figures_from(radv, 32), (KernelFigures{256, 106, 4096, 64, 5}));
    const Statistic nvidia[] = {{"Register Count", 40}, {"Binary Size", 999}, {"Local Memory Size", 0x10'0000'0018}};
    EXPECT_EQ(figures_from(nvidia, 32), (KernelFigures{.registers = 40, .spill_bytes = 24}));
}

TEST(VulkanShaders, AreRefusedWhenDamaged) {
    const auto rig = Rig::on_lavapipe();
    Bytes spirv = rig->compile(storing_shader);
    spirv.resize(spirv.size() - 4);
    EXPECT_THAT(message_of<Refusal>([&] { rig->dispatch_of(spirv, {}); }), HasSubstr("not valid SPIR-V"));

    // What SPIRV-Tools is too old to check must at least be read safely, whatever any one word of it holds.
    const Bytes matrix = stored_shader("matrix");
    std::size_t refused = 0;
    for (std::size_t offset = 0; offset < matrix.size(); offset += 4) {
        for (const std::uint32_t word : {0U, 0xffffffffU, read_at<std::uint32_t>(matrix, offset) + 1}) {
            Bytes damaged = matrix;
            write_at(damaged, offset, word);
            try {
                describe_shader(SpirvModule(damaged), "main", {});
            } catch (const Refusal&) {
                ++refused;
            }
        }
    }
    EXPECT_GT(refused, 100U);
}

TEST(VulkanPipelineCache, IsKeptInAFileThatMayBeDamaged) {
    const test::ScratchFolder folder;
    BackendOptions options = lavapipe_options();
    options.cache_folder = folder / "cache";
    for (int start = 0; start < 2; ++start) {
        Rig rig(make_vulkan_backend(options));
        const ResourceId data = rig.buffer(Bytes(4));
        rig.run({rig.dispatch(storing_shader, {buffer_at(0, data)})});
        EXPECT_THAT(rig.contents(data), ElementsAre(1));
        const std::filesystem::path file = std::filesystem::directory_iterator(options.cache_folder)->path();
        Bytes kept = read_file(file);
        EXPECT_EQ(read_at<std::uint64_t>(kept, 0), checksum_of(ByteView(kept).subspan(8), 0));
        kept.back() ^= std::byte{1};
        write_file(file, kept);
    }
}

// A loader that passes everything on, until a test has it lie about the next wait or spoil the next dispatch.
struct FaultyLoader {
    static inline VkResult next_wait = VK_SUCCESS;
    static inline bool spoils_dispatch = false;
    static inline PFN_vkWaitForFences real_wait = nullptr;
    static inline PFN_vkCmdDispatch real_dispatch = nullptr;

    static VkResult wait(VkDevice device, std::uint32_t count, const VkFence* fences, VkBool32 all,
                         std::uint64_t limit) {
        EXPECT_TRUE(next_wait != VK_TIMEOUT || limit == 2'500'000'000);
        real_wait(device, count, fences, all, UINT64_MAX);
        return std::exchange(next_wait, VK_SUCCESS);
    }

    static void dispatch(VkCommandBuffer commands, std::uint32_t x, std::uint32_t y, std::uint32_t z) {
        real_dispatch(commands, x, std::exchange(spoils_dispatch, false) ? UINT32_MAX : y, z);
    }

    static PFN_vkVoidFunction find(VkInstance instance, const char* name) {
        const PFN_vkVoidFunction found = open_loader()(instance, name);
        if (std::string_view(name) == "vkWaitForFences") {
            real_wait = reinterpret_cast<PFN_vkWaitForFences>(found);
            return reinterpret_cast<PFN_vkVoidFunction>(wait);
        }
        if (std::string_view(name) == "vkCmdDispatch") {
            real_dispatch = reinterpret_cast<PFN_vkCmdDispatch>(found);
            return reinterpret_cast<PFN_vkVoidFunction>(dispatch);
        }
        return found;
    }
};

std::string fault_after(const std::function<void()>& sabotage) {
    BackendOptions options = lavapipe_options();
    options.timeout = std::chrono::milliseconds(2500);
    Rig rig(make_backend(options, FaultyLoader::find));
    const Dispatch store = rig.dispatch(storing_shader, {buffer_at(0, rig.buffer(Bytes(4)))});
    sabotage();
    try {
        rig.run({store});
    } catch (const LaunchFault& fault) {
        EXPECT_TRUE(fault.poisons_process());
        return fault.what();
    }
    return "no fault";
}

TEST(VulkanFaults, AreNamed) {
    EXPECT_THAT(fault_after([] { FaultyLoader::next_wait = VK_ERROR_DEVICE_LOST; }),
                HasSubstr("the Vulkan device was lost (vkWaitForFences answered VK_ERROR_DEVICE_LOST)"));
    EXPECT_THAT(fault_after([] { FaultyLoader::next_wait = VK_TIMEOUT; }), HasSubstr("did not finish within 2.5 s"));
}

// This also proves that the layers are watching the other tests.
TEST(VulkanFaults, IncludeWhatTheValidationLayersReport) {
    EXPECT_THAT(fault_after([] { FaultyLoader::spoils_dispatch = true; }),
                testing::AllOf(HasSubstr("the Vulkan validation layers reported"), HasSubstr("groupCountY")));
}

}  // namespace
}  // namespace d4r::replay::vulkan
