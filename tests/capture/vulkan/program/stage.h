// The scenarios of the program that launches kernels through Vulkan, and the vocabulary in which they are written.
#pragma once

#include <map>

#include "tests/support/vulkan/rig.h"

namespace d4r::test::vulkan {

constexpr std::uint32_t word_count = 64;
constexpr LaunchShape every_word{{}, {word_count}};
constexpr LaunchShape every_texel{{}, {8, 8}};

// Bytes that differ from call to call, with only the bits of `mask`.
Bytes noise(std::size_t size, std::uint8_t mask = 0xff);
// Prints the checksum of bytes that some launch had before or after it, so that the test can look for them.
void announce(ByteView state);

class Stage : public Rig {
public:
    Stage() : Rig({.several_queues = true}) {}

    VkCuModuleNVX load(const std::string& file, const void* chain = nullptr);
    VkCuFunctionNVX kernel(const std::string& name);

    // These announce what they are filled with. A buffer is the host's to read, and has no other usage.
    Buffer filled_buffer(std::size_t size = 4 * word_count);
    Image filled_image(const VkImageCreateInfo& info, std::uint8_t mask = 0xff);
    // Waits for the device first.
    void announce_result(const Buffer& buffer) const;

    // A launch of `mix`, and a barrier.
    void mix(VkCommandBuffer commands, const Buffer& values, std::uint32_t step, std::uint32_t stride = 1);
    // A finished command buffer with just that.
    VkCommandBuffer mixing(const Buffer& values, std::uint32_t step, std::uint32_t queue = 0);
    void run_kernel(const std::string& name, const LaunchShape& shape, const Arguments& arguments);
    // Runs `sample`, and announces its result.
    void sample(std::uint64_t texture, float size = 1, float level = 0);

private:
    std::mutex kernels_mutex_;
    VkCuModuleNVX module_ = load("kernels.ptx");
    std::map<std::string, VkCuFunctionNVX> kernels_;
};

using Scenarios = std::map<std::string, void (*)(Stage&)>;

Scenarios buffer_scenarios();
Scenarios frame_scenarios();
Scenarios image_scenarios();
Scenarios queue_scenarios();

}  // namespace d4r::test::vulkan
