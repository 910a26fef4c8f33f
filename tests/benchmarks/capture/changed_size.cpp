// Packs an archive's chunks again, in the plainest way.
#include "tests/benchmarks/capture/changed_size.h"

#include <zstd.h>

#include <atomic>
#include <unordered_set>

#include "formats/archive/filter.h"
#include "formats/archive/reader.h"
#include "formats/parallel.h"

namespace d4r::benchmarks {

std::uint64_t packed_size_of_changed_chunks(const std::filesystem::path& archive) {
    struct Chunk {
        ChunkId id;
        std::uint64_t size;
        std::uint8_t planes;
    };
    const ArchiveReader reader(archive);
    std::unordered_set<ChunkId, ChunkIdHash> seen;
    std::vector<Chunk> chunks;
    for (const LaunchEntry& entry : reader.launches()) {
        for (const ResourceUse& use : reader.launch(entry).resources) {
            const Resource resource = reader.resource(use.resource);
            const auto planes = static_cast<std::uint8_t>(
                resource.kind == ResourceKind::array ? resource.shape.texel.texel_bytes() : 1);
            for (const Content& content : {use.before, use.after}) {
                const std::vector<ChunkId> ids = reader.chunks_of(content);
                for (std::uint64_t index = 0; index < ids.size(); ++index) {
                    if (seen.insert(ids[index]).second) {
                        chunks.push_back({ids[index], chunk_size(content.size, index), planes});
                    }
                }
            }
        }
    }

    std::atomic<std::uint64_t> total = 0;
    WorkerPool().for_each(chunks.size(), [&](std::uint64_t item) {
        const Chunk& chunk = chunks[item];
        thread_local const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(),
                                                                                        ZSTD_freeCCtx);
        Bytes plain(chunk.size);
        Bytes planar(chunk.size);
        Bytes packed(ZSTD_compressBound(chunk.size));
        reader.read_chunk(chunk.id, plain);
        archive::apply_filter({chunk.planes}, plain, planar);
        total += ZSTD_compressCCtx(context.get(), packed.data(), packed.size(), planar.data(), planar.size(), 1);
    });
    return total;
}

}  // namespace d4r::benchmarks
