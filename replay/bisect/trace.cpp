// Finds a trace's events by warp and site, and by the registers that they write.
#include "replay/bisect/trace.h"

#include <algorithm>
#include <numeric>

namespace d4r::replay::bisect {

Trace::Trace(const Listing& traced, std::vector<Dimensions> traced_blocks, Dimensions shape)
    : listing(&traced),
      blocks(std::move(traced_blocks)),
      block_shape(shape),
      warps_per_block(static_cast<std::uint32_t>(round_up(shape.volume(), cpu::warp_size) / cpu::warp_size)),
      fused(traced.sites().size()) {}

template <typename ForEachKey>
Trace::Groups Trace::grouped(std::size_t key_count, const ForEachKey& for_each_key) const {
    Groups groups{std::vector<std::uint32_t>(key_count + 2)};
    for (const Event& event : events) {
        for_each_key(event, [&](std::size_t key) { ++groups.starts[key + 2]; });
    }
    std::partial_sum(groups.starts.begin(), groups.starts.end(), groups.starts.begin());
    groups.events.resize(groups.starts.back());
    for (EventIndex index = 0; index < events.size(); ++index) {
        for_each_key(events[index], [&](std::size_t key) { groups.events[groups.starts[key + 1]++] = index; });
    }
    return groups;
}

void Trace::build_index() {
    const std::size_t site_count = listing->sites().size();
    const std::size_t register_count = listing->register_count();
    by_site_ = grouped(warp_count() * site_count,
                       [&](const Event& event, const auto& add) { add(event.warp * site_count + event.site); });
    by_register_ = grouped(warp_count() * register_count, [&](const Event& event, const auto& add) {
        for (const SiteOutput& output : (*listing)[event.site].outputs) {
            if (event.ran && event.completed) {
                add(event.warp * register_count + output.reg);
            }
        }
    });
    constant_lanes_.assign(warp_count() * site_count, cpu::all_lanes);
    for (const Event& event : events) {
        constant_lanes_[event.warp * site_count + event.site] &= event.lanes;
    }
}

std::span<const Access> Trace::accesses_of(EventIndex event) const {
    const std::size_t end = event + 1 < events.size() ? events[event + 1].first_access : accesses.size();
    return {accesses.data() + events[event].first_access, accesses.data() + end};
}

std::span<const Source> Trace::sources_of(const Access& access) const {
    const std::size_t end = &access == &accesses.back() ? sources.size() : (&access)[1].first_source;
    return {sources.data() + access.first_source, sources.data() + end};
}

ByteView Trace::read_bytes(const Access& access) const {
    return access.keeps_read_bytes() ? ByteView(bytes).subspan(access.first_byte, access.size) : ByteView();
}

ByteView Trace::written_bytes(const Node& node) const {
    const Access& access = accesses[node.access];
    const ByteView whole = ByteView(bytes).subspan(access.first_byte + read_bytes(access).size(), access.size);
    const std::size_t start = std::min<std::size_t>(std::size_t{node.part} * access.element_bytes, whole.size());
    return whole.subspan(start, std::min<std::size_t>(access.element_bytes, whole.size() - start));
}

Node Trace::node_of(Written written, Node::Kind kind) const {
    const Access& access = accesses[written.access];
    return {kind, access.lane, kind == Node::Kind::stored ? written.element : std::uint8_t{0}, access.event,
            written.access};
}

std::uint64_t Trace::value(const Node& node) const {
    if (node.kind == Node::Kind::decision) {
        return events[node.event].ran ? 1 : 0;
    }
    if (node.kind == Node::Kind::placed) {
        return accesses[node.access].location.offset;
    }
    std::uint64_t bits = 0;
    if (node.kind == Node::Kind::stored) {
        const ByteView element = written_bytes(node);
        std::copy_n(element.begin(), std::min(element.size(), sizeof bits), reinterpret_cast<std::byte*>(&bits));
        return bits;
    }
    const SiteOutput& output = site_of(node.event).outputs[node.part];
    const std::size_t row = events[node.event].first_row + output.row;
    bits = rows[row][node.lane];
    return output.bits > 32 ? bits | std::uint64_t{rows[row + 1][node.lane]} << 32
                            : bits & ((std::uint64_t{1} << output.bits) - 1);
}

std::optional<Node> Trace::producer(EventIndex event, RegisterId reg, unsigned lane) const {
    const std::span<const EventIndex> writes =
        by_register_[std::size_t{events[event].warp} * listing->register_count() + reg];
    for (auto next = std::lower_bound(writes.begin(), writes.end(), event); next != writes.begin();) {
        const EventIndex write = *--next;
        if ((events[write].lanes & cpu::lane_bit(lane)) == 0) {
            continue;
        }
        const std::vector<SiteOutput>& outputs = site_of(write).outputs;
        std::size_t part = outputs.size() - 1;
        while (outputs[part].reg != reg) {
            --part;
        }
        return Node{Node::Kind::value, static_cast<std::uint8_t>(lane), static_cast<std::uint8_t>(part), write};
    }
    return std::nullopt;
}

std::span<const EventIndex> Trace::visits(std::uint32_t warp, SiteIndex site, unsigned lane) const {
    const std::size_t key = warp * listing->sites().size() + site;
    const std::span<const EventIndex> all = by_site_[key];
    if ((constant_lanes_[key] & cpu::lane_bit(lane)) != 0) {
        return all;
    }
    const auto [known, is_new] = partial_visits_.try_emplace({key, lane});
    if (is_new) {
        std::copy_if(all.begin(), all.end(), std::back_inserter(known->second),
                     [&](EventIndex event) { return (events[event].lanes & cpu::lane_bit(lane)) != 0; });
    }
    return known->second;
}

std::uint32_t Trace::ordinal(EventIndex event, unsigned lane) const {
    const std::span<const EventIndex> own = visits(events[event].warp, events[event].site, lane);
    return static_cast<std::uint32_t>(std::lower_bound(own.begin(), own.end(), event) - own.begin());
}

std::uint32_t Trace::thread_number(const Node& node) const {
    return events[node.event].warp % warps_per_block * cpu::warp_size + node.lane;
}

Dimensions Trace::thread_of(const Node& node) const {
    const std::uint32_t number = thread_number(node);
    return {number % block_shape.x, number / block_shape.x % block_shape.y, number / block_shape.x / block_shape.y};
}

NodeSet::NodeSet(const Trace& trace)
    : trace_(trace),
      masks_{std::vector<std::uint32_t>(trace.rows.size()), std::vector<std::uint32_t>(trace.events.size()),
             std::vector<std::uint32_t>(trace.accesses.size()), std::vector<std::uint32_t>(trace.accesses.size())} {}

bool NodeSet::insert(const Node& node) {
    std::size_t index = node.access;
    std::uint32_t bit = cpu::lane_bit(node.lane);
    if (node.kind == Node::Kind::value) {
        index = trace_.events[node.event].first_row + trace_.site_of(node.event).outputs[node.part].row;
    } else if (node.kind == Node::Kind::decision) {
        index = node.event;
    } else {
        bit = std::uint32_t{1} << node.part;
    }
    std::uint32_t& mask = masks_[raw(node.kind)][index];
    return (std::exchange(mask, mask | bit) & bit) == 0;
}

}  // namespace d4r::replay::bisect
