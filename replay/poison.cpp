// Follows the launches' footprints in order: a byte is safe to scramble if it is written before anything reads it.
#include "replay/poison.h"

namespace d4r::replay {
namespace {

// Keeps, for each byte, what the first launch that touched it did.
void add_later(Footprint& earlier, const Footprint& later) {
    for (const auto& [place, touches] : later) {
        std::vector<Touch>& known = earlier[place];
        known.resize(touches.size());
        for (std::size_t at = 0; at < touches.size(); ++at) {
            known[at] = known[at] == Touch::none ? touches[at] : known[at];
        }
    }
}

// Never zero, and with the high bits that make a floating-point value far off.
std::byte flip_at(std::uint64_t offset) {
    return static_cast<std::byte>((offset + 1) * 0x9e3779b97f4a7c15 >> 56 | 0x40);
}

}  // namespace

Poison::Poison(const Excerpt& excerpt, RecordedStates& states, Device& tracer,
               const std::map<ResourceId, compare::ResourceRule>& rules) {
    Footprint footprint;
    for (const Launch& launch : excerpt.launches) {
        std::vector<Resource> resources;
        Snapshots before;
        for (const ResourceUse& use : launch.resources) {
            resources.push_back(excerpt.find(use.resource)->resource);
            before.emplace(use.resource, states.of(use.before));
        }
        const Work work = work_for(launch, resources);
        tracer.prepare(work);
        add_later(footprint, tracer.trace(before));
    }
    for (const auto& [place, touches] : footprint) {
        const auto [resource, chunk] = place;
        const Reached& reached = *excerpt.find(resource);
        const auto rule = rules.find(resource);
        Bytes ignored;
        if (rule != rules.end()) {
            ignored =
                compare::Comparer(reached.resource, rule->second).ignored_bits(chunk * chunk_bytes, touches.size());
        }
        ignored.resize(touches.size());
        Bytes flips(touches.size());
        const std::uint64_t earlier_count = byte_count_;
        for (std::size_t at = 0; at < touches.size(); ++at) {
            if (touches[at] == Touch::written && ignored[at] == std::byte{}) {
                flips[at] = flip_at(chunk * chunk_bytes + at);
                ++byte_count_;
            }
        }
        if (byte_count_ != earlier_count) {
            doses_[resource].recorded_after = states.of(reached.use.after);
            doses_[resource].flips.emplace(chunk, std::move(flips));
        }
    }
}

Snapshot Poison::applied_to(ResourceId resource, const Snapshot& state) const {
    const auto dose = doses_.find(resource);
    if (dose == doses_.end()) {
        return state;
    }
    SnapshotEditor editor(state);
    ChunkBuffer buffer;
    for (const auto& [chunk, flips] : dose->second.flips) {
        const ByteView after = dose->second.recorded_after.view(chunk, buffer);
        const MutableByteView bytes = editor.chunk(chunk);
        for (std::size_t at = 0; at < flips.size(); ++at) {
            bytes[at] = flips[at] == std::byte{} ? bytes[at] : after[at] ^ flips[at];
        }
    }
    return editor.finish();
}

}  // namespace d4r::replay
