// A program that launches kernels through Vulkan, in the scenarios that its arguments name.
#include "tests/capture/vulkan/program/stage.h"

#include <cstdio>
#include <random>

#include "formats/chunks.h"
#include "formats/files.h"
#include "formats/vulkan/images.h"
#include "tests/support/paths.h"

namespace d4r::test::vulkan {

Bytes noise(std::size_t size, std::uint8_t mask) {
    static std::minstd_rand generator;
    Bytes bytes(size);
    for (std::byte& byte : bytes) {
        byte = static_cast<std::byte>(generator() >> 8 & mask);
    }
    return bytes;
}

void announce(ByteView state) {
    std::puts(text("state {:016x} of {} bytes", checksum_of(state, 0), state.size()).c_str());
}

VkCuModuleNVX Stage::load(const std::string& file, const void* chain) {
    return module(read_file(source_path("tests/capture/vulkan/program") / file), chain);
}

VkCuFunctionNVX Stage::kernel(const std::string& name) {
    const std::lock_guard lock(kernels_mutex_);
    VkCuFunctionNVX& known = kernels_[name];
    return known = known != nullptr ? known : function(module_, name);
}

Buffer Stage::filled_buffer(std::size_t size) {
    const Buffer made = host_buffer(size, 0);
    const Bytes bytes = noise(size);
    std::memcpy(made.mapped, bytes.data(), size);
    announce(bytes);
    return made;
}

Image Stage::filled_image(const VkImageCreateInfo& info, std::uint8_t mask) {
    const Image made = image(info);
    const Bytes bytes = noise(d4r::vulkan::shape_of(info).byte_size(), mask);
    write(made, bytes);
    announce(bytes);
    return made;
}

void Stage::announce_result(const Buffer& buffer) const {
    wait_idle();
    announce({buffer.mapped, buffer.size});
}

void Stage::mix(VkCommandBuffer commands, const Buffer& values, std::uint32_t step, std::uint32_t stride) {
    launch(commands, kernel("mix"), every_word, Arguments(step, values.address, stride));
    barrier(commands);
}

VkCommandBuffer Stage::mixing(const Buffer& values, std::uint32_t step, std::uint32_t queue) {
    VkCommandBuffer commands = begin(queue);
    mix(commands, values, step);
    end(commands);
    return commands;
}

void Stage::run_kernel(const std::string& name, const LaunchShape& shape, const Arguments& arguments) {
    run([&](VkCommandBuffer commands) { launch(commands, kernel(name), shape, arguments); });
}

void Stage::sample(std::uint64_t texture, float size, float level) {
    const Buffer output = filled_buffer(16 * word_count);
    run_kernel("sample", every_texel, Arguments(output.address, texture, size, level));
    announce_result(output);
}

}  // namespace d4r::test::vulkan

int main(int argument_count, char** arguments) {
    using namespace d4r::test::vulkan;
    Scenarios scenarios;
    for (const auto group : {buffer_scenarios, frame_scenarios, image_scenarios, queue_scenarios}) {
        scenarios.merge(group());
    }
    try {
        Stage stage;
        for (const char* name : std::span(arguments, argument_count).subspan(1)) {
            scenarios.at(name)(stage);
        }
    } catch (const std::exception& error) {
        std::fprintf(stderr, "%s\n", error.what());
        return 2;
    }
    return 0;
}
