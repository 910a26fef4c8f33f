// Recomputes one f32 or f64 sum on the host, from the factors of the product that it takes.
#include "replay/bisect/refusion.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "replay/bisect/dependencies.h"

namespace d4r::replay::bisect {
namespace {

constexpr std::size_t most_candidates = 400;

struct Candidate {
    std::set<SiteIndex> sums;
    SiteIndex product = no_index;  // to fuse into them; if none, they are rounded twice

    // NOLINTNEXTLINE(modernize-use-nullptr): it takes the 0 that an ordering is compared with for a pointer
    friend auto operator<=>(const Candidate&, const Candidate&) = default;
};

class OtherFusion : public Tamperer {
public:
    OtherFusion(const Listing& listing, const Candidate& candidate)
        : listing_(listing), candidate_(candidate), is_needed_(listing.register_count()) {
        const auto need_inputs = [&](SiteIndex site) {
            for (const SiteInput& input : listing[site].inputs) {
                is_needed_[input.reg] = true;
            }
        };
        std::ranges::for_each(candidate.sums, need_inputs);
        if (candidate.product != no_index) {
            need_inputs(candidate.product);
            product_register_ = listing[candidate.product].outputs.front().reg;
        }
    }

    // The executor frees a register that only a fused sum would have read, so values are kept as they are written.
    void ran(SiteIndex site, std::uint32_t warp, const cpu::Execution& execution) override {
        const RegisterId first_register = listing_.routine_of(site).first_register;
        const std::vector<SiteOutput>& outputs = listing_[site].outputs;
        const bool is_sum = candidate_.sums.contains(site);
        if (!is_sum &&
            std::ranges::none_of(outputs, [&](const SiteOutput& output) { return is_needed_[output.reg]; })) {
            return;
        }
        for (const unsigned lane : cpu::Lanes(execution.lanes)) {
            Thread& thread = threads_[warp * cpu::warp_size + lane];
            if (site == candidate_.product) {
                thread.factors = {operand(thread, site, 1), operand(thread, site, 2)};
            }
            if (is_sum && (candidate_.product == no_index || thread.holds_product)) {
                const bool is_double = listing_[site].instruction->type() == ptx::Type::f64;
                execution.set_value(outputs.front().reg - first_register, lane,
                                    is_double ? sum_of<double, std::uint64_t>(thread, site)
                                              : sum_of<float, std::uint32_t>(thread, site));
            }
            for (const SiteOutput& output : outputs) {
                thread.values[output.reg] = execution.value(output.reg - first_register, lane);
                thread.holds_product =
                    output.reg == product_register_ ? site == candidate_.product : thread.holds_product;
            }
        }
    }

private:
    struct Thread {
        std::map<RegisterId, std::uint64_t> values;
        std::array<std::uint64_t, 2> factors{};
        bool holds_product = false;
    };

    RegisterId register_at(SiteIndex site, unsigned position) const {
        const ptx::Operand& written = listing_[site].instruction->operands[position];
        return written.is_register() ? listing_.routine_of(site).first_register + written.index : no_index;
    }

    std::uint64_t operand(Thread& thread, SiteIndex site, unsigned position) const {
        const RegisterId reg = register_at(site, position);
        return reg != no_index ? thread.values[reg] : listing_[site].instruction->operands[position].value;
    }

    template <typename Float, typename Bits>
    std::uint64_t sum_of(Thread& thread, SiteIndex sum) const {
        const auto number = [](std::uint64_t bits) { return std::bit_cast<Float>(static_cast<Bits>(bits)); };
        const Float sign = listing_[sum].instruction->opcode == ptx::Opcode::sub ? -1 : 1;
        const Float first = number(operand(thread, sum, 1));
        const Float second = sign * number(operand(thread, sum, 2));
        if (candidate_.product == no_index) {
            return std::bit_cast<Bits>(first + second);
        }
        const bool comes_first = register_at(sum, 1) == product_register_;
        const Float factor = (comes_first ? 1 : sign) * number(thread.factors[0]);
        return std::bit_cast<Bits>(std::fma(factor, number(thread.factors[1]), comes_first ? second : first));
    }

