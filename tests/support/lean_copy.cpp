// Follows the format's rules for lean launches in the plainest way, apart from the recorder.
#include "tests/support/lean_copy.h"

#include <map>
#include <unordered_map>

#include "formats/archive/reader.h"
#include "formats/archive/writer.h"
#include "formats/lean.h"

namespace d4r::test {

void write_lean_copy(const std::string& full_path, const std::string& lean_path, const LeanCopyOptions& options) {
    const ArchiveReader full(full_path);
    ArchiveWriter writer(lean_path);
    writer.write(full.provenance());
    for (const ModuleId id : full.modules()) {
        const Module module = full.module(id);
        writer.store(full.read(module.image));
        for (const LinkInput& input : module.link_inputs) {
            writer.store(full.read(input.image));
        }
        writer.write(module);
    }
    std::set<ResourceId> declared{ResourceId{}};
    const auto declare = [&](ResourceId id) {
        if (declared.insert(id).second) {
            writer.write(full.resource(id));
        }
    };

    std::unordered_map<ChunkId, ChunkId, ChunkIdHash> produced;  // from a chunk's id to its digest
    const auto convert = [&](const Content& content, const std::vector<ChunkId>* produced_from) {
        std::vector<ChunkId> chunks = full.chunks_of(content);
        for (std::uint64_t index = 0; index < chunks.size(); ++index) {
            Bytes bytes(chunk_size(content.size, index));
            const ChunkId id = chunks[index];
            full.read_chunk(id, bytes);
            if (produced_from != nullptr && produced_from->at(index) != id && !is_constant(id)) {
                produced[id] = lean_digest_of(bytes, options.seed);
            }
            chunks[index] = produced.contains(id) ? produced[id] : writer.store_chunk(bytes);
        }
        return writer.store_tree(chunks, content.size);
    };

    const auto transfers = full.transfers();
    auto transfer = transfers.begin();
    Lean lean{.seed = options.seed};
    std::uint64_t full_state_frame = 0;
    for (const LaunchEntry& entry : full.launches()) {
        for (; transfer != transfers.end() && transfer->first < entry.offset; ++transfer) {
            declare(transfer->second.destination.resource);
            declare(transfer->second.source.resource);
            writer.write(transfer->second);
        }
        Launch launch = full.launch(entry);
        if (lean.full_state == 0 || launch.frame >= full_state_frame + options.frames_between_full_states) {
            lean.full_state = launch.index;
            full_state_frame = launch.frame;
            produced.clear();
        }
        const bool is_kept = options.kept_kernels.contains(launch.kernel);
        lean.kept_because = is_kept ? "the test says so" : "";
        launch.lean = lean;
        std::map<ResourceId, std::vector<ChunkId>> before;
        for (ResourceUse& use : launch.resources) {
            declare(use.resource);
            before[use.resource] = full.chunks_of(use.before);
            use.before = convert(use.before, nullptr);
        }
        for (ResourceUse& use : launch.resources) {
            use.after = convert(use.after, is_kept ? nullptr : &before[use.resource]);
        }
        writer.write(launch);
    }
    writer.finish();
}

}  // namespace d4r::test
