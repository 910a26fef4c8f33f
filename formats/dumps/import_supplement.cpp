// Imports a folder that `export` wrote: arguments, shapes and states from its files, and all else from its supplement.
#include <algorithm>

#include "formats/dumps/import_target.h"
#include "formats/dumps/layout.h"

namespace d4r::dumps {
namespace {

// Takes a use's states from the files. Where the launch left it unchanged, the one file stands for both.
void take_states(const LaunchLayout& layout, std::size_t place, const Resource& resource,
                 const std::filesystem::path& folder, Launch& launch, ArchiveCopier& copier, ImportTarget& target) {
    const auto from_file = [&](StateMoment moment) -> std::optional<Content> {
        const auto file = std::ranges::find_if(layout.files, [&](const PlacedFile& candidate) {
            return candidate.use == place && candidate.is_after == (moment == StateMoment::after);
        });
        if (file == layout.files.end()) {
            return std::nullopt;
        }
        return target.store_state(launch, resource, moment, folder / file->path)
            .value_or(missing_content(resource.size));
    };
    const std::optional<Content> before = from_file(StateMoment::before);
    const std::optional<Content> after = from_file(StateMoment::after);
    ResourceUse& use = launch.resources[place];
    const bool is_unchanged = use.before == use.after;
    use.after = after ? *after : copier.copy(use.after, element_bytes_of(resource));
    use.before = before ? *before : is_unchanged ? use.after : copier.copy(use.before, element_bytes_of(resource));
}

}  // namespace

std::optional<Provenance> import_with_supplement(const DumpedCapture& capture, const std::filesystem::path& folder,
                                                 ImportTarget& target) {
    if (std::error_code ignored; !std::filesystem::is_regular_file(folder / supplement_name, ignored)) {
        return std::nullopt;
    }
    try {
        const ArchiveReader supplement(folder / supplement_name);
        const std::vector<std::string> gaps = supplement.gaps();
        if (gaps.empty() || !gaps.front().starts_with(supplement_gap) || !supplement.is_finished()) {
            fail("it is not a whole supplement");
        }
        const Dialect dialect = gaps.front().ends_with(name_of(Dialect::windows)) ? Dialect::windows : Dialect::bridge;
        const std::vector<LaunchEntry> entries = supplement.launches();

        std::map<std::pair<std::uint64_t, std::string>, const DumpedLaunch*> dumped;
        for (const DumpedLaunch& launch : capture.launches) {
            dumped.emplace(std::pair(launch.sequence, launch.kernel), &launch);
        }
        std::size_t described = 0;
        LayoutPlanner first_pass(dialect);
        for (const LaunchEntry& entry : entries) {
            const Launch launch = supplement.launch(entry);
            const LaunchLayout layout = first_pass.place(launch, resources_of(supplement, launch));
            described += dumped.count({layout.sequence, layout.kernel});
        }
        if (described != dumped.size()) {
            target.note(text("a {} that describes all of its launches, so that file is not used", supplement_name));
            return std::nullopt;
        }

        ArchiveCopier copier(supplement, target.writer);
        LayoutPlanner planner(dialect);
        for (const LaunchEntry& entry : entries) {
            Launch launch = supplement.launch(entry);
            const std::vector<Resource> resources = resources_of(supplement, launch);
            const LaunchLayout layout = planner.place(launch, resources);
            const auto found = dumped.find({layout.sequence, layout.kernel});
            if (found == dumped.end()) {
                target.note_for_launch("the files of a launch that was exported just before it");
                continue;
            }
            if (!found->second->folder.empty()) {
                launch.arguments = found->second->arguments;
                const bool cooperative = launch.shape.cooperative;
                launch.shape = found->second->shape;
                launch.shape.cooperative = cooperative;
            }
            for (std::size_t place = 0; place < resources.size(); ++place) {
                take_states(layout, place, resources[place], folder, launch, copier, target);
            }
            copier.write(entry, launch);
            target.count(launch);
        }
        for (const std::string& gap : std::span(gaps).subspan(1)) {
            target.writer.write_gap(gap);
        }
        return supplement.provenance();
    } catch (const Error& error) {
        fail("{}: {}; remove that file to import the dumps alone", (folder / supplement_name).string(), error.what());
    }
}

}  // namespace d4r::dumps
