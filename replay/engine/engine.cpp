// The engine as the replay sees it: covers launches by their entries, and plans each substitution.
#include "replay/engine/engine.h"

#include "replay/engine/code.h"
#include "replay/engine/dispatch.h"
#include "replay/engine/judging.h"
#include "replay/engine/loading.h"
#include "replay/engine/matching.h"
#include "replay/hip/figures.h"
#include "replay/hip/kernel_folder.h"

namespace d4r::replay {
namespace engine {
namespace {

// A kernel may leave out the last parameters, but must not read past the block.
void fit_arguments(const std::vector<Parameter>& parameters, const DispatchSpec& spec, Dispatch& dispatch) {
    const std::uint64_t wanted = parameters.empty() ? 0 : parameters.back().offset + parameters.back().size;
    const std::uint64_t given = dispatch.arguments.size();
    // A repacked struct ends before its padding.
    if (wanted > (spec.arguments ? round_up(given, 8) : given)) {
        spec.source.reject(text("{} takes {} bytes of arguments, and gets {}; add the rest in \"arguments\"",
                                dispatch.kernel, wanted, given));
    }
    dispatch.arguments.resize(wanted);
    dispatch.parameters = parameters;
    if (dispatch.native) {
        std::erase_if(dispatch.native->sites,
                      [wanted](const Site& site) { return !fits_within(site.offset, site.size, wanted); });
    }
}

void add_recorded_reach(const RecordedLaunch& recorded, Plan& plan) {
    for (const Resource& resource : recorded.resources) {
        if (std::find(plan.resources.begin(), plan.resources.end(), resource.id) == plan.resources.end()) {
            plan.resources.push_back(resource.id);
        }
    }
    for (const ImageObject& object : recorded.launch.objects) {
        const auto known = std::find_if(plan.objects.begin(), plan.objects.end(), [&](const ImageObject& other) {
            return other.handle == object.handle && other.description.kind == object.description.kind;
        });
        if (known == plan.objects.end()) {
            plan.objects.push_back(object);
        } else if (*known != object) {
            fail("the handle {:#x} means two images within the run; split the run", raw(object.handle));
        }
    }
}

void add_module(const std::shared_ptr<const ModuleCode>& module, Substitution& substitution) {
    for (const std::shared_ptr<const ModuleCode>& other : substitution.modules) {
        if (other == module) {
            return;
        }
        for (const Resource& global : other->globals) {
            if (std::find(module->globals.begin(), module->globals.end(), global) != module->globals.end()) {
                fail(
                    "two files of one entry declare the recorded variable {0}; hand global({0}) to them as an argument",
                    global.name);
            }
        }
    }
    substitution.modules.push_back(module);
}

// What is common to every kind of engine, once the entry is known.
class EntryEngine : public Engine {
public:
    ProbedCode probed_code(ModuleId module, std::uint64_t log_bytes) override {
        return store_.probed(module, log_bytes);
    }

protected:
    EntryEngine(const ArchiveReader& archive, const EngineOptions& options)
        : recorded_code(archive), store_(recorded_code, options.cache_folder) {}

    Coverage coverage_by(const Entry& entry, const LaunchWindow& launches) {
        Coverage coverage{.launch_count = entry.run.size(), .backends = entry.backends, .caps = entry.caps};
        coverage.keeps_state =
            std::ranges::any_of(entry.buffers, [](const auto& named) { return named.second.lasting; });
        if (!entry.stages.empty()) {
            coverage.stage_file = entry.locate(entry.stages, launches(0)->kernel);
            stage_files_.insert(coverage.stage_file);
        }
        std::vector<std::string> names;
        for (const DispatchSpec& spec : entry.dispatches) {
            const Launch& launch = *launches(spec.launch - 1);
            std::string name = entry.locate(spec.file, launch.kernel).filename();
            if (spec.is_spliced) {
                name = spec.file.empty() ? "a splice" : text("a splice with {}", name);
            }
            if (std::find(names.begin(), names.end(), name) == names.end()) {
                coverage.entry += (names.empty() ? "" : " + ") + name;
                names.push_back(name);
            }
            const bool is_compiled = spec.type == FileType::hip || !spec.build.empty();
            if (is_compiled ? spec.target.starts_with("gfx") : spec.type == FileType::hsaco) {
                const NativeCode& code = store_.code(entry, spec, launch, {});
                const bool is_reshaped = !spec.block.empty() || spec.shared_bytes;
                for (HipKernelFigures& figures :
                     hip_figures(code.image, code.entry_point(spec, launch.kernel),
                                 is_reshaped ? std::nullopt : std::optional(launch.shape))) {
                    coverage.figures.push_back({std::move(figures.kernel), figures.figures});
                }
            }
        }
        return coverage;
    }

