// Knows which lanes of which operands each kind of instruction takes.
#include "replay/bisect/dependencies.h"

#include <algorithm>

namespace d4r::replay::bisect {
namespace {

using cpu::lane_bit;
using ptx::Modifier;
using ptx::Opcode;

// In a fragment, four neighbouring lanes hold one row of A, or one column of B.
constexpr unsigned lanes_in_quad = 4;
constexpr unsigned lines_in_tile = 8;

LaneMask quad(unsigned number) {
    return LaneMask{0xf} << (lanes_in_quad * number);
}

class DependencyFinder {
public:
    DependencyFinder(const Trace& trace, const Node& node)
        : trace_(trace),
          node_(node),
          event_(trace.events[node.event]),
          site_(trace.site_of(node.event)),
          instruction_(*site_.instruction) {}

    void find(std::vector<Dependency>& found) const {
        for (const SiteInput& input : site_.inputs) {
            for (const unsigned lane : cpu::Lanes(lanes_of(input))) {
                if (const std::optional<Node> producer = trace_.producer(node_.event, input.reg, lane)) {
                    found.push_back({*producer, kind_of(input, *producer)});
                }
            }
        }
        if (node_.kind == Node::Kind::value) {
            add_carry(found);
            add_other_warps(found);
        } else if (node_.kind == Node::Kind::stored) {
            add_rival_lanes(found);
        }
        for (const Reading& reading : readings_of(trace_, node_)) {
            for (const Source& source : trace_.sources_of(*reading.access)) {
                if (source.begin < reading.end && reading.begin < source.end) {
                    const std::uint64_t start = trace_.accesses[source.written.access].location.offset;
                    // A call's argument is written in one frame and read in another.
                    const std::uint64_t shift =
                        instruction_.space() == ptx::Space::param ? 0 : reading.access->location.offset - start;
                    found.push_back(
                        {trace_.node_of(source.written), Dependency::Kind::memory, static_cast<std::int64_t>(shift)});
                }
            }
        }
    }

    LaneMask lanes_of(const SiteInput& input) const {
        const LaneMask own = lane_bit(node_.lane);
        if (input.role == Role::guard) {
            return own;
        }
        switch (node_.kind) {
            case Node::Kind::decision: {
                const bool steers =
                    input.role == Role::address || instruction_.family == ptx::Family::control || !event_.completed;
                return event_.ran && steers ? own : 0;
            }
            case Node::Kind::placed: return input.role == Role::address ? own : 0;
            case Node::Kind::stored: return lanes_for_write(input);
            case Node::Kind::value: break;
        }
        return lanes_for_value(input);
    }

private:
    Dependency::Kind kind_of(const SiteInput& input, const Node& producer) const {
        if (input.role != Role::data) {
            return input.role == Role::guard ? Dependency::Kind::guard : Dependency::Kind::address;
        }
        if (!trace_.fused[event_.site]) {
            return Dependency::Kind::data;
        }
        // ptxas sees through copies and negations on its way to a product.
        const ptx::Instruction& source = *trace_.site_of(producer.event).instruction;
        return is_fusable_product(source) || source.opcode == Opcode::mov || source.opcode == Opcode::neg
                   ? Dependency::Kind::product
                   : Dependency::Kind::data;
    }

    LaneMask lanes_for_write(const SiteInput& input) const {
        const LaneMask own = lane_bit(node_.lane);
        if (input.role == Role::address) {
            return instruction_.family == ptx::Family::async_copy ? own : 0;
        }
        if (instruction_.opcode == Opcode::stmatrix) {
            const unsigned line = node_.lane % lines_in_tile;
            const unsigned lane = instruction_.has(Modifier::trans) ? lanes_in_quad * node_.part + line / 2
                                                                    : lanes_in_quad * line + node_.part / 2;
            return input.element == node_.lane / lines_in_tile ? lane_bit(lane) : 0;
        }
        if (instruction_.opcode == Opcode::wmma_store) {
            return event_.lanes;
        }
        return instruction_.vector_size() == 1 || input.element == node_.part ? own : 0;
    }

