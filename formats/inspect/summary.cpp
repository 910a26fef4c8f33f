// One pass over the launches' records.
#include "formats/inspect/summary.h"

#include <ctime>
#include <functional>
#include <map>
#include <set>

#include "formats/inspect/launch_detail.h"
#include "formats/names.h"
#include "formats/output/terminal.h"
#include "formats/output/wording.h"

namespace d4r::inspect {
namespace {

constexpr std::size_t kernel_width = 60;

std::string time_text(std::int64_t seconds) {
    const std::time_t time = seconds;
    std::tm parts{};
    std::array<char, 64> characters{};
    if (gmtime_r(&time, &parts) != nullptr) {
        std::strftime(characters.data(), characters.size(), "%F %T UTC", &parts);
    }
    return characters.data();
}

std::string overview_text(const std::string& path, const ArchiveReader& archive, const Summary& summary) {
    const Provenance provenance = archive.provenance();
    std::string output =
        text("{}: {} in {}, {}\n", printable(path), counted(summary.launches, "launch", "launches"),
             counted(summary.frames, "frame"), summary.shortcomings().empty() ? "complete" : "INCOMPLETE");
    const auto line = [&output](std::string_view label, const std::string& value) {
        if (!value.empty()) {
            output += text("  {:<10}{}\n", label, printable(value));
        }
    };
    std::string command;
    for (const std::string& word : provenance.command) {
        command.append(command.empty() ? "" : " ").append(word);
    }
    line("program", command);
    line("device", device_text(provenance));
    line("driver", provenance.driver_path);
    if (provenance.start_time != 0) {
        line("recorded", text("{} by d4r {}", time_text(provenance.start_time), provenance.tool_version));
    }
    for (const auto& [name, value] : provenance.settings) {
        line("setting", text("{} = {}", name, value));
    }
    if (summary.frames != 0) {
        line("frames", text("{} to {}", summary.first_frame, summary.last_frame));
    }
    line("holds", text("{}, {}", counted(archive.modules().size(), "module"), counted(summary.resources, "resource")));
    if (const std::size_t images = archive.presented_frames().size(); images != 0) {
        line("presents",
             text("the presented {}", images == 1 ? "image of 1 frame" : text("images of {} frames", images)));
    }
    line("size", text("{} for {} of states before and after launches", byte_count_text(archive.file_bytes()),
                      byte_count_text(summary.state_bytes)));
    if (summary.lean_launches != 0) {
        line("lean", text("results are digests, which replay regenerates from the nearest of {}",
                          counted(summary.full_states, "full state")));
    }
    for (const auto& [reason, launches] : summary.kept_launches) {
        line("kept", text("the results of {} in full: {}", counted(launches, "launch", "launches"), reason));
    }
    for (const std::string& gap : summary.gaps) {
        line("gap", gap);
    }
    for (const Summary::CountedFlaw& flawed : summary.flaws) {
        line("flaw", text("{} from launch {} on, {}: {}", counted(flawed.launches, "launch", "launches"),
                          flawed.first_launch, name_of(flawed.flaw.kind), flawed.flaw.reason));
    }
    return output;
}

std::string kernel_table(const Summary& summary) {
    Table table({{"launches", Table::Align::right}, {"kernel"}, {"first grid"}, {"block"}});
    for (const Summary::Kernel& kernel : summary.kernels) {
        table.add_row({text("{}", kernel.launches), short_name(kernel.name, kernel_width),
                       dimensions_text(kernel.first_shape.grid), dimensions_text(kernel.first_shape.block)});
    }
    return table.render();
}

std::string launch_table(const ArchiveReader& archive, const std::vector<LaunchEntry>& entries) {
    constexpr auto right = Table::Align::right;
    Table table(
        {{"launch", right}, {"frame", right}, {"kernel"}, {"grid"}, {"block"}, {"reaches", right}, {"written"}});
    for (const LaunchEntry& entry : entries) {
        const Launch launch = archive.launch(entry);
        std::uint64_t reach = 0;
        std::uint64_t written = 0;
        for (const ResourceUse& use : launch.resources) {
            reach += use.before.size;
            written += use.before == use.after ? 0 : 1;
        }
        table.add_row({text("{}", launch.index), text("{}", launch.frame), short_name(launch.kernel, kernel_width),
                       dimensions_text(launch.shape.grid), dimensions_text(launch.shape.block), byte_count_text(reach),
                       text("{} of {}", written, counted(launch.resources.size(), "resource"))});
        for (const Flaw& flaw : launch.flaws) {
            table.add_note(2, text("  {}: {}", name_of(flaw.kind), printable(flaw.reason)));
        }
    }
    return table.render();
}

}  // namespace

Summary::Summary(const ArchiveReader& archive) : gaps(archive.gaps()) {
    std::set<std::uint64_t> frame_numbers;
    std::set<std::uint64_t> full_state_starts;
    std::set<ResourceId> resource_ids;
    std::map<std::string, std::size_t> kernel_places;
    std::map<std::pair<FlawKind, std::string>, std::size_t> flaw_places;
    for (const LaunchEntry& entry : archive.launches()) {
        Launch launch;
        try {
            launch = archive.launch(entry);
        } catch (const Error& error) {
            gaps.push_back(text("launch {} cannot be read: {}", entry.index, error.what()));
            continue;
        }
        ++launches;
        frame_numbers.insert(launch.frame);
        const std::size_t kernel = kernel_places.try_emplace(launch.kernel, kernels.size()).first->second;
        if (kernel == kernels.size()) {
            kernels.push_back({launch.kernel, 0, launch.shape});
        }
        ++kernels[kernel].launches;
        for (const ResourceUse& use : launch.resources) {
            resource_ids.insert(use.resource);
            state_bytes += use.before.size + use.after.size;
        }
        if (launch.lean) {
            ++lean_launches;
            full_state_starts.insert(launch.lean->full_state);
            if (!launch.lean->kept_because.empty()) {
                ++kept_launches[launch.lean->kept_because];
            }
        }
        bool incomplete = false;
        for (const Flaw& flaw : launch.flaws) {
            const std::size_t place = flaw_places.try_emplace({flaw.kind, flaw.reason}, flaws.size()).first->second;
            if (place == flaws.size()) {
                flaws.push_back({flaw, launch.index});
            }
            ++flaws[place].launches;
            incomplete = incomplete || flaw.kind != FlawKind::raced;
        }
        flawed_launches += launch.flaws.empty() ? 0 : 1;
        incomplete_launches += incomplete ? 1 : 0;
    }
    frames = frame_numbers.size();
    full_states = full_state_starts.size();
    resources = resource_ids.size();
    if (frames != 0) {
        first_frame = *frame_numbers.begin();
        last_frame = *frame_numbers.rbegin();
    }
}

std::vector<std::string> Summary::shortcomings() const {
    std::vector<std::string> reasons = gaps;
    if (incomplete_launches != 0) {
        reasons.push_back(text("{} marked as incomplete", counted(incomplete_launches, "launch is", "launches are")));
    }
    return reasons;
}

std::string info_text(const std::string& path, const ArchiveReader& archive,
                      const std::optional<std::vector<LaunchEntry>>& listed) {
    if (listed && listed->size() == 1) {
        return launch_text(archive, archive.launch(listed->front()));
    }
    const Summary summary(archive);
    std::string output = overview_text(path, archive, summary);
    if (summary.launches != 0) {
        output += '\n' + (listed ? launch_table(archive, *listed) : kernel_table(summary));
    }
    return output;
}

std::string info_json(const std::string& path, const ArchiveReader& archive,
                      const std::optional<std::vector<LaunchEntry>>& listed) {
    const Summary summary(archive);
    const auto kernel_json = [](const Summary::Kernel& kernel) {
        return Json::object({{"name", kernel.name}, {"launches", kernel.launches}});
    };
    const auto flaw_json = [](const Summary::CountedFlaw& flawed) {
        Json json = json_of(flawed.flaw);
        json.set("first_launch", flawed.first_launch);
        json.set("launches", flawed.launches);
        return json;
    };
    const auto kept_json = [](const auto& kept) {
        return Json::object({{"reason", kept.first}, {"launches", kept.second}});
    };
    const Json head = Json::object({{"schema", 1},
                                    {"archive", path},
                                    {"frames", summary.frames},
                                    {"launches", summary.launches},
                                    {"complete", summary.shortcomings().empty()},
                                    {"finished", archive.is_finished()},
                                    {"lean", summary.lean_launches != 0},
                                    {"full_states", summary.full_states},
                                    {"kept", Json::array_of(summary.kept_launches, kept_json)},
                                    {"first_frame", summary.first_frame},
                                    {"last_frame", summary.last_frame},
                                    {"presented_frames", Json::array_of(archive.presented_frames(), std::identity())},
                                    {"modules", archive.modules().size()},
                                    {"resources", summary.resources},
                                    {"file_bytes", archive.file_bytes()},
                                    {"state_bytes", summary.state_bytes},
                                    {"chunks", archive.stored_chunk_count()},
                                    {"gaps", Json::array_of(summary.gaps)},
                                    {"flawed_launches", summary.flawed_launches},
                                    {"flaws", Json::array_of(summary.flaws, flaw_json)},
                                    {"recording", json_of(archive.provenance())},
                                    {"kernels", Json::array_of(summary.kernels, kernel_json)}});
    if (!listed) {
        return head.document();
    }
    return head.document_with_list("launch_list", listed->size(), [&](std::size_t index) {
        return launch_json(archive, archive.launch((*listed)[index]));
    });
}

}  // namespace d4r::inspect