    Substitution substitution_by(const Entry& entry, std::span<const Launch> launches, const std::string& backend,
                                 const Capabilities& device) {
        Substitution substitution;
        std::vector<RecordedLaunch> recorded;
        for (const Launch& launch : launches) {
            add_recorded_reach(recorded.emplace_back(recorded_code.archive(), launch), substitution.plan);
        }
        const std::size_t argument_bytes = launches.front().arguments.size();
        if (round_up(entry.argument_bytes.value_or(argument_bytes), 8) != round_up(argument_bytes, 8)) {
            fail("{} has a template of {} bytes, and the launch {} bytes of arguments; the model is for another preset",
                 entry.name, entry.argument_bytes.value_or(0), argument_bytes);
        }
        const std::string target =
            device.target.empty() ? text("sm_{}", recorded_code.compute_capability()) : device.target;
        RunScope scope(entry, recorded, recorded_code, memory_, !used_.contains(&entry));
        for (const DispatchSpec& spec : entry.dispatches) {
            scope.enter(&spec);
            if (!spec.when || spec.when->number(scope) != 0) {
                add_dispatch(entry, spec, scope, backend, target, substitution);
            }
        }
        if (substitution.plan.dispatches.empty()) {
            fail("no dispatch of {} has a condition that holds", entry.name);
        }
        substitution.resources = scope.engine_resources();
        for (const EngineResource& buffer : substitution.resources) {
            substitution.plan.resources.push_back(buffer.resource.id);
        }
        plan_judging(entry, scope, substitution);
        used_.insert(&entry);
        return substitution;
    }

    std::vector<std::filesystem::path> with_files_read(const std::vector<std::filesystem::path>& others) const {
        std::set<std::filesystem::path> all = store_.files();
        all.insert(others.begin(), others.end());
        all.insert(stage_files_.begin(), stage_files_.end());
        for (const std::filesystem::path& file : memory_.files()) {
            all.insert(file);
        }
        return {all.begin(), all.end()};
    }

    RecordedCode recorded_code;

private:
    void add_dispatch(const Entry& entry, const DispatchSpec& spec, RunScope& scope, const std::string& backend,
                      const std::string& target, Substitution& substitution) {
        const RecordedLaunch& recorded = scope.current();
        NativeCode& code = store_.code(entry, spec, recorded.launch, target);
        if (!code.warnings.empty()) {
            substitution.warnings.push_back(code.warnings);
        }
        Dispatch dispatch = plan_dispatch(spec, scope, backend, substitution.warnings);
        std::vector<Resource> globals =
            spec.share_globals ? code.shared_globals(recorded.resources) : std::vector<Resource>{};
        // HIP has no recorded module, so it copies their bytes in and out.
        if (backend == "hip" && dispatch.native) {
            for (const Resource& global : std::exchange(globals, {})) {
                dispatch.native->shared_globals.push_back({global.name, global.id});
            }
        }
        const std::shared_ptr<const ModuleCode> module = store_.module(code, globals);
        add_module(module, substitution);
        dispatch.module = module->id;
        dispatch.kernel = code.entry_point(spec, recorded.launch.kernel);
        // A HIP kernel's companions take the whole block, whatever it takes itself.
        if (code.outline && backend != "hip") {
            fit_arguments(code.outline->kernels.at(dispatch.kernel), spec, dispatch);
        }
        substitution.plan.dispatches.push_back(std::move(dispatch));
    }

    CodeStore store_;
    EngineMemory memory_;
    std::set<const Entry*> used_;
    std::set<std::filesystem::path> stage_files_;
};

class ManifestEngine : public EntryEngine {
public:
    ManifestEngine(Manifest manifest, const ArchiveReader& archive, const EngineOptions& options)
        : EntryEngine(archive, options), manifest_(std::move(manifest)), matcher_(manifest_, recorded_code) {}