    const Listing& listing_;
    Candidate candidate_;
    std::vector<bool> is_needed_;  // by register
    RegisterId product_register_ = no_index;
    std::map<std::uint32_t, Thread> threads_;
};

// Each sum alone, and all those of one product together, since ptxas decides for them as one.
std::set<Candidate> candidates_in(const Trace& trace, const Node& start) {
    std::set<Candidate> candidates;
    std::map<SiteIndex, std::set<SiteIndex>> sums_of_products;
    walk_back(trace, {start}, [&](const Node& node) {
        const SiteIndex site = trace.events[node.event].site;
        const ptx::Instruction& instruction = *(*trace.listing)[site].instruction;
        const bool is_wide = instruction.type() == ptx::Type::f32 || instruction.type() == ptx::Type::f64;
        if (!is_fusable_sum(instruction) || !is_wide || instruction.has(ptx::Modifier::sat)) {
            return true;
        }
        if (trace.fused[site]) {
            candidates.insert(Candidate{.sums = {site}});
        }
        for (const SiteInput& input : (*trace.listing)[site].inputs) {
            const std::optional<Node> term = trace.producer(node.event, input.reg, node.lane);
            const ptx::Instruction* const source = term ? trace.site_of(term->event).instruction : nullptr;
            if (term && input.role == Role::data && source->opcode == ptx::Opcode::mul && is_fusable_product(*source)) {
                candidates.insert(Candidate{{site}, trace.events[term->event].site});
                sums_of_products[trace.events[term->event].site].insert(site);
            }
        }
        return candidates.size() < most_candidates;
    });
    for (const auto& [product, sums] : sums_of_products) {
        if (sums.size() > 1) {
            candidates.insert(Candidate{sums, product});
            candidates.insert(Candidate{sums});
        }
    }
    return candidates;
}

// Over the bytes that the traced blocks wrote.
std::uint64_t mismatches(const Trace& trace, const Snapshots& states, const Snapshots& target) {
    std::map<ResourceId, std::array<SnapshotEditor, 2>> readers;
    std::uint64_t count = 0;
    for (const Access& access : trace.accesses) {
        const ResourceId resource = access.location.resource;
        if (!access.writes() || !target.contains(resource)) {
            continue;
        }
        if (!readers.contains(resource)) {
            readers.emplace(resource,
                            std::array{SnapshotEditor(states.at(resource)), SnapshotEditor(target.at(resource))});
        }
        std::array<Bytes, 2> bytes = {Bytes(access.size), Bytes(access.size)};
        readers.at(resource)[0].read(access.location.offset, bytes[0]);
        readers.at(resource)[1].read(access.location.offset, bytes[1]);
        count += bytes[0] != bytes[1] ? 1 : 0;
    }
    return count;
}

}  // namespace

bool agrees_with_all_writes(Model& model, const Trace& trace, const Snapshots& target) {
    const RunEnd end = model.run(nullptr, trace.blocks);
    return end.after && mismatches(trace, *end.after, target) == 0;
}

std::optional<TracedRun> trace_with_other_fusion(Model& model, const TracedRun& run, Location byte,
                                                 const Snapshots& target) {
    const Trace& trace = run.trace;
    if (!run.end.after || !trace.last_writes.contains(byte) || model.needs_whole_grid()) {
        return std::nullopt;
    }
    std::optional<Candidate> best;
    std::uint64_t fewest = mismatches(trace, *run.end.after, target);
    for (const Candidate& candidate : candidates_in(trace, trace.node_of(trace.last_writes.at(byte)))) {
        OtherFusion change(model.listing(), candidate);
        const RunEnd end = run_tampered(model, trace.blocks, change);
        if (!end.after || byte_at(*end.after, byte) != byte_at(target, byte)) {
            continue;
        }
        if (const std::uint64_t count = mismatches(trace, *end.after, target); count < fewest) {
            best = candidate;
            fewest = count;
        }
        if (fewest == 0) {
            break;
        }
    }
    if (!best) {
        return std::nullopt;
    }
    OtherFusion change(model.listing(), *best);
    TracedRun changed = record(model, trace.blocks, std::span(&byte, 1), &change);
    for (const SiteIndex sum : best->sums) {
        changed.trace.fused[sum] = best->product != no_index;
    }
    return changed;
}

}  // namespace d4r::replay::bisect
