// Keeps regenerated chunks by their digests, from the launch that proves them to the last that starts from them.
#include "replay/regenerate/expansion.h"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "formats/archive/lean_archive.h"
#include "formats/lean.h"
#include "formats/nameless_file.h"
#include "formats/names.h"
#include "replay/regenerate/lean_plan.h"

namespace d4r::replay {
namespace {

// A launch needs a chunk that an earlier one failed to give.
class LostInput : public Error {
public:
    using Error::Error;
};

class Regenerator {
public:
    struct States {
        Snapshots before;
        Snapshots after;
    };

    Regenerator(const ArchiveReader& archive, const LeanPlan& plan, ReferenceRunner& reference)
        : archive_(archive), plan_(plan), reference_(reference), is_digest_(archive) {}

    // Throws Error with the reason, and remembers it for the launches that depend on this one.
    States regenerate(const Launch& launch) {
        forget_before(launch.index);
        const std::vector<ProducedChunk> produced = produced_by(launch);
        try {
            States states;
            for (const ResourceUse& use : launch.resources) {
                states.before.emplace(use.resource, snapshot_of(use.before));
            }
            if (!produced.empty()) {
                reference_.run(launch, states.before,
                               [&](const Snapshots& after) { return prove(launch, produced, after); });
            }
            for (const ResourceUse& use : launch.resources) {
                states.after.emplace(use.resource,
                                     use.after == use.before ? states.before.at(use.resource) : snapshot_of(use.after));
            }
            return states;
        } catch (const Error& error) {
            const bool is_at_fault = dynamic_cast<const LostInput*>(&error) == nullptr;
            const auto reason = std::make_shared<const std::string>(
                is_at_fault ? text("it depends on launch {} ({}), which failed: {}", launch.index,
                                   short_name(launch.kernel, 60), error.what())
                            : error.what());
            for (const ProducedChunk& chunk : produced) {
                lost_[chunk.digest] = reason;
            }
            throw;
        }
    }

private:
    struct ProducedChunk {
        ResourceId resource;
        std::uint64_t index;
        ChunkId digest;
    };

    std::vector<ProducedChunk> produced_by(const Launch& launch) {
        std::vector<ProducedChunk> produced;
        for (const ResourceUse& use : launch.resources) {
            if (use.before == use.after || use.before.size != use.after.size) {
                continue;
            }
            const std::vector<ChunkId> before = archive_.chunks_of(use.before);
            const std::vector<ChunkId> after = archive_.chunks_of(use.after);
            for (std::uint64_t index = 0; index < after.size(); ++index) {
                if (is_produced(launch, before[index], after[index], is_digest_)) {
                    produced.push_back({use.resource, index, after[index]});
                }
            }
        }
        return produced;
    }

    Snapshot snapshot_of(const Content& content) {
        std::vector<Chunk> chunks;
        for (const ChunkId id : archive_.chunks_of(content)) {
            const std::uint64_t size = chunk_size(content.size, chunks.size());
            if (!is_digest_(id)) {
                chunks.push_back({id, &archive_});
            } else if (const auto known = proven_.find(id); known != proven_.end() && known->second.size == size) {
                chunks.push_back(known->second.chunk);
            } else if (const auto lost = lost_.find(id); lost != lost_.end()) {
                throw LostInput(*lost->second);
            } else {
                fail("the archive is damaged: a chunk is neither stored nor produced since the last full state");
            }
        }
        return {content.size, std::move(chunks)};
    }

    // A chunk that matches is good whatever the others are, and may be all that a later launch needs.
    std::optional<std::string> prove(const Launch& launch, const std::vector<ProducedChunk>& produced,
                                     const Snapshots& after) {
        std::vector<char> matches(produced.size());
        reference_.workers().for_each(produced.size(), [&](std::uint64_t item) {
            const auto& [resource, index, digest] = produced[item];
            ChunkBuffer buffer;
            matches[item] = static_cast<char>(
                lean_digest_of(after.at(resource).view(index, buffer), launch.lean.value().seed) == digest);
        });
        const ProducedChunk* first_wrong = nullptr;
        std::uint64_t wrong = 0;
        for (std::size_t item = 0; item < produced.size(); ++item) {
            const auto& [resource, index, digest] = produced[item];
            const Snapshot& state = after.at(resource);
            if (matches[item] == 0) {
                first_wrong = wrong++ == 0 ? &produced[item] : first_wrong;
            } else if (proven_.try_emplace(digest, Proven{state[index], chunk_size(state.size(), index)}).second) {
                const auto last_use = plan_.last_uses.find(digest);
                expiry_.emplace(last_use == plan_.last_uses.end() ? launch.index : last_use->second, digest);
            }
        }
        if (first_wrong == nullptr) {
            return std::nullopt;
        }
        return text("its results do not have the recorded digest in {} of {}, first at offset {} of resource {}", wrong,
                    counted(produced.size(), "chunk"), first_wrong->index * chunk_bytes, raw(first_wrong->resource));
    }

    void forget_before(std::uint64_t index) {
        for (; !expiry_.empty() && expiry_.begin()->first < index; expiry_.erase(expiry_.begin())) {
            proven_.erase(expiry_.begin()->second);
        }
    }

    struct Proven {
        Chunk chunk;
        std::uint64_t size;
    };

