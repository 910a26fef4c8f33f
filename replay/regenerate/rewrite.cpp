// To the chain, seeded values are drift, which it carries through the recorded copies like any other.
#include "replay/regenerate/rewrite.h"

#include <utility>

#include "formats/missing_states.h"
#include "formats/names.h"
#include "formats/output/wording.h"
#include "formats/version.h"
#include "replay/chain.h"

namespace d4r::replay {
namespace {

struct Replacement {
    compare::ByteRange range;
    std::optional<ValueType> type;  // none: zeros
};

struct RewrittenResource {
    Resource resource;
    Role role = Role::state;
    std::vector<Replacement> replacements;

    std::uint64_t versions = 0;
    Content last_recorded;  // of a resource that no launch writes
    Snapshot last_seeded;
    bool holds_recorded_bytes = false;
};

using RewrittenResources = std::map<ResourceId, RewrittenResource>;

void check_special_values(const RewrittenResources& resources, const ValueOptions& values) {
    bool takes_nans = false;
    bool takes_infinities = false;
    bool takes_range = false;
    for (const auto& [id, rewritten] : resources) {
        for (const Replacement& replacement : rewritten.replacements) {
            const std::optional<ValueType>& type = replacement.type;
            const std::optional<FloatFormat> floats = type ? type->floats() : std::nullopt;
            takes_nans = takes_nans || floats || (type && !type->element && !type->texel);
            takes_infinities = takes_infinities || (floats && floats->has_infinity);
            takes_range = takes_range || floats || (type && type->element);
        }
    }
    for (const auto& [option, is_idle] : {std::pair("--nans", values.nan_share > 0 && !takes_nans),
                                          std::pair("--infinities", values.infinity_share > 0 && !takes_infinities),
                                          std::pair("--range", values.range && !takes_range)}) {
        if (is_idle) {
            fail("{} applies to nothing that is rewritten; give the buffers a type that has such values, with --type",
                 option);
        }
    }
}

RewrittenResources plan_rewrite(const ArchiveReader& archive, std::span<const LaunchEntry> launches,
                                const RewriteRequest& request) {
    RewrittenResources resources;
    for (const auto& [id, role] : roles_in(archive, launches)) {
        resources.emplace(id, RewrittenResource{archive.resource(id), role});
    }
    const auto named = [&resources](const ResourcePart& part, std::string_view option) -> RewrittenResource& {
        if (!resources.contains(part.resource)) {
            fail("{} {}: no selected launch reaches that resource", option, raw(part.resource));
        }
        return resources.at(part.resource);
    };
    std::set<ResourceId> kept;
    for (const ResourcePart& part : request.kept) {
        kept.insert(named(part, "--keep").resource.id);
    }
    for (const auto& [role, is_wanted] :
         {std::pair(Role::weights, request.weights), std::pair(Role::input, request.inputs),
          std::pair(Role::state, request.clear_state)}) {
        bool is_found = false;
        for (auto& [id, rewritten] : resources) {
            if (is_wanted && rewritten.role == role && !kept.contains(id)) {
                const ValueType type = ResourcePart{id}.type_in(rewritten.resource, request.type);
                rewritten.replacements.push_back(
                    {{0, rewritten.resource.size}, role == Role::state ? std::nullopt : std::optional(type)});
                is_found = true;
            }
        }
        if (is_wanted && !is_found && role != Role::state) {
            fail("{}; name the bytes with --resource",
                 role == Role::weights ? "--weights: no buffer is the same at every launch"
                                       : "--inputs: the launches have no image or changing buffer that they only read");
        }
    }
    for (const ResourcePart& part : request.parts) {
        RewrittenResource& rewritten = named(part, "--resource");
        rewritten.replacements.push_back(
            {part.range_in(rewritten.resource, "--resource"), part.type_in(rewritten.resource, request.type)});
    }
    check_special_values(resources, request.values);
    return resources;
}

class Rewriter {
public:
    Rewriter(const ArchiveReader& archive, const RewriteRequest& request, RewrittenResources resources,
             ReferenceRunner& reference)
        : archive_(archive),
          request_(request),
          resources_(std::move(resources)),
          reference_(reference),
          states_(archive),
          events_(archive),
          chain_(states_, events_) {}

    void add(const LaunchEntry& entry, ArchiveCopier& copier) {
        const Excerpt excerpt(archive_, {&entry, 1}, request_.allow_flawed);
        Launch launch = excerpt.launches.front();
        Snapshots before = chain_.enter(excerpt);
        for (const compare::Reset& reset : chain_.take_resets()) {
            resets_[reset.resource].push_back(reset.range);
        }
        for (const ResourceUse& use : launch.resources) {
            replace(resources_.at(use.resource), use.before, before.at(use.resource));
        }
        const Snapshots after = reference_.run(launch, before);
        chain_.leave(excerpt, after);
        for (ResourceUse& use : launch.resources) {
            const std::uint32_t element_bytes = element_bytes_of(resources_.at(use.resource).resource);
            use.before = store_snapshot(copier, before.at(use.resource), element_bytes);
            use.after = store_snapshot(copier, after.at(use.resource), element_bytes);
            const std::string no_result = missing_state_flaw(use.resource, StateMoment::after, "").reason;
            std::erase_if(launch.flaws, [&no_result](const Flaw& flaw) { return flaw.reason.starts_with(no_result); });
        }
        copier.write(entry, launch);
    }

