// Plans the stages of a replay, or of one shard of it.
#include "replay/planning.h"

#include <algorithm>

#include "formats/names.h"
#include "replay/shards.h"

namespace d4r::replay {
namespace {

void require_matches(Engine* engine, const EngineFactory& make, const std::string& name, const ReplayOptions& options) {
    std::vector<std::string> unmatched = engine == nullptr ? std::vector<std::string>() : engine->unmatched_entries();
    for (std::size_t index = 0; index < options.other_archives.size() && !unmatched.empty(); ++index) {
        const ArchiveReader other(options.other_archives[index]);
        const std::vector<std::string> there = make(other)->unmatched_entries();
        std::erase_if(unmatched, [&there](const std::string& entry) {
            return std::find(there.begin(), there.end(), entry) == there.end();
        });
    }
    if (!unmatched.empty()) {
        fail("{}: {} matches no launch of {}{}; d4r-archive info lists its kernels", name, unmatched.front(),
             options.archive, unmatched.size() == 1 ? "" : text(", nor do {} more", unmatched.size() - 1));
    }
}

// What could have been selected, for a selection that matches nothing.
std::string contents_hint(const ArchiveReader& archive) {
    constexpr std::size_t most_read = 1000;
    constexpr std::size_t most_named = 16;
    const std::vector<LaunchEntry> entries = archive.launches();
    std::vector<std::string> kernels;
    std::string names;
    for (const LaunchEntry& entry : std::span(entries).first(std::min(entries.size(), most_read))) {
        const std::string kernel = archive.launch(entry).kernel;
        if (kernels.size() < most_named && std::ranges::count(kernels, kernel) == 0) {
            names += (kernels.empty() ? "" : ", ") + short_name(kernel, 40);
            kernels.push_back(kernel);
        }
    }
    return text("The archive has frames {} to {} and launches {} to {}, and its first kernels are {}.",
                entries.front().frame, entries.back().frame, entries.front().index, entries.back().index, names);
}

}  // namespace

void plan_stages(Setup& setup, compare::Report& report) {
    const ReplayOptions& options = setup.options;
    report.recording = setup.archive.provenance();
    report.gaps = setup.archive.gaps();
    report.recorded_launches = setup.archive.launch_count();
    report.resources = setup.schedule.resources;
    if (setup.schedule.launches.empty() && report.recorded_launches != 0 && !options.gates.allow_empty &&
        !options.shard) {
        report.warnings.push_back(contents_hint(setup.archive));
    }
    if (options.reference_kind == compare::ReferenceKind::archive) {
        try {
            report.reference_driver = setup.reference_archive.emplace(options.reference).provenance().driver_kind;
        } catch (const Error& error) {
            fail("--reference {}: {}; it takes recorded, cpu, cuda or an archive", options.reference, error.what());
        }
    }
    setup.engine = options.make_engine ? options.make_engine(setup.archive) : nullptr;
    setup.baseline = options.make_baseline ? options.make_baseline(setup.archive) : nullptr;
    require_matches(setup.engine.get(), options.make_engine, options.engine, options);
    require_matches(setup.baseline.get(), options.make_baseline, options.reference, options);
    const bool computes_reference = setup.baseline || options.reference_kind == compare::ReferenceKind::backend;
    const std::span<const LaunchEntry> launches = setup.schedule.launches;
    setup.stages = stages_for(steps_for(launches, setup.engine.get()),
                              steps_for(computes_reference ? launches : launches.first(0), setup.baseline.get()));
    options.gates.require_kernels([&](const KernelPattern& kernel) {
        const auto has_it = [&kernel](const ArchiveReader& archive) {
            return !archive.launches({.kernel = kernel}).empty();
        };
        return has_it(setup.archive) || std::ranges::any_of(options.other_archives, [&](const std::string& path) {
                   return has_it(ArchiveReader(path));
               });
    });
    keep_shard(setup, report);
}

Selection selection_of_shard(const ReplayOptions& options, compare::Report& report) {
    Setup setup(options);
    plan_stages(setup, report);
    // A shard's stages are consecutive. One with none selects a launch that no archive has.
    std::uint64_t first = UINT64_MAX;
    std::uint64_t last = UINT64_MAX;
    if (!setup.stages.empty()) {
        first = setup.schedule.launches[setup.stages.front().first].index;
        last = setup.schedule.launches[setup.stages.back().first + setup.stages.back().count - 1].index;
    }
    std::string list;
    for (const NumberRanges::Range range : options.selection.launches.ranges()) {
        if (range.first <= last && range.last >= first) {
            list += text("{}-{},", std::max(range.first, first), std::min(range.last, last));
        }
    }
    return {options.selection.frames, {text("{}{}", list, last), "--shard"}, options.selection.kernel};
}

}  // namespace d4r::replay
