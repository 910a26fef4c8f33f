// Copies the source's records around the launches, and gives those the replayed states.
#include "replay/replayed_archive.h"

#include <utility>

namespace d4r::replay {
namespace {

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
    : file_(path), source_(source), writer_(file_.path()), copier_(source, writer_) {
    copier_.leave_out_presented_images();
    writer_.write(provenance);
}

void ReplayedArchive::add(std::span<const LaunchEntry> entries, std::span<const StateChange> changes) {
    std::map<ResourceId, std::pair<Content, Content>> states;
    for (const StateChange& change : changes) {
        const Resource resource = source_.resource(change.resource);
        const std::uint32_t element_bytes = element_bytes_of(resource);
        states[change.resource] = {copier_.store(unpacked(change.before), resource.size, element_bytes),
                                   copier_.store(unpacked(change.after), resource.size, element_bytes)};
    }
    for (const LaunchEntry& entry : entries) {
        Launch launch = source_.launch(entry);
        for (ResourceUse& use : launch.resources) {
            auto& [before, after] = states.at(use.resource);
            use.before = std::exchange(before, after);
            use.after = after;
        }
        if (entries.size() > 1) {
            launch.flaws.push_back(flaw_of_run(entries.front().index, entries.back().index));
        }
        copier_.write(entry, launch);
    }
}

void ReplayedArchive::add_unreplayed(const LaunchEntry& entry, const std::string& reason) {
    Launch launch;
    try {
        launch = source_.launch(entry);
    } catch (const Error& error) {
        writer_.write_gap(text("launch {} could not be read: {}", entry.index, error.what()));
        return;
    }
    copier_.write_hollow(entry, std::move(launch), {FlawKind::incomplete, text("it was not replayed: {}", reason)});
}

void ReplayedArchive::finish() {
    copier_.copy_gaps();
    writer_.finish();
    file_.keep();
}

}  // namespace d4r::replay
