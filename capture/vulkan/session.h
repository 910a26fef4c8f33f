// One process's recording of Vulkan launches: their numbers, which of them are selected, and the journal.
#pragma once

#include "capture/recorder/presented.h"
#include "capture/vulkan/device_resource.h"
#include "capture/vulkan/journal.h"
#include "capture/vulkan/recorded_launch.h"
#include "capture/writing/lean_policy.h"

namespace d4r::capture::vulkan {

// Any thread may call. It is never destroyed, since hooks run until the process ends.
class Session {
public:
    // Null if the options are wrong, which it has then reported.
    static Session* of_process() noexcept;

    const Settings settings{Options::from_environment()};
    const std::uint64_t seed = random_seed();  // of the digests
    Journal journal{settings};

    // Whether nothing more will be recorded.
    bool is_over() const { return is_past_selection_ || journal.is_closed(); }

    // Numbers the resource.
    ResourcePointer admit(DeviceResource resource);
    void release(const ResourcePointer& resource);
    ModuleId new_module_id() { return ModuleId{++last_module_}; }
    std::uint64_t new_channel_number() { return ++last_channel_; }
    CountedKernel& kernel_named(const std::string& name);

    // As a launch is put into a command buffer: decides `was_expected`.
    void foresee(RecordedLaunch& launch, bool is_submitted_once);
    // As launches are submitted: numbers them, and journals those that are selected. The result has one entry for each
    // launch, null if it is not selected, or is empty if none is. The caller must see that each becomes done.
    std::vector<std::shared_ptr<WatchedLaunch>> count(const RecordedLaunches& launches, VkQueue queue,
                                                      const std::shared_ptr<const Provenance>& device);
    // Journals the image, if it shows a recorded frame.
    bool take_presented(const std::shared_ptr<PresentedCopy>& copy);
    // Waits for the disk while --host-memory is full.
    void wait_for_room();
    // Exit handlers that run after the layer's may still launch.
    void finish_if_ended();

private:
    Session() = default;

    void note_submission(RecordedLaunch& launch);
    std::shared_ptr<WatchedLaunch> watch(const RecordedLaunch& recorded, VkQueue queue,
                                         const std::shared_ptr<const Provenance>& device);
    static void finish_at_exit();
    void end_process();

    std::atomic<std::uint64_t> last_resource_ = 0;
    std::atomic<std::uint64_t> last_module_ = 0;
    std::atomic<std::uint64_t> last_channel_ = 0;
    std::atomic<std::uint32_t> next_digest_place_ = 0;
    std::atomic<std::uint64_t> unsubmitted_launches_ = 0;
    std::atomic<std::uint64_t> unexpected_launches_ = 0;  // among those
    std::atomic<bool> is_past_selection_ = false;
    std::atomic<bool> has_ended_ = false;

    std::mutex mutex_;
    LaunchCounter counter_{settings};
    LeanPolicy lean_{settings, seed};
    PresentChooser presents_;
    std::uint64_t submissions_ = 0;
    std::map<VkQueue, std::uint64_t> streams_;
};

}  // namespace d4r::capture::vulkan
