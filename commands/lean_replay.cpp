// Swaps the paths of lean archives for those of full ones, and their names back into the report.
#include "commands/lean_replay.h"

#include <algorithm>

#include "formats/archive/lean_archive.h"
#include "replay/shards.h"

namespace d4r {
namespace {

bool is_lean_file(const std::string& archive) {
    try {
        return is_lean(ArchiveReader(archive));
    } catch (const Error&) {
        return false;  // the replay meets the same error, and reports it
    }
}

void rename_in(compare::Report& report, const std::string& path, const std::string& name) {
    const auto rename = [&](std::string& words) {
        if (const std::size_t place = words.find(path); place != std::string::npos) {
            words.replace(place, path.size(), name);
        }
    };
    for (std::string* words : {&report.archive, &report.reference, &report.failure}) {
        rename(*words);
    }
    for (compare::LaunchResult& launch : report.launches) {
        rename(launch.message);
        std::ranges::for_each(launch.warnings, rename);
    }
}

}  // namespace

std::string LeanReplay::with_states(const std::string& archive, const Selection& selection) {
    if (!is_lean_file(archive)) {
        return archive;
    }
    try {
        std::vector<std::uint64_t> launches;
        for (const LaunchEntry& entry : ArchiveReader(archive).launches(selection)) {
            launches.push_back(entry.index);
        }
        Regenerated& known = regenerated_[archive];
        if (!known.archive || !std::ranges::includes(known.launches, launches)) {
            known = {std::move(launches), regeneration_.open(archive, selection)};
        }
        return known.archive->path();
    } catch (const Error& error) {
        fail("{}: {}", archive, error.what());
    }
}

compare::Report LeanReplay::replay(replay::ReplayOptions& options) {
    replay::ReferenceOptions& settings = regeneration_.settings;
    settings.threads = options.threads;
    settings.timeout = options.timeout;
    settings.restart = options.restart;
    if (const auto device = options.devices.find("cuda"); device != options.devices.end()) {
        settings.device = device->second;
    }

    const std::string archive = options.archive;
    const std::string reference = options.reference;
    const bool has_reference = options.reference_kind == compare::ReferenceKind::archive;
    if (!is_lean_file(archive) && !(has_reference && is_lean_file(reference))) {
        return replay::replay(options);
    }
    compare::Report outline;
    outline.archive = archive;
    outline.gates = options.gates;
    outline.shard = options.shard;
    try {
        const Selection needed = options.shard ? replay::selection_of_shard(options, outline) : options.selection;
        options.archive = with_states(archive, needed);
        options.reference = has_reference ? with_states(reference, needed) : reference;
    } catch (const Error& error) {
        outline.failure = error.what();
        return outline;
    }
    compare::Report report = replay::replay(options);
    rename_in(report, options.archive, archive);
    rename_in(report, options.reference, reference);
    // Each shard has a full archive of its own, so the lean one says what job they share.
    report.shard = outline.shard;
    return report;
}

}  // namespace d4r
