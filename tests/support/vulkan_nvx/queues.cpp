// Several queues over lavapipe's one. A submission is held back until its waits are sure to end, so that a queue that
// waits does not stop the others.
#include <algorithm>
#include <utility>

#include "tests/support/vulkan_nvx/device.h"

namespace d4r::test::nvx {
namespace {

Queue& queue_of(VkQueue handle) {
    return *reinterpret_cast<Queue*>(handle);
}

bool is_signalled_by_earlier_held(const Device& device, VkSemaphore semaphore, std::uint64_t number) {
    return std::ranges::any_of(device.queues, [&](const auto& entry) {
        return std::ranges::any_of(entry.second.held, [&](const Batch& other) {
            return other.number < number && std::ranges::count(other.signals, semaphore) != 0;
        });
    });
}

bool is_ready(Device& device, const Batch& batch) {
    const auto core = D4R_BELOW(device, vkGetSemaphoreCounterValue);
    const auto read_value = core != nullptr ? core : D4R_BELOW(device, vkGetSemaphoreCounterValueKHR);
    for (std::size_t index = 0; index < batch.waits.size(); ++index) {
        const auto timeline = device.timelines.find(batch.waits[index]);
        if (timeline == device.timelines.end()) {
            if (is_signalled_by_earlier_held(device, batch.waits[index], batch.number)) {
                return false;
            }
            continue;
        }
        std::uint64_t value = 0;
        read_value(device.handle, timeline->first, &value);
        if (std::max(value, timeline->second) < batch.wait_values[index]) {
            return false;
        }
    }
    return true;
}

void pass_on(Device& device, const Batch& batch) {
    const auto waits = static_cast<std::uint32_t>(batch.waits.size());
    const auto signals = static_cast<std::uint32_t>(batch.signals.size());
    const std::vector<VkPipelineStageFlags> stages(waits, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT);
    const VkTimelineSemaphoreSubmitInfo values{.sType = VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
                                               .waitSemaphoreValueCount = waits,
                                               .pWaitSemaphoreValues = batch.wait_values.data(),
                                               .signalSemaphoreValueCount = signals,
                                               .pSignalSemaphoreValues = batch.signal_values.data()};
    const VkSubmitInfo info{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                            .pNext = &values,
                            .waitSemaphoreCount = waits,
                            .pWaitSemaphores = batch.waits.data(),
                            .pWaitDstStageMask = stages.data(),
                            .commandBufferCount = static_cast<std::uint32_t>(batch.commands.size()),
                            .pCommandBuffers = batch.commands.data(),
                            .signalSemaphoreCount = signals,
                            .pSignalSemaphores = batch.signals.data()};
    if (D4R_BELOW(device, vkQueueSubmit)(device.real_queue, 1, &info, batch.fence) != VK_SUCCESS) {
        stop("lavapipe refused a submission");
    }
    for (std::uint32_t index = 0; index < signals; ++index) {
        if (const auto timeline = device.timelines.find(batch.signals[index]); timeline != device.timelines.end()) {
            timeline->second = std::max(timeline->second, batch.signal_values[index]);
        }
    }
}

void pass_on_all_ready(Device& device) {
    for (bool has_moved = true; std::exchange(has_moved, false);) {
        for (auto& [name, queue] : device.queues) {
            for (; !queue.held.empty() && is_ready(device, queue.held.front()); queue.held.pop_front()) {
                pass_on(device, queue.held.front());
                has_moved = true;
            }
        }
    }
}

VkResult enqueue(VkQueue queue, std::vector<Batch> batches, VkFence fence) {
    Device& device = device_of(queue);
    batches.resize(std::max<std::size_t>(batches.size(), 1));
    batches.back().fence = fence;
    const std::lock_guard lock(device.queue_mutex);
    for (Batch& batch : batches) {
        batch.number = ++device.batches_made;
        batch.wait_values.resize(batch.waits.size());
        batch.signal_values.resize(batch.signals.size());
        queue_of(queue).held.push_back(std::move(batch));
    }
    pass_on_all_ready(device);
    return VK_SUCCESS;
}

template <typename Item>
std::vector<Item> list_of(const Item* items, std::uint32_t count) {
    return items == nullptr ? std::vector<Item>() : std::vector<Item>(items, items + count);
}

VkResult submit(VkQueue queue, std::uint32_t count, const VkSubmitInfo* infos, VkFence fence) {
    std::vector<Batch> batches;
    for (const VkSubmitInfo& info : std::span(infos, count)) {
        Batch& batch = batches.emplace_back();
        batch.waits = list_of(info.pWaitSemaphores, info.waitSemaphoreCount);
        batch.commands = list_of(info.pCommandBuffers, info.commandBufferCount);
        batch.signals = list_of(info.pSignalSemaphores, info.signalSemaphoreCount);
        if (const auto* values = vulkan::find_in_chain<VkTimelineSemaphoreSubmitInfo>(
                info.pNext, VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO)) {
            batch.wait_values = list_of(values->pWaitSemaphoreValues, values->waitSemaphoreValueCount);
            batch.signal_values = list_of(values->pSignalSemaphoreValues, values->signalSemaphoreValueCount);
        }
    }
    return enqueue(queue, std::move(batches), fence);
}

VkResult submit2(VkQueue queue, std::uint32_t count, const VkSubmitInfo2* infos, VkFence fence) {
    std::vector<Batch> batches;
    for (const VkSubmitInfo2& info : std::span(infos, count)) {
        Batch& batch = batches.emplace_back();
        for (const auto& wait : std::span(info.pWaitSemaphoreInfos, info.waitSemaphoreInfoCount)) {
            batch.waits.push_back(wait.semaphore);
            batch.wait_values.push_back(wait.value);
        }
        for (const auto& commands : std::span(info.pCommandBufferInfos, info.commandBufferInfoCount)) {
            batch.commands.push_back(commands.commandBuffer);
        }
        for (const auto& signal : std::span(info.pSignalSemaphoreInfos, info.signalSemaphoreInfoCount)) {
            batch.signals.push_back(signal.semaphore);
            batch.signal_values.push_back(signal.value);
        }
    }
    return enqueue(queue, std::move(batches), fence);
}

VkResult wait_for_queue(VkQueue queue) {
    Device& device = device_of(queue);
    const VkFenceCreateInfo info{VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
    VkFence fence = nullptr;
    D4R_BELOW(device, vkCreateFence)(device.handle, &info, nullptr, &fence);
    enqueue(queue, {}, fence);
    const VkResult result = D4R_BELOW(device, vkWaitForFences)(device.handle, 1, &fence, VK_TRUE, UINT64_MAX);
    const std::lock_guard lock(device.queue_mutex);  // Whoever passed it on has returned from that call.
    D4R_BELOW(device, vkDestroyFence)(device.handle, fence, nullptr);
    return result;
}

VkResult wait_for_device(VkDevice handle) {
    VkResult result = VK_SUCCESS;
    for (auto& [name, queue] : device_of(handle).queues) {
        result = std::min(result, wait_for_queue(reinterpret_cast<VkQueue>(&queue)));
    }
    return result;
}

VkResult present(VkQueue queue, const VkPresentInfoKHR* info) {
    Device& device = device_of(queue);
    enqueue(queue, {Batch{.waits = list_of(info->pWaitSemaphores, info->waitSemaphoreCount)}}, nullptr);
    wait_for_queue(queue);
    VkPresentInfoKHR passed = *info;
    passed.waitSemaphoreCount = 0;
    const std::lock_guard lock(device.queue_mutex);
    return D4R_BELOW(device, vkQueuePresentKHR)(device.real_queue, &passed);
}

void get_queue(VkDevice handle, std::uint32_t family, std::uint32_t index, VkQueue* queue) {
    Device& device = device_of(handle);
    if (!device.queues.contains({family, index})) {
        stop(text("the device was not made with queue {} of family {}", index, family));
    }
    *queue = reinterpret_cast<VkQueue>(&device.queues.at({family, index}));
}

void get_queue2(VkDevice handle, const VkDeviceQueueInfo2* info, VkQueue* queue) {
    get_queue(handle, info->queueFamilyIndex, info->queueIndex, queue);
}

VkResult create_semaphore(VkDevice handle, const VkSemaphoreCreateInfo* info, const VkAllocationCallbacks* allocator,
                          VkSemaphore* made) {
    Device& device = device_of(handle);
    const VkResult result = D4R_BELOW(device, vkCreateSemaphore)(handle, info, allocator, made);
    const auto* type =
        vulkan::find_in_chain<VkSemaphoreTypeCreateInfo>(info->pNext, VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO);
    const std::lock_guard lock(device.queue_mutex);
    if (result == VK_SUCCESS && type != nullptr && type->semaphoreType == VK_SEMAPHORE_TYPE_TIMELINE) {
        device.timelines[*made] = 0;
    } else if (result == VK_SUCCESS) {
        device.timelines.erase(*made);
    }
    return result;
}

VkResult create_pool(VkDevice handle, const VkCommandPoolCreateInfo* info, const VkAllocationCallbacks* allocator,
                     VkCommandPool* made) {
    VkCommandPoolCreateInfo passed = *info;
    passed.queueFamilyIndex = 0;
    return D4R_BELOW(device_of(handle), vkCreateCommandPool)(handle, &passed, allocator, made);
}

void ignore_label(VkQueue /*queue*/, const VkDebugUtilsLabelEXT* /*label*/) {}
void ignore_end_of_label(VkQueue /*queue*/) {}

}  // namespace

void advance_queues(Device& device) {
    // A thread that holds the lock may be waiting for a kernel, which this thread has to run.
    if (const std::unique_lock lock(device.queue_mutex, std::try_to_lock); lock) {
        pass_on_all_ready(device);
    }
}

const Hooks& queue_hooks() {
    static const Hooks hooks{D4R_HOOK(vkGetDeviceQueue, get_queue),
                             D4R_HOOK(vkGetDeviceQueue2, get_queue2),
                             D4R_HOOK(vkQueueSubmit, submit),
                             D4R_HOOK(vkQueueSubmit2, submit2),
                             D4R_HOOK(vkQueueSubmit2KHR, submit2),
                             D4R_HOOK(vkQueueWaitIdle, wait_for_queue),
                             D4R_HOOK(vkDeviceWaitIdle, wait_for_device),
                             D4R_HOOK(vkQueuePresentKHR, present),
                             D4R_HOOK(vkCreateSemaphore, create_semaphore),
                             D4R_HOOK(vkCreateCommandPool, create_pool),
                             D4R_HOOK(vkQueueBeginDebugUtilsLabelEXT, ignore_label),
                             D4R_HOOK(vkQueueInsertDebugUtilsLabelEXT, ignore_label),
                             D4R_HOOK(vkQueueEndDebugUtilsLabelEXT, ignore_end_of_label)};
    return hooks;
}

}  // namespace d4r::test::nvx
