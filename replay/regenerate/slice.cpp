// Trimming takes two passes, because a byte that any of the launches needs stays in all of their states.
#include "replay/regenerate/slice.h"

#include <bitset>

namespace d4r::replay {
namespace {

class Trimmer {
public:
    explicit Trimmer(const ArchiveReader& archive) : archive_(archive), states_(archive) {}

    void observe(const Launch& launch, ReferenceRunner& reference) {
        Snapshots before;
        for (const ResourceUse& use : launch.resources) {
            note_changes(use.resource, before[use.resource] = states_.of(use.before), states_.of(use.after));
        }
        for (const auto& [chunk, touches] : reference.trace(launch, before)) {
            std::bitset<chunk_bytes>& needed = needed_[chunk];
            for (std::size_t offset = 0; offset < std::min(touches.size(), needed.size()); ++offset) {
                needed[offset] = needed[offset] || touches[offset] != Touch::none;
            }
        }
    }

    void trim(Launch& launch, ArchiveCopier& copier) {
        for (ResourceUse& use : launch.resources) {
            const Resource resource = archive_.resource(use.resource);
            // A sampler's footprint differs between devices, and a module's variables are small.
            const bool stays_whole = resource.kind >= ResourceKind::module_global || has_image_in(launch, resource.id);
            for (Content* content : {&use.before, &use.after}) {
                *content = stays_whole ? copier.copy(*content, element_bytes_of(resource))
                                       : store_snapshot(copier, trimmed(resource.id, states_.of(*content)), 0);
            }
        }
    }

private:
    static bool has_image_in(const Launch& launch, ResourceId resource) {
        return std::ranges::count(launch.objects, resource, &ImageObject::resource) != 0;
    }

    // What the recording changed stays too, in case the reference does not write it: that may be the fault to show.
    void note_changes(ResourceId resource, const Snapshot& before, const Snapshot& after) {
        const auto buffers = std::make_unique<std::array<ChunkBuffer, 2>>();
        for (std::uint64_t index = 0; index < std::min(before.count(), after.count()); ++index) {
            if (before[index].id == after[index].id) {
                continue;
            }
            const ByteView old = before.view(index, (*buffers)[0]);
            const ByteView now = after.view(index, (*buffers)[1]);
            std::bitset<chunk_bytes>& needed = needed_[{resource, index}];
            for (std::size_t offset = 0; offset < std::min(old.size(), now.size()); ++offset) {
                needed[offset] = needed[offset] || old[offset] != now[offset];
            }
        }
    }

    Snapshot trimmed(ResourceId resource, const Snapshot& state) const {
        std::vector<Chunk> chunks(state.count());
        for (auto place = needed_.lower_bound({resource, 0}); place != needed_.end() && place->first.first == resource;
             ++place) {
            const std::uint64_t index = place->first.second;
            Bytes bytes(chunk_size(state.size(), index));
            state[index].read(bytes);
            for (std::size_t offset = 0; offset < bytes.size(); ++offset) {
                bytes[offset] = place->second[offset] ? bytes[offset] : std::byte{0};
            }
            chunks[index] = Chunk::holding(chunk_id_of(bytes), bytes);
        }
        return {state.size(), std::move(chunks)};
    }

    const ArchiveReader& archive_;
    RecordedStates states_;
    std::map<std::pair<ResourceId, std::uint64_t>, std::bitset<chunk_bytes>> needed_;
};

// A gap may lie among the launches, so gaps stay. An early end of the file concerns only its last frame.
void write_slice(const ArchiveReader& archive, std::span<const LaunchEntry> launches,
                 const std::filesystem::path& output, bool is_trimmed,
                 const std::function<void(std::size_t position, ArchiveCopier&)>& add) {
    ArchiveWriter writer(output);
    ArchiveCopier copier(archive, writer);
    if (is_trimmed) {
        copier.leave_out_presented_images();
    }
    Provenance provenance = archive.provenance();
    provenance.settings.emplace_back(
        "sliced", text("{} of {}{}", launches.size(), counted(archive.launch_count(), "launch", "launches"),
                       is_trimmed ? ", with zeros where they touch nothing" : ""));
    writer.write(provenance);
    for (std::size_t position = 0; position < launches.size(); ++position) {
        try {
            add(position, copier);
        } catch (const Error& error) {
            fail("launch {}: {}", launches[position].index, error.what());
        }
    }
    std::vector<std::string> gaps = archive.gaps();
    const bool ends_earlier = !archive.is_finished() && launches.back().frame < archive.launches().back().frame;
    for (const std::string& gap : std::span(gaps).first(gaps.size() - (ends_earlier ? 1 : 0))) {
        writer.write_gap(gap);
    }
    writer.finish();
}

}  // namespace

void slice_launches(const ArchiveReader& archive, std::span<const LaunchEntry> launches,
                    const std::filesystem::path& output, const ProgressListener& progress) {
    write_slice(archive, launches, output, false, [&](std::size_t position, ArchiveCopier& copier) {
        progress(position, launches.size());
        copier.copy_launch(launches[position]);
    });
}

void slice_trimmed(const ArchiveReader& archive, std::span<const LaunchEntry> launches,
                   const std::filesystem::path& output, const ReferenceOptions& options) {
    with_reference(archive, launches, options, [&](ReferenceRunner& reference) {
        Trimmer trimmer(archive);
        for (std::size_t position = 0; position < launches.size(); ++position) {
            reference.progress(position, launches.size());
            try {
                trimmer.observe(archive.launch(launches[position]), reference);
            } catch (const Error& error) {
                fail("--trim cannot tell what launch {} touches: {}", launches[position].index, error.what());
            }
        }
        write_slice(archive, launches, output, true, [&](std::size_t position, ArchiveCopier& copier) {
            Launch launch = archive.launch(launches[position]);
            trimmer.trim(launch, copier);
            copier.write(launches[position], launch);
        });
        return std::string();
    });
}

}  // namespace d4r::replay