    std::vector<std::string> unmatched_entries() override { return matcher_.unmatched(); }

    Coverage cover(std::span<const LaunchEntry> upcoming) override {
        const LaunchWindow launches = window_over(recorded_code.archive(), upcoming);
        const Match match = matcher_.match(launches);
        if (match.entry == nullptr || match.entry->fallback) {
            return {.reason = match.reason};
        }
        Coverage coverage = coverage_by(*match.entry, launches);
        coverage.reason = match.entry->stand_in;
        return coverage;
    }

    Substitution substitute(std::span<const Launch> launches, const std::string& backend,
                            const Capabilities& device) override {
        const Match match = matcher_.match(
            [launches](std::size_t index) { return index < launches.size() ? &launches[index] : nullptr; });
        if (match.entry == nullptr || match.entry->fallback) {
            throw Error(match.reason);
        }
        return substitution_by(*match.entry, launches, backend, device);
    }

    std::vector<std::filesystem::path> files() const override {
        std::vector<std::filesystem::path> own = manifest_.other_files;
        own.push_back(manifest_.path);
        return with_files_read(own);
    }

private:
    Manifest manifest_;
    Matcher matcher_;
};

class FolderEngine : public EntryEngine {
public:
    FolderEngine(const std::filesystem::path& path, const ArchiveReader& archive, const EngineOptions& options)
        : EntryEngine(archive, options), path_(path), folder_(path) {}

    // A folder holds the kernels of many programs, so only one that fits none of this program's is wrong.
    std::vector<std::string> unmatched_entries() override {
        std::set<std::string> names;
        for (const std::filesystem::path& file : folder_.files()) {
            names.insert(file.stem());
        }
        for (const LaunchEntry& entry : recorded_code.archive().launches()) {
            if (names.contains(recorded_code.archive().launch(entry).kernel)) {
                return {};
            }
        }
        return {text("every code object in {}", path_.string())};
    }

    Coverage cover(std::span<const LaunchEntry> upcoming) override {
        const LaunchWindow launches = window_over(recorded_code.archive(), upcoming);
        const KernelFolder::Choice& choice = choose(*launches(0), {});
        return choice.file.empty() ? Coverage{.reason = choice.reason} : coverage_by(entry_for(choice.file), launches);
    }

    Substitution substitute(std::span<const Launch> launches, const std::string& backend,
                            const Capabilities& device) override {
        const KernelFolder::Choice& choice = choose(launches.front(), device.target);
        if (choice.file.empty()) {
            throw Error(choice.reason);
        }
        return substitution_by(entry_for(choice.file), launches, backend, device);
    }

    std::vector<std::filesystem::path> files() const override { return with_files_read(folder_.files()); }

private:
    const KernelFolder::Choice& choose(const Launch& launch, const std::string& target) {
        const std::tuple key(launch.module, launch.kernel, target);
        if (!choices_.contains(key)) {
            choices_[key] = folder_.choose(launch.kernel, recorded_code.image(launch.module), target);
        }
        return choices_[key];
    }

    const Entry& entry_for(const std::filesystem::path& file) {
        if (!entries_.contains(file)) {
            const Node entry = Node::object({{"match", Node::of(".*")}, {"file", Node::of(file.filename().string())}});
            entries_.emplace(file,
                             manifest_from(Node::object({{"kernels", Node::array({entry})}}), file).entries.at(0));
        }
        return entries_.at(file);
    }

    std::filesystem::path path_;
    KernelFolder folder_;
    std::map<std::tuple<ModuleId, std::string, std::string>, KernelFolder::Choice> choices_;
    std::map<std::filesystem::path, Entry> entries_;
};

}  // namespace
}  // namespace engine

std::unique_ptr<Engine> load_engine(const std::filesystem::path& path, const ArchiveReader& archive,
                                    const EngineOptions& options) {
    if (std::optional<engine::Manifest> manifest = engine::manifest_at(path)) {
        return std::make_unique<engine::ManifestEngine>(std::move(*manifest), archive, options);
    }
    return std::make_unique<engine::FolderEngine>(path, archive, options);
}

}  // namespace d4r::replay
