// Stores snapshots, and writes the launches and transfers that they belong to.
#include "capture/recorder/archive_sink.h"

#include <algorithm>

namespace d4r::capture {

void ArchiveSink::write_early(const PendingLaunch& pending, const std::vector<std::shared_ptr<Piece>>& pieces) {
    RecordingContext& context = *pending.stream.context;
    if (const std::optional<Lean>& lean = pending.launch.lean) {
        states_.set_lean({lean->seed, lean->full_state});  // The hook may still be writing the rest.
    }
    const std::shared_lock alive(context.lifetime());
    for (std::size_t index = 0; index < pieces.size() && !context.is_destroyed(); ++index) {
        pass_on(*pieces[index], context);
    }
}

void ArchiveSink::write(PendingLaunch& pending, CUresult status, Timeline& timeline) {
    Launch& launch = pending.launch;
    RecordingContext& context = *pending.stream.context;
    if (launch.lean) {
        states_.set_lean(*launch.lean);
    }

    std::vector<StoredUse> uses;
    // The staging memory ends with the context.
    const std::shared_lock alive(context.lifetime());
    if (status == CUDA_ERROR_NOT_READY || context.is_destroyed()) {
        launch.flaws.push_back({FlawKind::incomplete, "the program or its context ended before the launch did"});
    } else {
        if (status != CUDA_SUCCESS) {
            launch.flaws.push_back({FlawKind::incomplete, text("its results are missing: the device failed with {}",
                                                               context.driver().describe(status))});
        }
        if (pending.reach) {
            uses = write_contents(pending, status == CUDA_SUCCESS);
        }
    }

    std::vector<ResourceId> resources;
    resources.reserve(launch.resources.size());
    for (const ResourceUse& use : launch.resources) {
        resources.push_back(use.resource);
    }
    const std::vector<std::string> races = timeline.take_races(*pending.activity, resources);
    if (!races.empty()) {
        launch.flaws.push_back({FlawKind::raced, text("{} ran on its memory at the same time", races.front())});
    }
    states_.in_order([this, launch = std::move(launch), uses = std::move(uses), module = pending.module,
                      owner = pending.stream.context]() mutable {
        archive_.describe_device(owner->device());
        if (module) {
            archive_.declare(*module);
        }
        for (std::size_t index = 0; index < uses.size(); ++index) {
            archive_.declare(*uses[index].resource);
            launch.resources[index].before = uses[index].before->content;
            launch.resources[index].after = uses[index].after->content;
        }
        archive_.write(launch);
    });
}

// Of a failed stream, only what the hook saw arrive can be trusted: that is the state that reproduces the fault.
std::vector<ArchiveSink::StoredUse> ArchiveSink::write_contents(PendingLaunch& pending, bool has_results) {
    Launch& launch = pending.launch;
    Reach& reach = *pending.reach;
    RecordingContext& context = *pending.stream.context;
    const auto omit = [&](const LiveResource& resource, std::string_view reason) {
        launch.flaws.push_back({FlawKind::incomplete, text("{} is missing: {}", describe(resource), reason)});
    };

    // All inputs come first, lest a lean archive take one of them for a copy of this launch's own output.
    std::vector<std::pair<ResourceUse, SnapshotPair*>> inputs;
    for (std::size_t index = 0; index < (has_results ? reach.resources().size() : pending.followed); ++index) {
        const ReachedResource reached = reach.resources()[index];
        const auto found = pending.snapshots.find(reached.use.resource);
        if (found == pending.snapshots.end()) {
            omit(*reached.resource,
                 "the stream was held by a wait, and the program has more memory than --max-reach lets through");
        } else if (Snapshot& before = found->second.before; !pass_on(before, context, has_results)) {
            omit(*reached.resource, before.failure);
        } else {
            if (index >= pending.followed) {
                reach.follow(reached.use.resource, before.references());
            }
            inputs.emplace_back(reached.use, &found->second);
        }
    }
    std::vector<StoredUse> uses;
    for (const auto& [use, pair] : inputs) {
        const bool has_after = has_results && pair->after.result;
        if (has_after && !pass_on(pair->after, context, true)) {
            omit(*pair->resource, pair->after.failure);
        } else {
            launch.resources.push_back(use);
            uses.push_back({pair->resource, pair->before.result, has_after ? pair->after.result : pair->before.result});
        }
    }

    const auto is_stored = [&](ResourceId resource) {
        return std::any_of(launch.resources.begin(), launch.resources.end(),
                           [resource](const ResourceUse& use) { return use.resource == resource; });
    };
    std::copy_if(reach.objects().begin(), reach.objects().end(), std::back_inserter(launch.objects),
                 [&](const ImageObject& object) { return is_stored(object.resource); });
    for (const std::string& reason : reach.omissions()) {
        launch.flaws.push_back({FlawKind::incomplete, reason});
    }
    return uses;
}

// False if the snapshot is not whole.
bool ArchiveSink::pass_on(Snapshot& snapshot, RecordingContext& context, bool has_arrived) {
    for (const std::shared_ptr<Piece>& piece : snapshot.pieces) {
        if (!snapshot.failure.empty() || !(has_arrived || piece->is_harvested)) {
            return false;
        }
        pass_on(*piece, context);
    }
    return snapshot.failure.empty() && snapshot.result->is_whole;
}

void ArchiveSink::pass_on(Piece& piece, RecordingContext& context) {
    if (std::exchange(piece.is_passed_on, true)) {
        return;
    }
    piece.harvest(context);
    // Neighbours are alike, and are packed together.
    std::ranges::sort(piece.chunks, {}, &SeenChunk::index);
    auto keeper = std::make_shared<std::pair<std::shared_ptr<void>, std::vector<PoolBlock>>>(context.reading_token(),
                                                                                             std::move(piece.staging));
    states_.update(piece.result->track, {piece.result->origin, std::move(piece.chunks), std::move(keeper)});
    if (piece.is_last) {
        piece.result->is_whole = true;
        states_.in_order([this, result = piece.result] { result->content = states_.content_of(*result->track); });
    }
}

void ArchiveSink::write(const PendingTransfer& pending) {
    states_.in_order([this, pending] {
        archive_.declare(*pending.destination);
        if (pending.source) {
            archive_.declare(*pending.source);
        }
        archive_.writer().write(pending.transfer);
    });
}

}  // namespace d4r::capture
