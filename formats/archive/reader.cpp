// Looks records up in the index, decodes them, and walks content trees.
#include "formats/archive/reader.h"

#include <unordered_set>

#include "formats/archive/codec.h"
#include "formats/archive/index.h"
#include "formats/archive/validate.h"
#include "formats/presented.h"
#include "formats/stage_dump.h"

namespace d4r {

using archive::IndexEntry;
using archive::RecordType;

struct ArchiveReader::State {
    explicit State(const std::filesystem::path& path) : file(path), index(file) {}

    template <typename Record>
    Record read(RecordType type, std::uint64_t offset) const {
        const Bytes payload = file.read_record(offset, type);
        try {
            return archive::decode_record<Record>(payload);
        } catch (const Error& error) {
            fail("the record at byte {}: {}", offset, error.what());
        }
    }

    template <typename Record, typename Id>
    Record read_by_id(RecordType type, Id id, std::string_view noun) const {
        const std::vector<IndexEntry> entries = index.find(type, raw(id), raw(id));
        if (entries.size() != 1) {
            fail("{} {} is {}", noun, raw(id), entries.empty() ? "not in the archive" : "recorded more than once");
        }
        auto record = read<Record>(type, entries[0].offset);
        if (record.id != id) {
            fail("the index is wrong about {} {}", noun, raw(id));
        }
        return record;
    }

    std::optional<std::uint64_t> chunk_offset(ChunkId id) const {
        for (const IndexEntry& entry : index.find(RecordType::chunk, id.high, id.high)) {
            if (entry.minor == id.low) {
                return entry.offset;
            }
        }
        return std::nullopt;
    }

    std::uint64_t offset_of_chunk(ChunkId id) const {
        const auto offset = chunk_offset(id);
        if (!offset) {
            fail("chunk {:016x}{:016x} is not in the archive", id.high, id.low);
        }
        return *offset;
    }

    // Their offsets by frame, with 0 for one that cannot be read. The index has no key for them, because release 0.1.0
    // verifies that records which it does not know have none.
    const std::multimap<std::uint64_t, std::uint64_t>& presented_images() {
        const std::lock_guard lock(presented_mutex);
        if (!presented) {
            std::multimap<std::uint64_t, std::uint64_t> offsets;
            for (const IndexEntry& entry : index.find(RecordType::presented_image)) {
                try {
                    offsets.emplace(read<PresentedImage>(RecordType::presented_image, entry.offset).frame,
                                    entry.offset);
                } catch (const Error&) {
                    offsets.emplace(0, entry.offset);
                }
            }
            presented = std::move(offsets);
        }
        return *presented;
    }

