// All that some blocks did in one run on the CPU: each instruction's results, and who wrote what each load read.
#pragma once

#include <map>
#include <optional>

#include "replay/bisect/listing.h"
#include "replay/cpu/access.h"

namespace d4r::replay::bisect {

using cpu::LaneMask;
using EventIndex = std::uint32_t;
using AccessIndex = std::uint32_t;

// Some lanes of a warp at one instruction. Operands are not kept, since they are other events' results.
struct Event {
    SiteIndex site = 0;
    std::uint32_t warp = 0;  // counted through all traced blocks
    LaneMask lanes = 0;
    std::uint32_t first_row = 0;
    AccessIndex first_access = 0;
    bool ran = true;        // if not, the guard turned the lanes away
    bool completed = true;  // if not, it faulted, and has neither results nor accesses
};

// A byte of a resource, or else an address in a state space.
struct Location {
    ResourceId resource{};
    std::uint64_t offset = 0;

    // NOLINTNEXTLINE(modernize-use-nullptr): it takes the 0 that an ordering is compared with for a pointer
    friend auto operator<=>(const Location&, const Location&) = default;
};

struct Access {
    Location location;
    EventIndex event = 0;
    std::uint32_t first_byte = no_index;  // into Trace::bytes: what it read from a resource, then what it wrote
    std::uint32_t first_source = 0;
    std::uint8_t size = 0;
    std::uint8_t element_bytes = 0;  // a write has at most 32 elements, each of which came from one operand
    std::uint8_t lane = 0;
    ptx::Space space = ptx::Space::global;
    cpu::Intent intent = cpu::Intent::read;

    bool reads() const { return intent != cpu::Intent::write; }
    bool writes() const { return intent != cpu::Intent::read; }
    bool keeps_read_bytes() const { return reads() && location.resource != ResourceId{}; }
};

// An element of a write.
struct Written {
    AccessIndex access = no_index;
    std::uint8_t element = 0;

    friend bool operator==(const Written&, const Written&) = default;
};

// Bytes [begin, end) of a read, which one traced write had left there.
struct Source {
    Written written;
    std::uint8_t begin = 0;
    std::uint8_t end = 0;
};

// One thing about one thread's event that can differ between two runs.
struct Node {
    enum class Kind : std::uint8_t {
        value,     // of output `part`
        decision,  // whether it ran, and so whether a branch was taken
        stored,    // the bytes of element `part` of a write
        placed,    // the address of a write
    };

    Kind kind = Kind::value;
    std::uint8_t lane = 0;
    std::uint8_t part = 0;
    EventIndex event = 0;
    AccessIndex access = no_index;

    // NOLINTNEXTLINE(modernize-use-nullptr): it takes the 0 that an ordering is compared with for a pointer
    friend auto operator<=>(const Node&, const Node&) = default;
};

class Trace {
public:
    using Row = std::array<std::uint32_t, cpu::warp_size>;

    Trace(const Listing& traced, std::vector<Dimensions> traced_blocks, Dimensions shape);

    // Must follow the last event, and precede the functions below.
    void build_index();

    const Site& site_of(EventIndex event) const { return (*listing)[events[event].site]; }
    std::span<const Access> accesses_of(EventIndex event) const;
    AccessIndex index_of(const Access& access) const { return static_cast<AccessIndex>(&access - accesses.data()); }
    std::span<const Source> sources_of(const Access& access) const;
    ByteView read_bytes(const Access& access) const;
    ByteView written_bytes(const Node& node) const;
    Node node_of(Written written, Node::Kind kind = Node::Kind::stored) const;
    std::uint64_t value(const Node& node) const;

    // What gave a lane's register the value that it has at an event.
    std::optional<Node> producer(EventIndex event, RegisterId reg, unsigned lane) const;
    // Each time that a thread came to a site, whether or not it ran there.
    std::span<const EventIndex> visits(std::uint32_t warp, SiteIndex site, unsigned lane) const;
    // How many visits came before this one.
    std::uint32_t ordinal(EventIndex event, unsigned lane) const;

    std::uint32_t warp_count() const { return static_cast<std::uint32_t>(blocks.size()) * warps_per_block; }
    Dimensions block_of(const Node& node) const { return blocks[events[node.event].warp / warps_per_block]; }
    std::uint32_t thread_number(const Node& node) const;
    Dimensions thread_of(const Node& node) const;

    const Listing* listing;
    std::vector<Dimensions> blocks;
    Dimensions block_shape;
    std::uint32_t warps_per_block;

    std::vector<Event> events;
    std::deque<Row> rows;
    std::vector<Access> accesses;
    std::vector<Source> sources;
    Bytes bytes;
    std::vector<bool> fused;  // by site: a sum that ran as an fma
    // The last write to each of the bytes that were asked for, if a traced block made it.
    std::map<Location, Written> last_writes;
    bool is_cut_short = false;  // for want of memory

private:
    // Events grouped by a key, in order within each group.
    struct Groups {
        std::vector<std::uint32_t> starts;
        std::vector<EventIndex> events;

        std::span<const EventIndex> operator[](std::size_t key) const {
            return {events.data() + starts[key], events.data() + starts[key + 1]};
        }
    };

    template <typename ForEachKey>
    Groups grouped(std::size_t key_count, const ForEachKey& for_each_key) const;

    Groups by_site_;
    Groups by_register_;
    std::vector<LaneMask> constant_lanes_;  // by warp and site: those that made every visit
    mutable std::map<std::pair<std::size_t, unsigned>, std::vector<EventIndex>> partial_visits_;
};

// A set of one trace's nodes.
class NodeSet {
public:
    explicit NodeSet(const Trace& trace);

    // False if it was there already.
    bool insert(const Node& node);

private:
    const Trace& trace_;
    std::array<std::vector<std::uint32_t>, 4> masks_;  // by kind
};

}  // namespace d4r::replay::bisect
