// Names a frame's launches, and finds their weights: what they point to in allocations that never change.
#include "replay/engine/model_stages.h"

#include <charconv>
#include <set>

#include "formats/names.h"
#include "formats/text_files.h"
#include "replay/engine/rr_model.h"
#include "replay/launch_as_run.h"

namespace d4r::replay::engine {
namespace {

std::uint64_t frame_to_export(const std::vector<LaunchEntry>& all, std::uint64_t wanted) {
    std::set<std::uint64_t> frames;
    for (const LaunchEntry& entry : all) {
        frames.insert(entry.frame);
    }
    if (frames.empty()) {
        fail("it holds no launch");
    }
    if (wanted != 0 && !frames.contains(wanted)) {
        fail("--frame {}: its frames go from {} to {}", wanted, *frames.begin(), *frames.rbegin());
    }
    return wanted != 0 ? wanted : *std::next(frames.begin(), frames.size() > 1 ? 1 : 0);
}

void apply_stage_map(const Node& map, ModelFrame& frame) {
    frame.preset = map.find("preset") != nullptr ? map.at("preset").integer(4, 6) : 5;
    std::vector<std::string_view> names = rr_stage_names(frame.preset);
    names.emplace_back("preset");
    if (frame.preset == 6) {
        names.emplace_back("downp");
    }
    map.allow_keys(names);
    for (const Node& member : map.members()) {
        if (member.key == "preset") {
            continue;
        }
        const KernelPattern pattern(member.string(), member.path + ":", KernelPattern::Extent::whole_name);
        ModelStage* first = nullptr;
        for (ModelStage& stage : frame.stages) {
            const std::string& kernel = stage.recorded.launch.kernel;
            if (pattern.matches(kernel) && first != nullptr && first->recorded.launch.kernel != kernel) {
                member.reject(text("it matches both {} and {}", first->recorded.launch.kernel, kernel));
            }
            first = first == nullptr && pattern.matches(kernel) ? &stage : first;
        }
        if (first == nullptr || first->is_mapped) {
            member.reject(first == nullptr ? text("\"{}\" matches no kernel of frame {}", member.spelling, frame.frame)
                                           : text("that kernel is {} already", first->name));
        }
        first->name = member.key;
        first->is_mapped = true;
    }
}

void name_stages(ModelFrame& frame) {
    std::set<std::string> taken = {"engine", "model"};
    for (const ModelStage& stage : frame.stages) {
        taken.insert(stage.name);
    }
    std::map<std::string, std::uint64_t> totals;
    for (ModelStage& stage : frame.stages) {
        stage.occurrence = ++totals[stage.recorded.launch.kernel];
        const std::string stem = file_name_part(stage.recorded.launch.kernel);
        for (std::uint64_t number = stage.occurrence; stage.name.empty(); ++number) {
            const std::string name = number == 1 ? stem : text("{}_{}", stem, number);
            stage.name = taken.insert(name).second ? name : "";
        }
    }
    for (ModelStage& stage : frame.stages) {
        stage.occurrence = totals[stage.recorded.launch.kernel] == 1 ? 0 : stage.occurrence;
    }
}

// Other frames tell weights from inputs, which one frame also reads and never writes.
std::set<ResourceId> changing_resources(const ArchiveReader& archive, const std::vector<LaunchEntry>& all) {
    std::set<ResourceId> changing;
    std::map<ResourceId, Content> firsts;
    for (const LaunchEntry& entry : all) {
        for (const ResourceUse& use : archive.launch(entry).resources) {
            const Content& first = firsts.try_emplace(use.resource, use.before).first->second;
            if (use.before != first || use.after != first) {
                changing.insert(use.resource);
            }
        }
    }
    return changing;
}

struct WeightsOverride {
    std::string spelling;
    KernelPattern kernel;
    std::optional<std::uint64_t> argument;  // empty: the kernel has no weights
    std::optional<std::uint64_t> size;
};

std::optional<std::uint64_t> take_last_number(std::string_view& item) {
    const std::size_t colon = item.rfind(':');
    std::uint64_t number = 0;
    const auto [after, error] = std::from_chars(item.data() + (colon + 1), item.data() + item.size(), number);
    if (colon == std::string_view::npos || error != std::errc{} || after != item.data() + item.size()) {
        return std::nullopt;
    }
    item = item.substr(0, colon);
    return number;
}

std::vector<WeightsOverride> parse_overrides(std::string_view list) {
    std::vector<WeightsOverride> overrides;
    for (std::size_t start = 0; start < list.size();) {
        std::string_view item = list.substr(start, list.find(',', start) - start);
        start += item.size() + 1;
        WeightsOverride given{std::string(item)};
        if (item.ends_with(":none")) {
            item.remove_suffix(5);
        } else {
            given.size = take_last_number(item);
            given.argument = take_last_number(item);
            if (!given.argument) {
                std::swap(given.argument, given.size);
            }
            if (!given.argument || given.size == 0) {
                fail("--weights {}: expected KERNEL:OFFSET, KERNEL:OFFSET:BYTES or KERNEL:none", given.spelling);
            }
        }
        given.kernel = {item, "--weights", KernelPattern::Extent::whole_name};
        overrides.push_back(std::move(given));
    }
    return overrides;
}

class WeightsFinder {
public:
    WeightsFinder(const ModelFrame& frame, std::set<ResourceId> changing) : changing_(std::move(changing)) {
        for (const ModelStage& stage : frame.stages) {
            for (const std::uint32_t offset : stage.sites.addresses) {
                pointers_.insert(stage.recorded.word(offset));
            }
        }
    }

