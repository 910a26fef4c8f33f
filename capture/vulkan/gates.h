// Puts gates (gate/protocol.h) into the program's command buffers.
#pragma once

#include <deque>

#include "capture/vulkan/own_objects.h"
#include "formats/launch.h"

namespace d4r::capture::vulkan {

class Gates;

// Where the two gates of one launch look for their jobs. It is empty at first.
class Site {
public:
    struct Place {
        const OwnBuffer* buffer = nullptr;
        std::uint64_t offset = 0;
    };

    explicit Site(Gates& gates);
    ~Site();
    Site(const Site&) = delete;
    Site& operator=(const Site&) = delete;

    const Place& place() const { return place_; }
    // With a barrier on either side. It disturbs none of the command buffer's state.
    void add_gate(VkCommandBuffer commands) const;

private:
    Gates& gates_;
    Place place_;
};

// One device's. Any thread may make a Site, which throws Error if the device cannot have gates.
class Gates {
public:
    Gates(const Device& device, const Provenance& description);
    ~Gates();
    Gates(const Gates&) = delete;
    Gates& operator=(const Gates&) = delete;

    // Once there has been a site.
    std::uint64_t clock_address() const { return clock_->address(); }
    std::int64_t patience() const { return patience_; }

private:
    friend class Site;

    void load();

    const Device& device_;
    std::uint32_t blocks_;
    std::int64_t patience_;
    std::mutex mutex_;
    std::string failure_;
    VkCuModuleNVX module_ = nullptr;
    std::unique_ptr<OwnKernel> kernel_;
    std::unique_ptr<OwnBuffer> clock_;
    std::deque<OwnBuffer> site_buffers_;
    std::mutex places_mutex_;  // which the collector takes, so it is never held in the driver
    std::vector<Site::Place> free_places_;
};

}  // namespace d4r::capture::vulkan
