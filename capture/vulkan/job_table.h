// The jobs for the gates of one submission, and the commands that hand them over.
#pragma once

#include "capture/vulkan/channel.h"
#include "capture/vulkan/object_table.h"
#include "capture/vulkan/recorded_launch.h"
#include "capture/vulkan/watched_launch.h"

namespace d4r::capture::vulkan {

// Needs the recorder's lock for as long as it lives. Everything here throws Error.
class JobTable {
public:
    JobTable(ObjectTable& objects, const Settings& settings, const Channel& channel);

    // For each launch that has gates, in the order in which they will run. The nth has the jobs 2n + 1 and 2n + 2.
    // `watched` is null if it is not selected, and otherwise gets the reach of its arguments.
    void add(const RecordedLaunch& launch, WatchedLaunch* watched);
    // Ends the table. `setup` needs only what has nothing to do with the table.
    void write_to(Channel& channel, const Device& device, VkCommandBuffer commands, gate::Setup setup);

    // By the numbers that messages give them.
    const std::vector<ResourcePointer>& resources() const { return resources_; }

private:
    Reach reach_of(const RecordedLaunch& launch, const ValueFlow& flow) const;
    std::uint32_t source_of(const ResourcePointer& resource);
    std::vector<gate::Target> list_targets(std::uint32_t& address_count);

    ObjectTable& objects_;
    const Settings& settings_;
    std::shared_ptr<const ResourceIndex> index_;
    std::uint64_t channel_number_;

    // Until the table has its place, an address of a part of it is an index into one of these.
    std::vector<gate::Job> jobs_;
    std::vector<std::uint32_t> seeds_;
    std::vector<gate::Source> sources_;
    std::vector<gate::Plane> planes_;

    std::vector<ResourcePointer> resources_;
    std::map<ResourceId, std::uint32_t> source_numbers_;
    std::map<const Site*, std::pair<std::size_t, std::size_t>> first_and_last_jobs_;
    std::map<const KernelModule*, std::uint32_t> first_globals_;
    std::uint32_t all_flags_ = 0;
};

}  // namespace d4r::capture::vulkan
