// Records the launches of one device: puts gates around them, and gives those jobs when they are submitted.
#pragma once

#include "capture/vulkan/collector.h"
#include "capture/vulkan/command_buffers.h"
#include "capture/vulkan/object_table.h"

namespace d4r::capture::vulkan {

// Any thread may call. What cannot be recorded is marked, and the program's own calls always go through.
class DeviceRecorder {
public:
    DeviceRecorder(const Device& device, Session& session);
    ~DeviceRecorder();
    DeviceRecorder(const DeviceRecorder&) = delete;
    DeviceRecorder& operator=(const DeviceRecorder&) = delete;

    KernelTable& kernels() { return kernels_; }
    CommandBuffers& command_buffers() { return command_buffers_; }

    template <typename Change>
    void change_objects(const Change& change) {
        const std::lock_guard lock(mutex_);
        change(objects_);
    }
    // A stale value can lead a gate to an object that the program is done with. So `destroy` runs now only if no gate
    // may be at work, and otherwise within a later call. The object must be out of the table.
    void retire(std::function<void()> destroy);
    void destroy_retired();
    // For what cannot be retired: waits for the gates that may be at work, and calls off those that are held.
    void stop_gates();
    // Marks all later launches.
    void note_unseen_handles();

    void launch(VkCommandBuffer commands, const VkCuLaunchInfoNVX& info);
    VkResult submit(VkQueue queue, const RecordedLaunches& launches, const std::function<VkResult()>& submit_work);

private:
    using Watched = std::vector<std::shared_ptr<WatchedLaunch>>;

    void instrument(RecordedLaunch& launch, const VkCuLaunchInfoNVX& info, bool is_in_render_pass);
    bool wait_for_turn(VkQueue queue, const RecordedLaunches& launches);
    std::shared_ptr<Submission> prepare(VkQueue queue, const RecordedLaunches& launches, bool is_alone);
    void describe(const RecordedLaunch& launch, WatchedLaunch& watched) const;
    void give_jobs(Submission& submission, const Watched& watched);
    Channel& channel_of(VkQueue queue);

    const Device& device_;
    Session& session_;
    std::shared_ptr<const Provenance> description_;
    std::atomic<bool> has_unseen_handles_ = false;
    std::timed_mutex turn_;  // held while gates are submitted

    std::mutex mutex_;  // guards these three, and is never held while waiting
    ObjectTable objects_;
    std::vector<std::pair<std::uint64_t, std::function<void()>>> retired_;  // each after the submission that it awaits
    std::multimap<VkQueue, Channel> channels_;

    Gates gates_;
    KernelTable kernels_;
    CommandBuffers command_buffers_;
    std::optional<Collector> collector_;
};

}  // namespace d4r::capture::vulkan