    LaneMask lanes_for_value(const SiteInput& input) const {
        const LaneMask own = lane_bit(node_.lane);
        const unsigned element = site_.outputs[node_.part].element;
        switch (instruction_.opcode) {
            case Opcode::call: return input.element == element ? own : 0;
            case Opcode::mov: return instruction_.vector_size() == 1 || input.element == element ? own : 0;
            case Opcode::atom: return input.role == Role::address ? own : 0;
            case Opcode::selp: {
                const bool chooses_first = (operand_value(3) != 0) != instruction_.operands[3].negated;
                return input.operand == (chooses_first ? 2 : 1) ? 0 : own;
            }
            case Opcode::shfl: return input.operand != 1 ? own : element == 0 ? lane_bit(shuffled_lane()) : 0;
            case Opcode::vote:
            case Opcode::match:
            case Opcode::redux: return input.operand == 1 ? event_.lanes : own;
            case Opcode::wmma_mma: return input.operand == 3 ? own : event_.lanes;
            case Opcode::mma: return lanes_for_product(input);
            case Opcode::movmatrix: {
                const unsigned first = lines_in_tile * (node_.lane % lanes_in_quad) + node_.lane / lines_in_tile;
                return lane_bit(first) | lane_bit(first + lanes_in_quad);
            }
            case Opcode::ldmatrix: {
                LaneMask lanes = 0;
                for (const Reading& reading : readings_of(trace_, node_)) {
                    lanes |= lane_bit(reading.access->lane);
                }
                return lanes;
            }
            default: return own;
        }
    }

    // One row of A, one or two columns of B, and the same element of C.
    LaneMask lanes_for_product(const SiteInput& input) const {
        const std::size_t results = instruction_.operands[0].elements.size();
        const unsigned element = site_.outputs[node_.part].element;
        if (instruction_.has(Modifier::m8n8k4) && instruction_.type() != ptx::Type::f64) {
            return event_.lanes;
        }
        const bool is_packed = instruction_.type() == ptx::Type::f16;
        const bool has_two_halves = results == (is_packed ? 2 : 4);
        const unsigned column = 2 * (node_.lane % lanes_in_quad);
        switch (input.operand) {
            case 1:
                return !has_two_halves || input.element % 2 == 2 * element / results ? quad(node_.lane / lanes_in_quad)
                                                                                     : 0;
            case 2: return is_packed ? quad(column) | quad(column + 1) : quad(column + element % 2);
            default:
                return input.element == element || instruction_.operands[3].elements.size() != results
                           ? lane_bit(node_.lane)
                           : 0;
        }
    }

    std::uint64_t operand_value(unsigned operand) const {
        for (const SiteInput& input : site_.inputs) {
            if (input.role == Role::data && input.operand == operand) {
                const std::optional<Node> producer = trace_.producer(node_.event, input.reg, node_.lane);
                return producer ? trace_.value(*producer) : 0;
            }
        }
        return instruction_.operands[operand].value;
    }

    unsigned shuffled_lane() const {
        const int lane = node_.lane;
        const auto choice = static_cast<int>(operand_value(2) & 31);
        const auto control = static_cast<int>(operand_value(3) & 0xffff);
        const int segment = control >> 8 & 31;
        const int limit = (lane & segment) | (control & 31 & ~segment);
        if (instruction_.has(Modifier::up)) {
            return lane - choice >= limit ? lane - choice : lane;
        }
        const int source = instruction_.has(Modifier::down)   ? lane + choice
                           : instruction_.has(Modifier::bfly) ? lane ^ choice
                                                              : (lane & segment) | (choice & ~segment);
        return source <= limit ? source : lane;
    }

    // Where several lanes write one place, the bytes may be another's, which may have come there by mistake.
    void add_rival_lanes(std::vector<Dependency>& found) const {
        const Access& own = trace_.accesses[node_.access];
        for (const Access& rival : trace_.accesses_of(node_.event)) {
            if (rival.writes() && rival.lane != own.lane && rival.location == own.location) {
                found.push_back(
                    {trace_.node_of({trace_.index_of(rival)}, Node::Kind::placed), Dependency::Kind::address});
            }
        }
    }

