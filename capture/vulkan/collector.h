// Follows one device's submissions, on a thread that takes what their gates send.
#pragma once

#include "capture/vulkan/channel.h"
#include "capture/vulkan/recorded_launch.h"
#include "capture/vulkan/session.h"

namespace d4r::capture::vulkan {

struct Submission {
    std::uint64_t number = 0;
    VkQueue queue = nullptr;
    RecordedLaunches launches;  // which keep their sites
    VkFence fence = nullptr;    // that follows the program's work
    std::atomic<bool> has_fence_gone = false;
    std::atomic<bool> was_refused = false;  // by the driver, so the fence will never be signalled
    bool seems_held = false;                // the collector's lock guards it

    // Only if its gates have jobs.
    Channel* channel = nullptr;
    VkCommandBuffer prologue = nullptr;
    std::vector<std::shared_ptr<WatchedLaunch>> watched;  // for each pair of jobs; null if it is not wanted
    std::vector<ResourcePointer> sources;
};

// Any thread may call.
class Collector {
public:
    Collector(const Device& device, Session& session) : device_(device), session_(session) {}
    // The device must have been given time to finish the program's work.
    ~Collector();
    Collector(const Collector&) = delete;
    Collector& operator=(const Collector&) = delete;

    // With its number and an unsignalled fence. Throws Error.
    std::shared_ptr<Submission> new_submission(VkQueue queue);
    // Before any of it is submitted.
    void follow(std::shared_ptr<Submission> submission);

    std::vector<std::shared_ptr<Submission>> in_flight();
    // Waits while the device has submissions for which this holds, unless it seems to be held by a wait. Says whether
    // none is left.
    bool wait_for(const std::function<bool(const Submission&)>& matters);

private:
    using Clock = std::chrono::steady_clock;
    // When a launch ran, by the gates' clock.
    struct Span {
        std::uint64_t index = 0;
        std::uint64_t channel = 0;
        std::uint64_t began = 0;
        std::optional<std::uint64_t> ended;
        std::set<ResourceId> resources;
    };

    void run();
    bool empty_mailboxes(const std::vector<std::shared_ptr<Submission>>& submissions);
    void take(const gate::Message& message, const Submission& submission);
    void take_chunk(const gate::Message& message, const Submission& submission, WatchedLaunch& watched);
    void take_end(const gate::Message& message, const std::shared_ptr<WatchedLaunch>& watched);
    void keep_pace();
    Span* span_of(const WatchedLaunch& watched);
    void mark_races(WatchedLaunch& watched);
    void give_up(const Submission& submission, const std::string& reason);
    void retire(const std::shared_ptr<Submission>& submission, VkResult status);

    const Device& device_;
    Session& session_;
    std::mutex mutex_;
    std::condition_variable changed_;
    std::vector<std::shared_ptr<Submission>> in_flight_;
    std::vector<VkFence> fences_;
    std::vector<VkFence> idle_fences_;
    std::uint64_t last_number_ = 0;
    std::atomic<Clock::time_point> last_activity_{};
    bool is_stopping_ = false;
    std::thread thread_;

    // The thread's own.
    std::deque<Span> spans_;
    std::vector<std::shared_ptr<WatchedLaunch>> ended_;
};

}  // namespace d4r::capture::vulkan