    std::string account() const {
        std::string lines;
        for (const auto& [id, rewritten] : resources_) {
            constexpr const char* role_names[] = {"weights", "an input", "state", "a variable or addresses"};
            const std::string name =
                text("resource {} ({}, {})", raw(id), printable(description_of(rewritten.resource)),
                     role_names[raw(rewritten.role)]);
            for (const Replacement& replacement : rewritten.replacements) {
                const bool is_whole = replacement.range.size == rewritten.resource.size;
                lines += text("{}: {}{}\n", name,
                              replacement.type ? "seeded values of " + replacement.type->name() : "starts as zeros",
                              is_whole ? ""
                                       : text(" in {} from offset {}", counted(replacement.range.size, "byte"),
                                              replacement.range.offset));
            }
            if (rewritten.holds_recorded_bytes) {
                lines += text("{}: still holds recorded bytes\n", name);
            }
        }
        return lines;
    }

private:
    // What launches write is replaced at first, and again only where the chain has gone back to the recording.
    void replace(RewrittenResource& rewritten, const Content& recorded, Snapshot& state) {
        const ResourceId id = rewritten.resource.id;
        const bool is_read_only = rewritten.role <= Role::input;
        const std::vector<compare::ByteRange> resets = std::exchange(resets_[id], {});
        if (rewritten.versions != 0 && (is_read_only ? recorded == rewritten.last_recorded : resets.empty())) {
            state = is_read_only ? rewritten.last_seeded : state;
            return;
        }
        const bool is_fresh = is_read_only || rewritten.versions == 0;
        const std::vector<compare::ByteRange> stale =
            is_fresh ? std::vector{compare::ByteRange{0, state.size()}} : resets;
        state = is_read_only ? states_.of(recorded) : state;
        const bool is_covered = std::ranges::any_of(rewritten.replacements, [&state](const Replacement& replacement) {
            return replacement.range.size == state.size();
        });
        rewritten.holds_recorded_bytes |= !is_covered && state != Snapshot::zeros(state.size());

        SnapshotEditor editor(state);
        std::uint64_t stream = (raw(id) << 40) + (rewritten.versions++ << 8);
        for (const auto& [range, type] : rewritten.replacements) {
            const Bytes values = type
                                     ? seeded_values(range.size, *type, request_.values, stream++, reference_.workers())
                                     : Bytes(range.size);
            for (const compare::ByteRange& part : stale) {
                const std::uint64_t first = std::max(part.offset, range.offset);
                const std::uint64_t end = std::min(part.end(), range.end());
                if (first < end) {
                    editor.write(first, ByteView(values).subspan(first - range.offset, end - first));
                }
            }
        }
        state = editor.finish();
        rewritten.last_recorded = recorded;
        rewritten.last_seeded = is_read_only ? state : Snapshot();
    }

    const ArchiveReader& archive_;
    const RewriteRequest& request_;
    RewrittenResources resources_;
    ReferenceRunner& reference_;
    RecordedStates states_;
    Events events_;
    Chain chain_;
    std::map<ResourceId, std::vector<compare::ByteRange>> resets_;  // since each was last reached
};

// The program and the compute capability stay, since they say which of a module's codes is run.
Provenance provenance_of_rewrite(Provenance provenance, const RewriteRequest& request, const ReferenceOptions& options,
                                 ReferenceRunner& reference) {
    const auto [backend, device] = reference.first_backend();
    const cpu::Numerics numerics = options.numerics.value_or(numerics_for(provenance));
    provenance.tool_version = tool_version();
    provenance.device_name = text("{} back end: {}", backend, device.device);
    provenance.driver_kind = device.driver;
    provenance.driver_path.clear();
    provenance.driver_version = 0;
    std::erase_if(provenance.settings, [](const auto& setting) { return setting.first == "--numerics"; });
    provenance.settings.emplace_back("rewritten", text("with seed {}", request.values.seed));
    if (device.has_numerics) {
        provenance.settings.emplace_back("--numerics", numerics_names().at(raw(numerics)));
    }
    return provenance;
}

}  // namespace

std::string rewrite(const ArchiveReader& archive, std::span<const LaunchEntry> launches, const RewriteRequest& request,
                    const std::filesystem::path& output, const ReferenceOptions& options) {
    const RewrittenResources resources = plan_rewrite(archive, launches, request);
    return with_reference(archive, launches, options, [&](ReferenceRunner& reference) {
        ArchiveWriter writer(output);
        ArchiveCopier copier(archive, writer);
        copier.leave_out_presented_images();
        writer.write(provenance_of_rewrite(archive.provenance(), request, options, reference));
        reference.announce(text("using the {} back end", reference.first_backend().first));
        Rewriter rewriter(archive, request, resources, reference);
        for (std::size_t done = 0; done < launches.size(); ++done) {
            reference.progress(done, launches.size());
            try {
                rewriter.add(launches[done], copier);
            } catch (const Error& error) {
                fail("launch {} ({}): {}", launches[done].index, short_name(archive.launch(launches[done]).kernel, 60),
                     error.what());
            }
        }
        copier.copy_gaps();
        writer.finish();
        return rewriter.account();
    });
}

}  // namespace d4r::replay
