// One pass forwards finds who produced each digest, and one backwards keeps those that the selection depends on.
#include "replay/regenerate/lean_plan.h"

#include <algorithm>
#include <map>
#include <set>

namespace d4r::replay {
namespace {

std::vector<LaunchEntry> since_full_states(const ArchiveReader& archive, std::span<const LaunchEntry> selected) {
    std::map<std::uint64_t, std::uint64_t> ends;  // by start
    for (const LaunchEntry& entry : selected) {
        std::uint64_t start = entry.index;
        try {
            if (const Launch launch = archive.launch(entry); launch.lean) {
                start = std::min(start, launch.lean->full_state);
            }
        } catch (const Error&) {
            start = entry.index;  // the damage is reported when that launch's turn comes
        }
        std::uint64_t& end = ends[std::max<std::uint64_t>(start, 1)];
        end = std::max<std::uint64_t>({end, entry.index, 1});
    }
    std::string list;
    for (const auto& [start, end] : ends) {
        list += text("{}{}-{}", list.empty() ? "" : ",", start, end);
    }
    return list.empty() ? std::vector<LaunchEntry>() : archive.launches({.launches = {list, "launches"}});
}

}  // namespace

bool DigestTest::operator()(ChunkId id) {
    if (is_constant(id)) {
        return false;
    }
    const auto [known, is_new] = known_.try_emplace(id);
    if (is_new) {
        known->second = !archive_.has_chunk(id);
    }
    return known->second;
}

LeanPlan::LeanPlan(const ArchiveReader& archive, std::span<const LaunchEntry> selected) {
    DigestTest is_digest(archive);
    std::unordered_map<ChunkId, std::size_t, ChunkIdHash> producers;
    std::vector<LeanStep> candidates;
    std::vector<std::set<std::size_t>> suppliers;
    for (const LaunchEntry& entry : since_full_states(archive, selected)) {
        const std::size_t position = candidates.size();
        LeanStep& step = candidates.emplace_back(
            LeanStep{entry, std::ranges::binary_search(selected, entry.index, {}, &LaunchEntry::index)});
        std::set<std::size_t>& own_suppliers = suppliers.emplace_back();
        const auto consume = [&](ChunkId id) {
            if (const auto producer = producers.find(id); producer != producers.end()) {
                own_suppliers.insert(producer->second);
                last_uses[id] = entry.index;
            }
        };
        try {
            const Launch launch = archive.launch(entry);
            std::vector<ChunkId> produced;
            for (const ResourceUse& use : launch.resources) {
                const std::vector<ChunkId> before = archive.chunks_of(use.before);
                std::ranges::for_each(before, consume);
                const std::vector<ChunkId> after =
                    use.after == use.before ? std::vector<ChunkId>() : archive.chunks_of(use.after);
                for (std::size_t index = 0; index < std::min(before.size(), after.size()); ++index) {
                    if (is_produced(launch, before[index], after[index], is_digest)) {
                        produced.push_back(after[index]);
                    } else {
                        consume(after[index]);
                    }
                }
            }
            for (const ChunkId id : produced) {
                producers[id] = position;
            }
            step.produces = !produced.empty();
        } catch (const Error&) {
            continue;  // likewise
        }
    }

    std::vector<bool> is_needed(candidates.size());
    for (std::size_t position = candidates.size(); position-- > 0;) {
        if (is_needed[position] || candidates[position].is_selected) {
            steps.push_back(candidates[position]);
            for (const std::size_t supplier : suppliers[position]) {
                is_needed[supplier] = true;
            }
        }
    }
    std::ranges::reverse(steps);
}

}  // namespace d4r::replay
