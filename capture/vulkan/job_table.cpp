// Finds what each launch's arguments lead to, and lays out all that a gate needs to go on from there.
#include "capture/vulkan/job_table.h"

#include <algorithm>
#include <utility>

#include "capture/vulkan/shared_memory.h"
#include "formats/lean.h"

namespace d4r::capture::vulkan {
namespace {

using gate::Job;

// The parts of a table, each aligned, at the addresses that they will have.
class TableBytes {
public:
    explicit TableBytes(std::uint64_t address) : address_(address) {}

    template <typename Item>
    static std::uint64_t size_of(const std::vector<Item>& items) {
        return round_up(items.size() * sizeof(Item), 16);
    }

    std::uint64_t end() const { return address_ + bytes_.size(); }
    ByteView bytes() const { return bytes_; }

    template <typename Item>
    std::uint64_t append(const std::vector<Item>& items) {
        const std::uint64_t start = bytes_.size();
        const ByteView added = std::as_bytes(std::span(items));
        bytes_.insert(bytes_.end(), added.begin(), added.end());
        bytes_.resize(start + size_of(items));
        return address_ + start;
    }

private:
    std::uint64_t address_;
    Bytes bytes_;
};

std::vector<std::uint64_t> possible_addresses(ByteView arguments, const ValueFlow& flow) {
    std::vector<std::uint64_t> values;
    for (std::uint64_t offset = 0; offset + sizeof(std::uint64_t) <= arguments.size(); ++offset) {
        if (!flow.is_exact || flow.address_offsets.contains(offset)) {
            values.push_back(read_at<std::uint64_t>(arguments, offset));
        }
    }
    return values;
}

// Beyond those of any lean launch. Empty if there is none.
std::string reason_to_keep_results(const Launch& launch, const Reach& reach) {
    if (!launch.flaws.empty() || !reach.omissions().empty()) {
        return "it is incomplete";
    }
    return has_buffer_over_surface(reach) ? "one of its buffers lies over an image that it can write" : "";
}

}  // namespace

JobTable::JobTable(ObjectTable& objects, const Settings& settings, const Channel& channel)
    : objects_(objects), settings_(settings), index_(objects.index()), channel_number_(channel.number()) {}

Reach JobTable::reach_of(const RecordedLaunch& launch, const ValueFlow& flow) const {
    const ByteView arguments = launch.arguments;
    const KernelModule* module = launch.kernel->module.get();
    Reach reach(index_, flow.is_exact ? ByteView() : arguments,
                module != nullptr ? module->globals : std::vector<ResourcePointer>(), settings_.max_reach);
    for (std::uint64_t offset = 0; offset + sizeof(std::uint32_t) <= arguments.size(); ++offset) {
        const ResourceUse route{.route = Route::argument, .route_offset = offset};
        const bool is_wide = offset + sizeof(std::uint64_t) <= arguments.size();
        if (is_wide && flow.address_offsets.contains(offset)) {
            reach.add_address(read_at<std::uint64_t>(arguments, offset), route);
        }
        // A kernel with 32-bit handles ignores the upper half of a wider value.
        if (flow.handle_offsets.contains(offset) || (flow.loads_handles && offset % sizeof(std::uint32_t) == 0)) {
            reach.add_handle(read_at<std::uint32_t>(arguments, offset), route);
            if (is_wide) {
                reach.add_handle(read_at<std::uint64_t>(arguments, offset), route);
            }
        }
    }
    return reach;
}

std::uint32_t JobTable::source_of(const ResourcePointer& resource) {
    if (!resource || !resource->obstacle.empty()) {
        return gate::no_source;
    }
    const Resource& record = resource->record;
    if (const auto known = source_numbers_.find(record.id); known != source_numbers_.end()) {
        return known->second;
    }
    gate::Source source{.address = raw(record.address),
                        .size = record.size,
                        .tag = raw(record.id) * lean_hash::multipliers[0],
                        .first_place = on_device(*resource).first_place,
                        .is_writable = 1};
    if (record.kind == ResourceKind::array) {
        const ImageReader& reader = objects_.reader_of(on_device(*resource).image);
        source.address = planes_.size();
        source.is_writable = reader.reading().is_surface ? 1 : 0;
        source.access = reader.reading().is_surface ? gate::Access::surface : gate::Access::texture;
        source.image = reader.layout();
        planes_.insert(planes_.end(), reader.planes().begin(), reader.planes().end());
    }
    sources_.push_back(source);
    resources_.push_back(resource);
    return source_numbers_[record.id] = static_cast<std::uint32_t>(sources_.size() - 1);
}

void JobTable::add(const RecordedLaunch& launch, WatchedLaunch* watched) {
    Job before{};
    Job after{.flags = Job::is_after};
    if (watched != nullptr) {
        KernelModule* module = launch.kernel->module.get();
        const ValueFlow flow = module != nullptr ? module->flow_of(watched->launch.kernel) : ValueFlow();
        if (module != nullptr && !module->globals.empty() &&
            first_globals_.try_emplace(module, sources_.size()).second) {
            std::for_each(module->globals.begin(), module->globals.end(), [&](const auto& one) { source_of(one); });
        }
        watched->channel = channel_number_;
        const Reach& reach = watched->reach.emplace(reach_of(launch, flow));
        watched->addresses = possible_addresses(launch.arguments, flow);
        std::optional<Lean>& lean = watched->launch.lean;
        if (lean && lean->kept_because.empty()) {
            lean->kept_because = reason_to_keep_results(watched->launch, reach);
        }
        before = {.flags = Job::is_wanted | Job::sends_bytes | (flow.loads_addresses ? Job::seeks_addresses : 0) |
                           (flow.loads_handles ? Job::seeks_handles : 0),
                  .seeds = seeds_.size(),
                  .seed_count = static_cast<std::uint32_t>(reach.resources().size()),
                  .epoch = lean ? lean->full_state : 0,
                  .spare_bytes = settings_.max_reach};
        for (const ReachedResource& reached : reach.resources()) {
            seeds_.push_back(source_of(reached.resource));
            before.spare_bytes -= reached.resource->record.size;
        }
        all_flags_ |= before.flags;
        after = before;
        after.flags = Job::is_wanted | Job::is_after | (lean && lean->kept_because.empty() ? 0 : Job::sends_bytes);
    }
    for (Job job : {before, after}) {
        // The first job follows no other, so 0 can stand for none.
        const auto [ends, is_first] = first_and_last_jobs_.try_emplace(launch.site.get(), jobs_.size(), jobs_.size());
        if (!is_first) {
            jobs_[std::exchange(ends->second.second, jobs_.size())].next = jobs_.size();
        }
        job.number = static_cast<std::uint32_t>(jobs_.size() + 1);
        jobs_.push_back(job);
    }
}

std::vector<gate::Target> JobTable::list_targets(std::uint32_t& address_count) {
    std::vector<gate::Target> targets;
    if ((all_flags_ & Job::seeks_addresses) != 0) {
        for (const ResourcePointer& buffer : index_->buffers) {
            targets.push_back({raw(buffer->record.address), buffer->record.size, source_of(buffer)});
        }
    }
    address_count = static_cast<std::uint32_t>(targets.size());
    if ((all_flags_ & Job::seeks_handles) != 0) {
        for (const LiveObject& object : index_->objects) {
            targets.push_back({raw(object.record.handle), 0, source_of(object.resource)});
        }
    }
    return targets;
}

void JobTable::write_to(Channel& channel, const Device& device, VkCommandBuffer commands, gate::Setup setup) {
    const std::vector<gate::Target> targets = list_targets(setup.address_count);
    const std::vector<std::uint32_t> found(sources_.size());
    const auto size_of = [](const auto&... parts) { return (TableBytes::size_of(parts) + ...); };
    const OwnBuffer& table = channel.table_of_at_least(size_of(planes_, sources_, targets, found, seeds_, jobs_));

    TableBytes layout(table.address());
    const std::uint64_t planes = layout.append(planes_);
    for (gate::Source& source : sources_) {
        source.address =
            source.access == gate::Access::memory ? source.address : planes + source.address * sizeof(gate::Plane);
    }
    setup.sources = layout.append(sources_);
    setup.targets = layout.append(targets);
    setup.target_count = static_cast<std::uint32_t>(targets.size());
    setup.found = layout.append(found);
    setup.mailbox = channel.mailbox_address();
    setup.replies = channel.replies_address();
    const std::uint64_t seeds = layout.append(seeds_);
    const std::uint64_t jobs = layout.end();
    for (Job& job : jobs_) {
        job.next = job.next == 0 ? 0 : jobs + job.next * sizeof(Job);
        job.seeds = seeds + job.seeds * sizeof(std::uint32_t);
    }
    layout.append(jobs_);

    const auto update = [&](const OwnBuffer& buffer, std::uint64_t offset, const void* data, std::uint64_t size) {
        device.next.vkCmdUpdateBuffer(commands, buffer.handle(), offset, size, data);
    };
    add_full_barrier(device, commands);
    // A chunk is also the most that one update may carry.
    for (std::uint64_t part = 0; part < chunk_count(layout.bytes().size()); ++part) {
        const ByteView bytes = chunk_of(layout.bytes(), part);
        update(table, part * chunk_bytes, bytes.data(), bytes.size());
    }
    update(channel.workspace(), offsetof(gate::Workspace, setup), &setup, sizeof setup);
    for (const auto& [site, ends] : first_and_last_jobs_) {
        const gate::Site armed{jobs + ends.first * sizeof(Job), channel.workspace().address(), setup.submission};
        update(*site->place().buffer, site->place().offset, &armed, sizeof armed);
    }
    add_full_barrier(device, commands);
    for (const auto& [module, first] : first_globals_) {
        module->locator->launch(commands, 1, 1, setup.sources + first * sizeof(gate::Source));
    }
}

}  // namespace d4r::capture::vulkan
