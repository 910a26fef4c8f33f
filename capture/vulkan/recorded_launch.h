// A launch as a command buffer holds it, which may be submitted any number of times.
#pragma once

#include "capture/vulkan/gates.h"
#include "capture/vulkan/kernel_table.h"

namespace d4r::capture::vulkan {

// Counts in a total from its making until it is taken out or destroyed.
class Tick {
public:
    Tick() = default;
    explicit Tick(std::atomic<std::uint64_t>& total) : total_(&total) { ++total; }

    bool is_counted() const { return total_ != nullptr; }
    void take_out() { total_.reset(); }

private:
    struct Decrement {
        void operator()(std::atomic<std::uint64_t>* total) const { --*total; }
    };
    std::unique_ptr<std::atomic<std::uint64_t>, Decrement> total_;
};

struct RecordedLaunch {
    std::shared_ptr<Kernel> kernel;
    LaunchShape shape;
    bool is_simultaneous = false;  // it may be pending on several queues at once

    // Of a launch that was expected in a selected frame.
    bool was_expected = false;
    Bytes arguments;
    std::string obstacle;        // why it cannot be recorded whole, if it cannot
    std::unique_ptr<Site> site;  // null if it has no gates

    // The session's lock guards these.
    Tick unsubmitted;
    Tick unexpected;  // and unsubmitted
};

using RecordedLaunches = std::vector<std::shared_ptr<RecordedLaunch>>;

}  // namespace d4r::capture::vulkan
