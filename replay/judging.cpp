// Joins the rules of an engine's jobs with those of the command line, and hands snapshots to compare/.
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

void Criteria::add(const compare::Gates& gates, const Excerpt& whole) {
    std::optional<compare::Tolerance> given;
    for (const Launch& launch : whole.launches) {
        given = given ? given : gates.limits_of(launch.kernel);
        for (const ResourceUse& use : launch.resources) {
            gates.add_rules(launch.kernel, whole.find(use.resource)->resource, use, rules[use.resource]);
        }
    }
    tolerance = given ? given : tolerance;
}

std::optional<compare::Difference> difference_between(const Transition& reference, const Transition& replay,
                                                      const Resource& resource, const Criteria& criteria, bool inherits,
                                                      WorkerPool& workers, bool wants_ssim) {
    const auto found = criteria.rules.find(resource.id);
    const compare::ResourceRule rule = found == criteria.rules.end() ? compare::ResourceRule{} : found->second;
    // A rule that does not suit the resource is refused even where nothing differs.
    const compare::Comparer checked(resource, rule);
    if (reference.after == replay.after ||
        (inherits && reference.before == reference.after && replay.before == replay.after)) {
        return std::nullopt;
    }
    const SnapshotState reference_before(reference.before);
    const SnapshotState expected(reference.after);
    const SnapshotState before(replay.before);
    const SnapshotState actual(replay.after);
    const compare::States states{reference_before, expected, before, actual};
    compare::Difference difference = compare::compare_states(states, resource, rule, inherits, workers);
    if (wants_ssim) {
        compare::add_ssim(states, resource, rule, difference, workers);
    }
    return difference.differing_bytes == 0 ? std::nullopt : std::optional(std::move(difference));
}

}  // namespace d4r::replay
