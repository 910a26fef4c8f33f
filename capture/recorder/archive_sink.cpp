// Stores snapshots, and writes each module and resource before the first record that names it.
#include "capture/recorder/archive_sink.h"

#include <ctime>

#include "formats/files.h"
#include "formats/version.h"

namespace d4r::capture {
namespace {

// A fault in the setting tends to mark every launch, and the summary has the count.
constexpr std::uint64_t most_reported_launches = 3;
// The program needs processors too.
constexpr unsigned most_workers = 8;

std::vector<std::string> own_command_line() {
    std::vector<std::string> words;
    std::error_code ignored;
    const Bytes line =
        std::filesystem::exists("/proc/self/cmdline", ignored) ? read_file("/proc/self/cmdline") : Bytes();
    for (std::string_view rest = characters_of(line); !rest.empty();) {
        rest.remove_prefix(std::min(words.emplace_back(rest.substr(0, rest.find('\0'))).size() + 1, rest.size()));
    }
    return words;
}

}  // namespace

ArchiveSink::ArchiveSink(const Settings& settings)
    : settings_(settings),
      claim_(settings.output),
      writer_(claim_.path()),
      workers_(std::min(processor_count(), most_workers)) {
    write_provenance({});
}

void ArchiveSink::write_provenance(Provenance device) {
    device.tool_version = tool_version();
    device.command = own_command_line();
    device.start_time = std::time(nullptr);
    for (const OptionName& name : option_names) {
        if (const std::string& value = settings_.options.*name.value; !value.empty()) {
            device.settings.emplace_back(name.flag, value);
        }
    }
    writer_.write(device);
}

void ArchiveSink::write(PendingLaunch& pending, CUresult status, Timeline& timeline) {
    Launch& launch = pending.launch;
    RecordingContext& context = *pending.stream.context;
    if (tally_.launches == 0) {
        write_provenance(context.device());
    }
    if (pending.module) {
        declare(*pending.module);
    }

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
            write_contents(pending, status == CUDA_SUCCESS);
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
    writer_.write(launch);
    count(launch);
}

void ArchiveSink::write_contents(PendingLaunch& pending, bool has_results) {
    Launch& launch = pending.launch;
    Reach& reach = *pending.reach;
    // Of a failed stream, only what the hook saw arrive can be trusted: that is the state that reproduces the fault.
    for (std::size_t index = 0; index < (has_results ? reach.resources().size() : pending.followed); ++index) {
        ReachedResource reached = reach.resources()[index];
        const LiveResource& resource = *reached.resource;
        const auto omit = [&](std::string_view reason) {
            launch.flaws.push_back({FlawKind::incomplete, text("{} is missing: {}", describe(resource), reason)});
        };
        const auto found = pending.snapshots.find(resource.record.id);
        if (found == pending.snapshots.end()) {
            omit("the stream was held by a wait, and the program has more memory than --max-reach lets through");
            continue;
        }
        const Snapshot& before = *found->second.before;
        const Snapshot& after = has_results && found->second.after ? *found->second.after : before;
        if (!before.failure().empty() || !after.failure().empty()) {
            omit(before.failure().empty() ? after.failure() : before.failure());
            continue;
        }
        if (index >= pending.followed) {
            reach.follow(resource, before.bytes());
        }
        declare(resource);
        reached.use.before = store(resource, before.bytes());
        reached.use.after = store(resource, after.bytes());
        launch.resources.push_back(reached.use);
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
}

void ArchiveSink::write(const PendingTransfer& pending) {
    declare(*pending.destination);
    if (pending.source) {
        declare(*pending.source);
    }
    writer_.write(pending.transfer);
}

void ArchiveSink::write_release(ResourceId resource) {
    if (resources_.erase(resource) != 0) {
        writer_.write_release(resource);
    }
}

void ArchiveSink::write_gap(const std::string& reason) {
    has_gap_ = true;
    writer_.write_gap(reason);
    publish_tally();
}

void ArchiveSink::finish() {
    writer_.finish();
    tally_.is_complete = !has_gap_;
    publish_tally();
    if (!claim_.is_watched()) {
        report(summary_line(tally_, std::chrono::steady_clock::now() - began_, claim_.path()));
    }
    tally_.is_complete = false;  // until what is written from now on has been finished too
}

void ArchiveSink::declare(const LoadedModule& module) {
    if (!modules_.insert(module.id).second) {
        return;
    }
    Module record{.id = module.id, .image = writer_.store(module.image, 1), .jit_options = module.jit_options};
    if (module.link) {
        for (const LinkSource& source : module.link->sources) {
            record.link_inputs.push_back({source.type, writer_.store(source.image, 1)});
        }
    }
    writer_.write(record);
}

void ArchiveSink::declare(const LiveResource& resource) {
    if (resources_.insert(resource.record.id).second) {
        if (resource.module) {
            declare(*resource.module);
        }
        writer_.write(resource.record);
    }
}

Content ArchiveSink::store(const LiveResource& resource, ByteView bytes) {
    const Resource& record = resource.record;
    const std::uint32_t element_bytes = record.kind == ResourceKind::array ? record.shape.texel.texel_bytes() : 0;
    std::vector<ChunkId> chunks(chunk_count(bytes.size()));
    workers_.for_each(chunks.size(), [&](std::uint64_t chunk) {
        chunks[chunk] = writer_.store_chunk(chunk_of(bytes, chunk), element_bytes);
    });
    return writer_.store_tree(chunks, bytes.size());
}

void ArchiveSink::count(const Launch& launch) {
    ++tally_.launches;
    if (std::exchange(last_frame_, launch.frame) != launch.frame) {
        ++tally_.frames;
    }
    if (!launch.flaws.empty() && ++tally_.flawed_launches <= most_reported_launches) {
        report(text("launch {} ({}) is marked: {}", launch.index, launch.kernel, launch.flaws.front().reason));
    }
    publish_tally();
}

void ArchiveSink::publish_tally() {
    tally_.bytes = writer_.bytes_written();
    claim_.publish(tally_);
}

}  // namespace d4r::capture