    const ArchiveReader& archive_;
    const LeanPlan& plan_;
    ReferenceRunner& reference_;
    DigestTest is_digest_;
    std::unordered_map<ChunkId, Proven, ChunkIdHash> proven_;
    std::multimap<std::uint64_t, ChunkId> expiry_;  // by the index of the last launch that needs it
    std::unordered_map<ChunkId, std::shared_ptr<const std::string>, ChunkIdHash> lost_;
};

class Expansion {
public:
    Expansion(const ArchiveReader& lean, const LeanPlan& plan, const std::filesystem::path& output,
              ReferenceRunner& reference)
        : lean_(lean), regenerator_(lean, plan, reference), writer_(output), copier_(lean, writer_) {
        Provenance provenance = lean.provenance();
        std::erase_if(provenance.settings, [](const auto& setting) { return setting.first.starts_with("--lean"); });
        writer_.write(provenance);
    }

    // `step` is null for a launch that nothing needs.
    void add(const LaunchEntry& entry, const LeanStep* step, Unselected unselected) {
        const bool is_selected = step != nullptr && step->is_selected;
        Launch launch;
        std::vector<Resource> resources;
        try {
            launch = lean_.launch(entry);
        } catch (const Error& error) {
            if (is_selected) {
                writer_.write_gap(text("launch {} cannot be read: {}", entry.index, error.what()));
            }
            return;
        }
        Regenerator::States states;
        std::optional<Flaw> failure;
        try {
            for (const ResourceUse& use : launch.resources) {
                resources.push_back(lean_.resource(use.resource));
            }
            states = step == nullptr ? Regenerator::States() : regenerator_.regenerate(launch);
        } catch (const Error& error) {
            failure = regeneration_flaw(error.what());
        }
        launch.lean.reset();
        if (failure && (is_selected || resources.size() != launch.resources.size())) {
            if (is_selected || unselected == Unselected::outlined) {
                copier_.write_hollow(entry, std::move(launch), *failure);
            }
        } else if (is_selected) {
            for (std::size_t place = 0; place < resources.size(); ++place) {
                ResourceUse& use = launch.resources[place];
                const bool is_unchanged = use.before == use.after;
                const std::uint32_t element_bytes = element_bytes_of(resources[place]);
                use.before = store_snapshot(copier_, states.before.at(use.resource), element_bytes);
                use.after =
                    is_unchanged ? use.before : store_snapshot(copier_, states.after.at(use.resource), element_bytes);
            }
            copier_.write(entry, launch);
        } else if (unselected == Unselected::outlined) {
            copier_.write(entry, launch);
        }
    }

    void finish() {
        copier_.copy_gaps();
        writer_.finish();
    }

private:
    const ArchiveReader& lean_;
    Regenerator regenerator_;
    ArchiveWriter writer_;
    ArchiveCopier copier_;
};

int nameless_file() {
    const char* chosen = std::getenv("TMPDIR");
    const bool has_choice = chosen != nullptr && *chosen != '\0';
    // /tmp is often memory, and a full archive can be large.
    const std::string folder = has_choice ? chosen : access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
    const int descriptor = open_nameless_file(folder);
    if (descriptor < 0) {
        fail("cannot make a file in {} for the regenerated states: {}; set TMPDIR", folder, std::strerror(errno));
    }
    return descriptor;
}

}  // namespace

void expand(const ArchiveReader& lean, std::span<const LaunchEntry> selected, Unselected unselected,
            const std::filesystem::path& output, const ReferenceOptions& options) {
    const LeanPlan plan(lean, selected);
    std::vector<LaunchEntry> planned;
    std::vector<LaunchEntry> to_run;
    for (const LeanStep& step : plan.steps) {
        planned.push_back(step.entry);
        if (step.produces) {
            to_run.push_back(step.entry);
        }
    }
    with_reference(lean, to_run, options, [&](ReferenceRunner& reference) {
        if (!to_run.empty()) {
            reference.announce(text("regenerating the results of {} from launch {} on the {} back end",
                                    counted(to_run.size(), "launch", "launches"), to_run.front().index,
                                    reference.first_backend().first));
        }
        Expansion expansion(lean, plan, output, reference);
        std::size_t done = 0;
        for (const LaunchEntry& entry : unselected == Unselected::outlined ? lean.launches() : planned) {
            const bool is_planned = done < planned.size() && planned[done].offset == entry.offset;
            if (is_planned) {
                reference.progress(done, planned.size());
            }
            expansion.add(entry, is_planned ? &plan.steps[done++] : nullptr, unselected);
        }
        expansion.finish();
        return std::string();
    });
}

FullArchive::FullArchive(const std::string& path, const Selection& selection, const ReferenceOptions& options)
    : path_(path) {
    const ArchiveReader archive(path);
    if (!is_lean(archive)) {
        return;
    }
    descriptor_ = nameless_file();
    path_ = text("/proc/self/fd/{}", descriptor_);
    try {
        expand(archive, archive.launches(selection), Unselected::outlined, path_, options);
    } catch (const Error& error) {
        close(descriptor_);
        const bool is_out_of_room = std::string_view(error.what()).find(path_) != std::string_view::npos;
        fail("regenerating its states: {}{}", error.what(),
             is_out_of_room ? "; set TMPDIR, or select fewer launches" : "");
    }
}

FullArchive::~FullArchive() {
    if (descriptor_ >= 0) {
        close(descriptor_);
    }
}

}  // namespace d4r::replay