    void find(ModelStage& stage) const {
        for (const std::uint32_t offset : stage.sites.addresses) {
            const Resource* target = stage.recorded.target(offset);
            if (target != nullptr && !changing_.contains(target->id) &&
                stage.recorded.word(offset) != raw(target->address + target->size)) {
                add(stage, offset, std::nullopt);
            }
        }
    }

    // Without a size, they reach up to the next pointer that the frame has into their allocation.
    void add(ModelStage& stage, std::uint64_t argument, std::optional<std::uint64_t> size) const {
        const std::uint64_t pointer = stage.recorded.word(static_cast<std::int64_t>(argument));
        const Resource* target = stage.recorded.target(static_cast<std::int64_t>(argument));
        const std::uint64_t room = target != nullptr ? raw(target->address) + target->size - pointer : 0;
        if (size.value_or(1) > room) {
            fail("the argument at offset {} of {} points to {}", argument, stage.recorded.launch.kernel,
                 room == 0 ? "nothing that was recorded" : "only " + counted(room, "byte"));
        }
        const auto next = pointers_.upper_bound(pointer);
        const std::string suffix = stage.weights.empty() ? "" : text("-{}", argument);
        stage.weights.push_back({static_cast<std::uint32_t>(argument), target, pointer - raw(target->address),
                                 size.value_or(next != pointers_.end() ? std::min(room, *next - pointer) : room),
                                 text("weights-{}{}.bin", stage.name, suffix)});
    }

private:
    std::set<ResourceId> changing_;
    std::set<std::uint64_t> pointers_;
};

void find_weights(ModelFrame& frame, const WeightsFinder& finder, const std::vector<WeightsOverride>& overrides) {
    std::set<const ModelStage*> overridden;
    for (const WeightsOverride& given : overrides) {
        bool is_used = false;
        for (ModelStage& stage : frame.stages) {
            if (given.kernel.matches(stage.recorded.launch.kernel) || given.kernel.matches(stage.name)) {
                is_used = true;
                overridden.insert(&stage);
                try {
                    if (given.argument) {
                        finder.add(stage, *given.argument, given.size);
                    }
                } catch (const Error& error) {
                    fail("--weights {}: {}", given.spelling, error.what());
                }
            }
        }
        if (!is_used) {
            fail("--weights {} matches no kernel of frame {}", given.spelling, frame.frame);
        }
    }
    for (ModelStage& stage : frame.stages) {
        if (!overridden.contains(&stage)) {
            finder.find(stage);
        }
    }
}

}  // namespace

ModelFrame find_stages(RecordedCode& code, const ExportRequest& request) {
    const ArchiveReader& archive = code.archive();
    const std::vector<WeightsOverride> overrides = parse_overrides(request.weights);
    const std::vector<LaunchEntry> all = archive.launches();
    ModelFrame frame{frame_to_export(all, request.frame)};
    frame.launches = archive.launches({NumberRanges(std::to_string(frame.frame), "--frame"), {}, request.kernel});
    if (frame.launches.empty()) {
        fail("--kernel matches no launch of frame {}", frame.frame);
    }
    frame.stages.reserve(frame.launches.size());
    for (const LaunchEntry& entry : frame.launches) {
        RecordedLaunch recorded(archive, launch_as_run(archive, entry));
        if (!recorded.launch.flaws.empty()) {
            fail("launch {} ({}) was not recorded cleanly: {}; choose another --frame, or leave it out with --kernel",
                 entry.index, recorded.launch.kernel, recorded.launch.flaws.front().reason);
        }
        ArgumentSites sites = likely_sites(recorded, code, {}, Convention::rr);
        frame.stages.push_back({std::move(recorded), std::move(sites)});
    }
    if (!request.stage_map.empty()) {
        const std::string source = read_text_file(request.stage_map);
        try {
            apply_stage_map(parse_document(source), frame);
        } catch (const Error& error) {
            fail("{}: {}", request.stage_map, error.what());
        }
    }
    name_stages(frame);
    find_weights(frame, WeightsFinder(frame, changing_resources(archive, all)), overrides);
    return frame;
}

}  // namespace d4r::replay::engine
