// Compares chunks on all processors, and only those whose ids show that they matter.
#include "replay/judging.h"

namespace d4r::replay {
namespace {

using compare::ByteRange;

template <typename Item>
void add_new(std::vector<Item>& items, const std::vector<Item>& more) {
    for (const Item& item : more) {
        if (std::find(items.begin(), items.end(), item) == items.end()) {
            items.push_back(item);
        }
    }
}

std::vector<ByteRange> ranges_outside(std::span<const Output> outputs, const Resource& resource) {
    std::multimap<std::uint64_t, std::uint64_t> ends = {{resource.size, resource.size}};
    for (const Output& output : outputs) {
        if (output.resource == resource.id && output.range.offset < resource.size) {
            ends.emplace(output.range.offset, output.range.end());
        }
    }
    std::vector<ByteRange> gaps;
    std::uint64_t reached = 0;
    for (const auto& [start, end] : ends) {
        if (start > reached) {
            gaps.push_back({reached, start - reached});
        }
        reached = std::max(reached, end);
    }
    return gaps;
}

// Expands each chunk once, however many of the four states share it.
compare::Difference compare_chunk(std::uint64_t index, const std::array<const Snapshot*, 4>& states,
                                  const compare::Comparer& comparer, bool inherits) {
    std::array<ChunkBuffer, 4> buffers;
    std::array<ByteView, 4> views;
    for (std::size_t side = 0; side < states.size(); ++side) {
        std::size_t same = 0;
        while ((*states[same])[index].id != (*states[side])[index].id) {
            ++same;
        }
        views[side] = same < side ? views[same] : states[side]->view(index, buffers[side]);
    }
    return comparer.compare(index * chunk_bytes, {views[0], views[1], views[2], views[3]}, inherits);
}

}  // namespace

void Criteria::add(const Job& job) {
    const Substitution& substitution = job.substitution;
    tolerance = tolerance ? tolerance : substitution.tolerance;
    for (const auto& [resource, rule] : substitution.rules) {
        compare::ResourceRule& joint = rules[resource];
        add_new(joint.types, rule.types);
        add_new(joint.ignored, rule.ignored);
        joint.ignored_channels |= rule.ignored_channels;
    }
    for (const auto& [resource, use] : job.excerpt.resources) {
        if (!substitution.outputs.empty() && use.before != use.after) {
            add_new(rules[resource.id].ignored, ranges_outside(substitution.outputs, resource));
        }
    }
}

std::optional<compare::Difference> difference_between(const Transition& reference, const Transition& replay,
                                                      const Resource& resource, const Criteria& criteria, bool inherits,
                                                      WorkerPool& workers) {
    const auto rule = criteria.rules.find(resource.id);
    const compare::Comparer comparer(resource, rule == criteria.rules.end() ? compare::ResourceRule{} : rule->second);
    if (reference.after == replay.after ||
        (inherits && reference.before == reference.after && replay.before == replay.after)) {
        return std::nullopt;
    }
    // An image that either side wrote counts as a whole, so that its PSNR is that of the picture.
    inherits = inherits && resource.kind != ResourceKind::array;
    std::vector<std::uint64_t> chunks;
    for (std::uint64_t index = 0; index < replay.after.count(); ++index) {
        const ChunkId expected = reference.after[index].id;
        const ChunkId actual = replay.after[index].id;
        if (reference.before[index].id != expected || replay.before[index].id != actual ||
            (expected != actual && !inherits)) {
            chunks.push_back(index);
        }
    }
    std::vector<compare::Difference> parts(chunks.size());
    workers.for_each(chunks.size(), [&](std::uint64_t item) {
        parts[item] = compare_chunk(chunks[item], {&reference.before, &reference.after, &replay.before, &replay.after},
                                    comparer, inherits);
    });
    // Added up in the order of the chunks, so that the rounding of the errors does not depend on the threads.
    compare::Difference difference;
    for (const compare::Difference& part : parts) {
        difference += part;
    }
    return difference.differing_bytes == 0 ? std::nullopt : std::optional(std::move(difference));
}

}  // namespace d4r::replay
