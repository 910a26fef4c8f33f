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
    std::atomic<VkResult> status = VK_NOT_READY;  // of the fence, or of its submission if that failed
    bool seems_held = false;                      // the collector's lock guards it

    // Only if its gates have jobs.
    Channel* channel = nullptr;
    VkCommandBuffer prologue = nullptr;
    std::vector<std::shared_ptr<WatchedLaunch>> watched;  // for each pair of jobs; null if it is not wanted
    std::vector<ResourcePointer> sources;
};

// Any thread may call. A gate waits for the mailboxes' thread, and the driver may hold a lock while it waits for the
// gate. So that thread never enters the driver or waits for one that has, and another watches the fences.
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
    using Submissions = std::vector<std::shared_ptr<Submission>>;
    using Clock = std::chrono::steady_clock;
    // When a launch ran, by the gates' clock.
    struct Span {
        std::uint64_t index = 0;
        std::uint64_t channel = 0;
        std::uint64_t began = 0;
        std::optional<std::uint64_t> ended;
        std::set<ResourceId> resources;
    };

    // Calls `round` for as long as anything is in flight, and sleeps after a round that says it had nothing to do.
    void keep_looking(bool (Collector::*round)(const Submissions&), Clock::duration eager_time);
    bool look_at_fences(const Submissions& submissions);
    bool look_at_mailboxes(const Submissions& submissions);
    bool empty_mailboxes(const Submissions& submissions);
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
    std::vector<std::thread> threads_;

    // The mailboxes' thread's.
    std::deque<Span> spans_;
    std::vector<std::shared_ptr<WatchedLaunch>> ended_;
};

}  // namespace d4r::capture::vulkan