    // The carry is not traced, so the sum that set it stands for it.
    void add_carry(std::vector<Dependency>& found) const {
        const Opcode opcode = instruction_.opcode;
        if (opcode != Opcode::addc && opcode != Opcode::subc && opcode != Opcode::madc) {
            return;
        }
        for (EventIndex index = node_.event; index-- > 0;) {
            const Event& earlier = trace_.events[index];
            const Site& site = trace_.site_of(index);
            if (earlier.warp == event_.warp && earlier.ran && (earlier.lanes & lane_bit(node_.lane)) != 0 &&
                site.instruction->has(Modifier::cc) && !site.outputs.empty()) {
                found.push_back({{Node::Kind::value, node_.lane, 0, index}});
                return;
            }
        }
    }

    // A barrier's reduction takes the predicates of the whole block.
    void add_other_warps(std::vector<Dependency>& found) const {
        if (instruction_.opcode != Opcode::bar && instruction_.opcode != Opcode::barrier) {
            return;
        }
        const std::uint32_t ordinal = trace_.ordinal(node_.event, node_.lane);
        const std::uint32_t first_warp = event_.warp - event_.warp % trace_.warps_per_block;
        for (std::uint32_t thread = 0; thread < trace_.block_shape.volume(); ++thread) {
            const unsigned lane = thread % cpu::warp_size;
            const std::span<const EventIndex> visits =
                trace_.visits(first_warp + thread / cpu::warp_size, event_.site, lane);
            for (const SiteInput& input : site_.inputs) {
                const bool votes = ordinal < visits.size() && input.operand + 1U == instruction_.operands.size();
                if (const auto producer = votes ? trace_.producer(visits[ordinal], input.reg, lane) : std::nullopt) {
                    found.push_back({*producer});
                }
            }
        }
    }

    const Trace& trace_;
    const Node& node_;
    const Event& event_;
    const Site& site_;
    const ptx::Instruction& instruction_;
};

// Lane 8t + n reads line n of tile t, whose elements go to one quad or, transposed, to one lane of each quad.
std::optional<Reading> tile_reading(const Access& access, const Node& node, unsigned tile, bool transposed) {
    const unsigned line = access.lane % lines_in_tile;
    const unsigned row = node.lane / lanes_in_quad;
    const unsigned column = node.lane % lanes_in_quad;
    if (access.lane / lines_in_tile != tile || (transposed ? line / 2 != column : line != row)) {
        return std::nullopt;
    }
    return transposed ? Reading{&access, 2 * row, 2 * row + 2} : Reading{&access, 4 * column, 4 * column + 4};
}

}  // namespace

std::vector<Reading> readings_of(const Trace& trace, const Node& node) {
    std::vector<Reading> readings;
    const Site& site = trace.site_of(node.event);
    const ptx::Instruction& instruction = *site.instruction;
    if (node.kind == Node::Kind::stored) {
        const Access& write = trace.accesses[node.access];
        if (write.reads()) {
            return {{&write, 0, write.size}};
        }
        // A copy's read is its lane's last before the write.
        for (AccessIndex index = node.access;
             instruction.family == ptx::Family::async_copy && index-- > trace.events[node.event].first_access;) {
            if (const Access& read = trace.accesses[index]; read.lane == node.lane && read.reads()) {
                return {{&read, 0, read.size}};
            }
        }
    }
    if (node.kind != Node::Kind::value) {
        return readings;
    }
    const unsigned element = site.outputs[node.part].element;
    for (const Access& access : trace.accesses_of(node.event)) {
        if (instruction.opcode == Opcode::ldmatrix) {
            if (const auto reading = tile_reading(access, node, element, instruction.has(Modifier::trans))) {
                readings.push_back(*reading);
            }
        } else if (instruction.opcode == Opcode::wmma_load) {
            readings.push_back({&access, 0, access.size});
        } else if (access.lane == node.lane && access.reads()) {
            const unsigned begin = std::min<unsigned>(element * access.element_bytes, access.size);
            readings.push_back({&access, begin, std::min<unsigned>(begin + access.element_bytes, access.size)});
        }
    }
    return readings;
}

LaneMask lanes_taken(const Trace& trace, const Node& node, const SiteInput& input) {
    return DependencyFinder(trace, node).lanes_of(input);
}

void find_dependencies(const Trace& trace, const Node& node, std::vector<Dependency>& found) {
    found.clear();
    DependencyFinder(trace, node).find(found);
}

}  // namespace d4r::replay::bisect
