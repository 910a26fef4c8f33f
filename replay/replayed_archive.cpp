// Copies the source's records around the launches, and gives those the replayed states.
#include "replay/replayed_archive.h"

#include <unistd.h>

#include <utility>

#include "formats/parallel.h"

namespace d4r::replay {
namespace {

// A link is followed, so that the file that it names is replaced and the link stays.
std::filesystem::path file_to_replace(const std::filesystem::path& path) {
    std::error_code problem;
    if (std::filesystem::exists(path, problem) && !std::filesystem::is_regular_file(path, problem)) {
        fail("-o {}: not a regular file", path.string());
    }
    std::filesystem::path resolved = std::filesystem::weakly_canonical(path, problem);
    return problem ? path : resolved;
}

std::vector<ChunkId> unpacked(ByteView bytes) {
    std::vector<ChunkId> ids;
    for (std::size_t offset = 0; offset < bytes.size(); offset += sizeof(ChunkId)) {
        ids.push_back(read_at<ChunkId>(bytes, offset));
    }
    return ids;
}

}  // namespace

Flaw flaw_of_run(std::uint64_t first, std::uint64_t last) {
    return {FlawKind::incomplete,
            text("launches {} to {} were replayed as one, so the states between them are missing", first, last)};
}

ReplayedArchive::ReplayedArchive(const std::filesystem::path& path, const ArchiveReader& source,
                                 const Provenance& provenance)
    : path_(file_to_replace(path)),
      partial_path_(text("{}.{}.partial", path_.string(), getpid())),
      source_(source),
      events_(source),
      writer_(partial_path_) {
    writer_.write(provenance);
}

ReplayedArchive::~ReplayedArchive() {
    std::error_code ignored;
    std::filesystem::remove(partial_path_, ignored);
}

void ReplayedArchive::add_chunk(ByteView bytes) {
    const ChunkId id = writer_.store_chunk(bytes);
    stored_.emplace(id, id);
}

Content ReplayedArchive::store(std::vector<ChunkId> chunks, std::uint64_t size, std::uint32_t element_bytes) {
    std::vector<std::uint64_t> missing;
    for (std::uint64_t index = 0; index < chunks.size(); ++index) {
        if (!is_constant(chunks[index]) && !stored_.contains(chunks[index])) {
            missing.push_back(index);
        }
    }
    std::vector<ChunkId> copies(missing.size());
    // The threads end here, because this process may have to fork again.
    constexpr std::size_t chunks_for_a_thread = 8;
    WorkerPool workers(std::clamp<std::size_t>(missing.size() / chunks_for_a_thread, 1, processor_count()));
    workers.for_each(missing.size(), [&](std::uint64_t item) {
        ChunkBuffer buffer;
        const MutableByteView bytes = MutableByteView(buffer).first(chunk_size(size, missing[item]));
        source_.read_chunk(chunks[missing[item]], bytes);
        copies[item] = writer_.store_chunk(bytes, element_bytes);
    });
    for (std::size_t item = 0; item < missing.size(); ++item) {
        stored_.emplace(chunks[missing[item]], copies[item]);
    }
    for (ChunkId& id : chunks) {
        id = is_constant(id) ? id : stored_.at(id);
    }
    return writer_.store_tree(chunks, size);
}

void ReplayedArchive::declare(ModuleId module) {
    if (!modules_.insert(module).second) {
        return;
    }
    Module record = source_.module(module);
    record.image = store(source_.chunks_of(record.image), record.image.size, 1);
    for (LinkInput& input : record.link_inputs) {
        input.image = store(source_.chunks_of(input.image), input.image.size, 1);
    }
    writer_.write(record);
}

void ReplayedArchive::declare(ResourceId resource) {
    if (resources_.contains(resource)) {
        return;
    }
    const Resource& record = resources_.emplace(resource, source_.resource(resource)).first->second;
    if (record.kind == ResourceKind::module_global) {
        declare(record.module);
    }
    writer_.write(record);
}

void ReplayedArchive::catch_up(const LaunchEntry& next) {
    for (const auto* entry : events_.between(offset_, next.offset)) {
        const Events::Event& event = entry->second;
        if (event.transfer) {
            declare(event.transfer->destination.resource);
            if (event.transfer->kind == TransferKind::copy) {
                declare(event.transfer->source.resource);
            }
            writer_.write(*event.transfer);
        } else if (!event.launch && resources_.contains(event.released)) {
            writer_.write_release(event.released);
        }
    }
    offset_ = offset_ == UINT64_MAX ? next.offset : std::max(offset_, next.offset);
}

void ReplayedArchive::add(std::span<const LaunchEntry> entries, std::span<const StateChange> changes) {
    std::map<ResourceId, std::pair<Content, Content>> states;
    for (const StateChange& change : changes) {
        const Resource resource = source_.resource(change.resource);
        const std::uint32_t element_bytes =
            resource.kind == ResourceKind::array ? resource.shape.texel.texel_bytes() : 0;
        states[change.resource] = {store(unpacked(change.before), resource.size, element_bytes),
                                   store(unpacked(change.after), resource.size, element_bytes)};
    }
    for (const LaunchEntry& entry : entries) {
        catch_up(entry);
        Launch launch = source_.launch(entry);
        declare(launch.module);
        for (ResourceUse& use : launch.resources) {
            declare(use.resource);
            auto& [before, after] = states.at(use.resource);
            use.before = std::exchange(before, after);
            use.after = after;
        }
        if (entries.size() > 1) {
            launch.flaws.push_back(flaw_of_run(entries.front().index, entries.back().index));
        }
        writer_.write(launch);
    }
}

void ReplayedArchive::add_unreplayed(const LaunchEntry& entry, const std::string& reason) {
    catch_up(entry);
    Launch launch;
    try {
        launch = source_.launch(entry);
    } catch (const Error& error) {
        writer_.write_gap(text("launch {} could not be read: {}", entry.index, error.what()));
        return;
    }
    launch.module = {};
    launch.resources.clear();
    launch.objects.clear();
    launch.flaws.push_back({FlawKind::incomplete, text("it was not replayed: {}", reason)});
    writer_.write(launch);
}

void ReplayedArchive::finish() {
    for (const std::string& gap : source_.gaps()) {
        writer_.write_gap(gap);
    }
    writer_.finish();
    std::error_code problem;
    std::filesystem::rename(partial_path_, path_, problem);
    if (problem) {
        fail("cannot write {}: {}", path_.string(), problem.message());
    }
}

}  // namespace d4r::replay