    archive::RecordFile file;
    archive::Index index;
    archive::CodecPool codecs;
    std::mutex presented_mutex;
    std::optional<std::multimap<std::uint64_t, std::uint64_t>> presented;
    std::mutex dumps_mutex;
    std::optional<std::multimap<std::uint64_t, Content>> dumps;  // by launch; read when first asked for
};

ArchiveReader::ArchiveReader(const std::filesystem::path& path) : state_(std::make_unique<State>(path)) {}

ArchiveReader::~ArchiveReader() = default;

std::uint64_t ArchiveReader::file_bytes() const {
    return state_->file.size();
}

std::uint64_t ArchiveReader::stored_chunk_count() const {
    return state_->index.count(RecordType::chunk);
}

std::uint64_t ArchiveReader::launch_count() const {
    return state_->index.count(RecordType::launch);
}

bool ArchiveReader::is_finished() const {
    return state_->index.unfinished_reason().empty();
}

std::vector<std::string> ArchiveReader::gaps() const {
    std::vector<std::string> reasons;
    std::unordered_set<std::string> seen;
    for (const IndexEntry& entry : state_->index.find(RecordType::gap)) {
        auto gap = state_->read<archive::Gap>(RecordType::gap, entry.offset);
        if (seen.insert(gap.reason).second) {
            reasons.push_back(std::move(gap.reason));
        }
    }
    if (!is_finished()) {
        reasons.push_back(state_->index.unfinished_reason());
    }
    return reasons;
}

Provenance ArchiveReader::provenance() const {
    const std::vector<IndexEntry> entries = state_->index.find(RecordType::provenance);
    return entries.empty() ? Provenance{} : state_->read<Provenance>(RecordType::provenance, entries.back().offset);
}

std::vector<LaunchEntry> ArchiveReader::launches(const Selection& selection) const {
    std::vector<LaunchEntry> selected;
    std::map<std::string, bool> kernel_matches;
    const auto has_selected_kernel = [&](const LaunchEntry& entry) {
        const auto [known, is_new] = kernel_matches.try_emplace(launch(entry).kernel);
        if (is_new) {
            known->second = selection.kernel.matches(known->first);
        }
        return known->second;
    };
    for (const NumberRanges::Range range : selection.launches.ranges()) {
        // Numbers count from 1, but a launch that claims 0 must be met and refused rather than passed over.
        const std::uint64_t first = range.first == 1 ? 0 : range.first;
        for (const IndexEntry& found : state_->index.find(RecordType::launch, first, range.last)) {
            const LaunchEntry entry{found.major, found.minor, found.offset};
            if (selection.frames.contains(std::max<std::uint64_t>(entry.frame, 1)) &&
                (selection.kernel.is_every_kernel() || has_selected_kernel(entry))) {
                selected.push_back(entry);
            }
        }
    }
    return selected;
}

Launch ArchiveReader::launch(const LaunchEntry& entry) const {
    auto launch = state_->read<Launch>(RecordType::launch, entry.offset);
    if (launch.index != entry.index || launch.frame != entry.frame) {
        fail("the index is wrong about launch {}", entry.index);
    }
    return launch;
}

std::vector<Resource> ArchiveReader::checked_resources(const Launch& launch) const {
    std::vector<Resource> resources;
    resources.reserve(launch.resources.size());
    for (const ResourceUse& use : launch.resources) {
        resources.push_back(resource(use.resource));
    }
    archive::validate(launch, resources);
    return resources;
}

std::vector<StageDump> ArchiveReader::stage_dumps(std::uint64_t launch) const {
    if (const std::lock_guard lock(state_->dumps_mutex); !state_->dumps) {
        std::multimap<std::uint64_t, Content> contents;
        for (const IndexEntry& entry : state_->index.find(RecordType::stage_dump)) {
            const auto stored = state_->read<archive::StoredDump>(RecordType::stage_dump, entry.offset);
            contents.emplace(stored.launch, stored.content);
        }
        state_->dumps = std::move(contents);
    }
    std::vector<StageDump> dumps;
    std::uint64_t room = archive::largest_dumps;
    for (auto [stored, end] = state_->dumps->equal_range(launch); stored != end; ++stored) {
        if (stored->second.size > room) {
            fail("the stage dumps of launch {} are over the archive format's limit", launch);
        }
        room -= stored->second.size;
        dumps.push_back(decode_stage_dump(read(stored->second)));
    }
    return dumps;
}

std::vector<std::uint64_t> ArchiveReader::presented_frames() const {
    std::vector<std::uint64_t> frames;
    for (const auto& [frame, offset] : state_->presented_images()) {
        if (frame != 0) {
            frames.push_back(frame);
        }
    }
    return frames;
}

std::optional<PresentedImage> ArchiveReader::presented_image(std::uint64_t frame) const {
    const auto [first, end] = state_->presented_images().equal_range(frame);
    if (first == end) {
        return std::nullopt;
    }
    const auto image = state_->read<PresentedImage>(RecordType::presented_image, first->second);
    if (frame == 0) {
        fail("a presented image has no frame");
    }
    if (std::next(first) != end) {
        fail("frame {} has more than one presented image", frame);
    }
    const ImageShape& shape = image.shape;
    if (shape != ImageShape{shape.texel, shape.width, shape.height} || shape.width == 0 || shape.height == 0 ||
        !shape.texel.is_known() || image.texels.size > archive::largest_presented ||
        shape.byte_size() != image.texels.size) {
        fail("a presented image cannot be {} in {} bytes", shape.name(), image.texels.size);
    }
    return image;
}

std::vector<ModuleId> ArchiveReader::modules() const {
    std::vector<ModuleId> ids;
    for (const IndexEntry& entry : state_->index.find(RecordType::module)) {
        ids.push_back(ModuleId{entry.major});
    }
    return ids;
}

Module ArchiveReader::module(ModuleId id) const {
    auto module = state_->read_by_id<Module>(RecordType::module, id, "module");
    archive::validate(module);
    return module;
}

Resource ArchiveReader::resource(ResourceId id) const {
    return state_->read_by_id<Resource>(RecordType::resource, id, "resource");
}

std::vector<std::pair<std::uint64_t, Transfer>> ArchiveReader::transfers() const {
    std::vector<std::pair<std::uint64_t, Transfer>> transfers;
    for (const IndexEntry& entry : state_->index.find(RecordType::transfer)) {
        transfers.emplace_back(entry.offset, state_->read<Transfer>(RecordType::transfer, entry.offset));
    }
    return transfers;
}

std::vector<std::pair<std::uint64_t, ResourceId>> ArchiveReader::releases() const {
    std::vector<std::pair<std::uint64_t, ResourceId>> releases;
    for (const IndexEntry& entry : state_->index.find(RecordType::release)) {
        releases.emplace_back(entry.offset, state_->read<archive::Release>(RecordType::release, entry.offset).resource);
    }
    return releases;
}

std::vector<ChunkId> ArchiveReader::chunks_of(const Content& content) const {
    // The size alone fixes the shape of the tree, so no stored node can make it deeper or wider.
    std::vector<std::uint64_t> level_sizes;
    for (std::uint64_t count = chunk_count(content.size); count > 1;) {
        level_sizes.push_back(count);
        count = round_up(count, archive::tree_fan_out) / archive::tree_fan_out;
    }
    std::vector<ChunkId> nodes(content.size == 0 ? 0 : 1, content.root);
    for (; !level_sizes.empty(); level_sizes.pop_back()) {
        std::vector<ChunkId> level(level_sizes.back());
        for (std::size_t parent = 0; parent < nodes.size(); ++parent) {
            const std::size_t first = parent * archive::tree_fan_out;
            const auto children =
                std::span(level).subspan(first, std::min(archive::tree_fan_out, level.size() - first));
            if (is_constant(nodes[parent])) {
                std::fill(children.begin(), children.end(), nodes[parent]);
            } else {
                read_chunk(nodes[parent], std::as_writable_bytes(children));
            }
        }
        nodes = std::move(level);
    }
    return nodes;
}

bool ArchiveReader::has_chunk(ChunkId id) const {
    return is_constant(id) || state_->chunk_offset(id).has_value();
}

void ArchiveReader::read_chunk(ChunkId id, MutableByteView bytes) const {
    if (is_constant(id)) {
        fill_constant(id, bytes);
        return;
    }
    const std::uint64_t offset = state_->offset_of_chunk(id);
    const archive::CodecPool::Loan codec(state_->codecs);
    state_->file.read_record(offset, RecordType::chunk, codec->payload());
    try {
        codec->unpack(codec->payload(), id, bytes);
    } catch (const Error& error) {
        fail("the record at byte {}: {}", offset, error.what());
    }
}

Bytes ArchiveReader::stored_chunk(ChunkId id) const {
    return state_->file.read_record(state_->offset_of_chunk(id), RecordType::chunk);
}

Bytes ArchiveReader::read(const Content& content) const {
    const std::vector<ChunkId> chunks = chunks_of(content);
    Bytes bytes(content.size);
    for (std::uint64_t index = 0; index < chunks.size(); ++index) {
        read_chunk(chunks[index], chunk_of(MutableByteView(bytes), index));
    }
    return bytes;
}

}  // namespace d4r
