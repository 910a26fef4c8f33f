// Shaders against devices that have only a part of a feature, as Radeons do.
#include "replay/vulkan/requirements.h"

#include "replay/vulkan/device.h"
#include "replay/vulkan/loader_backend.h"
#include "tests/replay/vulkan/rig.h"

namespace d4r::replay::vulkan {
namespace {

// Lavapipe, with RDNA 2's lack of float sums in buffers.
struct LoaderWithoutBufferSums {
    static inline PFN_vkGetPhysicalDeviceFeatures2 real_query = nullptr;

    static void query(VkPhysicalDevice device, VkPhysicalDeviceFeatures2* features) {
        real_query(device, features);
        auto* const atomics = static_cast<VkPhysicalDeviceShaderAtomicFloatFeaturesEXT*>(features->pNext);
        if (atomics != nullptr &&
            atomics->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_ATOMIC_FLOAT_FEATURES_EXT) {
            atomics->shaderBufferFloat32AtomicAdd = VK_FALSE;
        }
    }

    static PFN_vkVoidFunction find(VkInstance instance, const char* name) {
        const PFN_vkVoidFunction found = open_loader()(instance, name);
        if (std::string_view(name) != "vkGetPhysicalDeviceFeatures2") {
            return found;
        }
        real_query = reinterpret_cast<PFN_vkGetPhysicalDeviceFeatures2>(found);
        return reinterpret_cast<PFN_vkVoidFunction>(query);
    }
};

TEST(VulkanRequirements, AtomicsAreCheckedByWhereTheyLie) {
    Rig rig(make_backend(lavapipe_options(), LoaderWithoutBufferSums::find));
    const ResourceId data = rig.buffer(Bytes(4));
    const auto with_body = [&](const std::string& body) {
        return rig.dispatch(text(R"(#extension GL_EXT_shader_atomic_float : require
            layout(binding = 0) buffer Data {{ float total; }};
            shared float sum;
            void main() {{ {} }})",
                                 body),
                            {buffer_at(0, data)});
    };
    rig.run({with_body("sum = 1; atomicAdd(sum, 2); total = sum;")});
    EXPECT_THAT(rig.contents<float>(data), ElementsAre(3));
    EXPECT_THAT(rig.refusal_of(with_body("atomicAdd(total, 2);")), HasSubstr("needs shaderBufferFloat32AtomicAdd"));
}

TEST(VulkanRequirements, FloatControlsThatTheDeviceTiesMustAgree) {
    const Device device(open_loader(), lavapipe_options().device);
    VkPhysicalDeviceVulkan12Properties& has = const_cast<Features&>(device.features()).properties12;
    has.shaderDenormPreserveFloat16 = has.shaderDenormFlushToZeroFloat32 = has.shaderDenormFlushToZeroFloat64 = VK_TRUE;
    has.denormBehaviorIndependence = VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_32_BIT_ONLY;
    const auto refusal_to_flush = [&](std::uint32_t width) {
        const Shader shader{
            .float_controls = {{spv::ExecutionModeDenormPreserve, 16}, {spv::ExecutionModeDenormFlushToZero, width}}};
        return message_of<Refusal>([&] { check_requirements(shader, 0, device.features()); });
    };
    EXPECT_EQ(refusal_to_flush(32), "nothing was thrown");
    EXPECT_THAT(refusal_to_flush(64), HasSubstr("different denormal modes for 16 and 64 bits"));
}

VULKAN_TEST(RefusesOffsetsAndProjectionsOfTexelCoordinates) {
    const ResourceId image = rig.array({{ChannelFormat::float32, 1}, 4, 4});
    const std::vector<Binding> bindings = {rig.texture_at(0, image), buffer_at(1, rig.buffer(Bytes(16)))};
    for (const char* sample : {"textureGatherOffset(image, vec2(1), ivec2(1))", "textureProjLod(image, vec3(1), 0)"}) {
        const std::string source = text(R"(layout(binding = 0) uniform sampler2D image;
            layout(binding = 1) buffer Data {{ vec4 found; }};
            void main() {{ found = {}; }})",
                                        sample);
        EXPECT_THAT(rig.refusal_of(rig.dispatch(source, bindings)), HasSubstr("with an offset or a projection"));
    }
}

}  // namespace
}  // namespace d4r::replay::vulkan
