// Command buffers, submissions, queues and threads.
#include <array>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "tests/capture/vulkan/program/stage.h"

namespace d4r::test::vulkan {
namespace {

// One at a time, several pending at once, and twice in one batch.
void resubmissions(Stage& stage) {
    const Buffer values = stage.filled_buffer();
    VkCommandBuffer commands = stage.mixing(values, 1);
    stage.submit({commands});
    stage.announce_result(values);
    for (int round = 0; round < 5; ++round) {
        stage.submit({commands});
    }
    stage.submit({commands, commands});
    stage.announce_result(values);
}

void secondaries(Stage& stage) {
    const Buffer values = stage.filled_buffer();
    std::array<VkCommandBuffer, 3> inner{};
    for (std::uint32_t index = 0; index < 2; ++index) {
        inner[index] = stage.begin(0, VK_COMMAND_BUFFER_LEVEL_SECONDARY);
        stage.mix(inner[index], values, 10 + index);
        stage.end(inner[index]);
    }
    inner[2] = inner[0];
    for (std::uint32_t primary = 0; primary < 2; ++primary) {
        stage.run([&](VkCommandBuffer commands) {
            stage.mix(commands, values, primary);
            D4R_VK(stage, vkCmdExecuteCommands)(commands, inner.size(), inner.data());
        });
    }
    stage.announce_result(values);
}

// Two batches in one call. Then a command buffer is recorded anew, with other launches and with none.
void submit2(Stage& stage) {
    const Buffer values = stage.filled_buffer();
    std::array<VkCommandBufferSubmitInfo, 2> commands{};
    std::array<VkSubmitInfo2, 2> batches{};
    for (std::uint32_t index = 0; index < 2; ++index) {
        commands[index] = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_SUBMIT_INFO, nullptr, stage.mixing(values, index)};
        batches[index] = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO_2,
                          .commandBufferInfoCount = 1,
                          .pCommandBufferInfos = &commands[index]};
    }
    D4R_VK_CHECK(stage, vkQueueSubmit2, stage.queues[0].handle, 2, batches.data(), nullptr);
    for (const bool has_launch : {true, false}) {
        stage.announce_result(values);
        const VkCommandBufferBeginInfo again{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
        D4R_VK_CHECK(stage, vkBeginCommandBuffer, commands[0].commandBuffer, &again);
        if (has_launch) {
            stage.mix(commands[0].commandBuffer, values, 2);
        }
        stage.end(commands[0].commandBuffer);
        D4R_VK_CHECK(stage, vkQueueSubmit2, stage.queues[0].handle, 1, batches.data(), nullptr);
    }
    stage.wait_idle();
}

// One buffer goes round three queues. The first two share a command buffer.
void several_queues(Stage& stage) {
    const Buffer values = stage.filled_buffer();
    VkCommandBuffer shared = stage.mixing(values, 1);
    const std::array commands{shared, shared, stage.mixing(values, 2, 2)};
    VkSemaphore turn = stage.timeline();
    for (std::uint32_t step = 0; step < 6; ++step) {
        stage.submit({commands[step % 3]}, step % 3, {{turn, step}}, {{turn, step + 1}});
    }
    stage.announce_result(values);
}

// Each thread has a queue, and its own part of one buffer.
void threads(Stage& stage) {
    const Buffer values = stage.filled_buffer(3 * 4 * word_count);
    {
        std::vector<std::jthread> running;
        for (std::uint32_t queue = 0; queue < 3; ++queue) {
            running.emplace_back([&, queue] {
                const Buffer part{.address = values.address + queue * 4 * word_count};
                for (std::uint32_t round = 0; round < 3; ++round) {
                    stage.submit({stage.mixing(part, round, queue)}, queue);
                }
            });
        }
    }
    stage.wait_idle();
}

// The first launch waits for the second, which is on another queue and waits for the host, which changes the buffer.
void wait_before_signal(Stage& stage) {
    const Buffer values = stage.host_buffer(4 * word_count, 0);
    VkSemaphore turn = stage.timeline();
    stage.submit({stage.mixing(values, 1)}, 0, {{turn, 2}}, {{turn, 3}});
    stage.submit({stage.mixing(values, 2, 1)}, 1, {{turn, 1}}, {{turn, 2}});
    for (std::uint32_t round = 0; round < 4; ++round) {
        stage.submit({stage.mixing(values, 3 + round)});
    }
    const Bytes bytes = noise(values.size);
    std::memcpy(values.mapped, bytes.data(), bytes.size());
    announce(bytes);
    stage.signal({turn, 1});
    stage.announce_result(values);
}

// Afterwards both queues are used in the ordinary way.
void pending_on_two_queues(Stage& stage) {
    const Buffer values = stage.host_buffer(4 * word_count, 0);
    std::memset(values.mapped, 1, values.size);
    VkCommandBuffer commands = stage.mixing(values, 1);
    VkSemaphore turn = stage.timeline();
    stage.submit({commands}, 0, {{turn, 1}}, {{turn, 2}});
    stage.submit({commands}, 1, {{turn, 2}});
    stage.signal({turn, 1});
    for (std::uint32_t queue = 0; queue < 2; ++queue) {
        stage.announce_result(values);
        stage.submit({commands}, queue);
    }
    stage.announce_result(values);
}

void exit_without_cleaning_up(Stage& stage) {
    const Buffer values = stage.filled_buffer();
    stage.submit({stage.mixing(values, 1)});
    stage.announce_result(values);
    std::fflush(stdout);
    std::_Exit(0);
}

void exit_while_held(Stage& stage) {
    const Buffer values = stage.filled_buffer();
    stage.submit({stage.mixing(values, 1)});
    stage.submit({stage.mixing(values, 2)}, 0, {{stage.timeline(), 1}});
    std::quick_exit(0);
}

// The pass has no attachments.
void inside_render_pass(Stage& stage) {
    stage.run([&](VkCommandBuffer commands) {
        const VkRenderingInfo pass{
            .sType = VK_STRUCTURE_TYPE_RENDERING_INFO, .renderArea = {{}, {8, 8}}, .layerCount = 1};
        D4R_VK(stage, vkCmdBeginRendering)(commands, &pass);
        stage.launch(commands, stage.kernel("idle"), every_word, Arguments());
        D4R_VK(stage, vkCmdEndRendering)(commands);
        stage.launch(commands, stage.kernel("idle"), every_word, Arguments());
    });
}

}  // namespace

Scenarios queue_scenarios() {
    return {{"resubmissions", resubmissions},
            {"secondaries", secondaries},
            {"submit2", submit2},
            {"several_queues", several_queues},
            {"threads", threads},
            {"wait_before_signal", wait_before_signal},
            {"pending_on_two_queues", pending_on_two_queues},
            {"exit_without_cleaning_up", exit_without_cleaning_up},
            {"exit_while_held", exit_while_held},
            {"inside_render_pass", inside_render_pass}};
}

}  // namespace d4r::test::vulkan
