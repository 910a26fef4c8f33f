// Reads from the replay's jobs what each side ran, on what, and from which state.
#include "replay/bisect/parties.h"

#include <algorithm>

#include "replay/bisect/pairing.h"

namespace d4r::replay::bisect {
namespace {

Party party_for(const Evidence& evidence, const Job& job) {
    Party party{job.step->backend, &job, job.work};
    const cpu::Numerics recorded = numerics_for(evidence.setup.archive.provenance());
    party.numerics =
        job.device->capabilities().has_numerics ? evidence.setup.options.numerics.value_or(recorded) : recorded;
    party.name = party.is_on_cpu() ? cpu_name(party.numerics) : party.name;
    party.name = job.step->is_native() ? text("{} on {}", job.step->coverage.entry, party.name) : party.name;
    return party;
}

}  // namespace

std::string cpu_name(cpu::Numerics numerics) {
    return text("cpu ({} numerics)", numerics_names().at(raw(numerics)));
}

std::array<Party, 2> parties_in(const Evidence& evidence) {
    std::array<Party, 2> parties;
    Party& reference = parties[expected_side];
    if (!evidence.reference_jobs.empty()) {
        reference = party_for(evidence, evidence.reference_jobs.front());
    } else {
        std::vector<Resource> resources;
        std::ranges::transform(evidence.whole.resources, std::back_inserter(resources), &Reached::resource);
        reference.name = evidence.setup.reference_archive ? evidence.setup.options.reference : "the recording";
        reference.work = work_for(evidence.whole.launches.front(), resources);
        reference.numerics =
            numerics_for((evidence.setup.reference_archive ? *evidence.setup.reference_archive : evidence.setup.archive)
                             .provenance());
    }
    for (const auto& [resource, transition] : evidence.expected) {
        reference.start.emplace(resource, transition.before);
        reference.after.emplace(resource, transition.after);
    }
    Party& replay = parties[actual_side] = party_for(evidence, evidence.jobs.front());
    replay.start = evidence.replayed.empty() ? reference.start : evidence.replayed.front().start;
    replay.after = evidence.replayed.empty() ? Snapshots() : evidence.replayed.front().end;
    for (Party& party : parties) {
        for (const Resource& resource : party.work.resources) {
            party.start.try_emplace(resource.id, Snapshot::zeros(resource.size));
        }
        // A replacement need not reach the byte that it fails to write.
        for (const Reached& reached : evidence.whole.resources) {
            if (std::ranges::count(party.work.plan.resources, reached.resource.id) == 0) {
                party.start.try_emplace(reached.resource.id, reference.start.at(reached.resource.id));
                party.work.plan.resources.push_back(reached.resource.id);
                party.work.resources.push_back(reached.resource);
            }
        }
    }
    return parties;
}

std::optional<compare::FirstDivergence> divergence_of_stages(const Evidence& evidence) {
    const std::optional<compare::ProbeReport>& probes = evidence.result.probes;
    const compare::StageOutcome* const stage = probes ? probes->first_different() : nullptr;
    if (!probes || stage == nullptr || stage->mismatches.empty()) {
        return std::nullopt;
    }
    const compare::StageMismatch& mismatch = stage->mismatches.front();
    const Dimensions shape = evidence.whole.launches.front().shape.block;
    compare::FirstDivergence found;
    found.depth = compare::BisectDepth::stage;
    found.stage = stage->name;
    found.instruction.line = stage->line;
    found.block = mismatch.block;
    found.thread = {mismatch.thread % shape.x, mismatch.thread / shape.x % shape.y,
                    mismatch.thread / shape.x / shape.y};
    found.thread_number = mismatch.thread;
    found.execution = mismatch.execution;
    found.register_name = mismatch.register_name;
    found.result = {mismatch.register_name, mismatch.type, mismatch.expected, mismatch.actual, true};
    found.expected_from = probes->reference;
    found.actual_from = probes->replay;
    if (!stage->misplaced.empty()) {
        found.notes.push_back(text("The values are right, but {}.", stage->misplaced));
    }
    return found;
}

}  // namespace d4r::replay::bisect
