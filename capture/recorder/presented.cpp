// A presented image is stored whole: few of its chunks repeat, and no launch reaches it.
#include "capture/recorder/presented.h"

#include <algorithm>

#include "formats/parallel.h"
#include "formats/text.h"

namespace d4r::capture {

std::optional<std::uint64_t> PresentChooser::claim(const LaunchCounter& counter) {
    const LaunchCounter::Position& position = counter.position();
    if (position.launch == 0 || !counter.is_in_selected_frame() || position.frame <= last_frame_) {
        return std::nullopt;
    }
    return last_frame_ = position.frame;
}

void write_presented(ArchiveWriter& writer, const PendingPresent& pending, unsigned workers) {
    PresentedImage image = pending.copy->description();
    image.frame = pending.frame;
    Bytes texels(image.shape.byte_size());
    if (!pending.copy->read(texels)) {
        report(text("the presented image of frame {} was not kept, because its copy did not arrive", image.frame));
        return;
    }
    constexpr std::size_t chunks_for_a_thread = 8;
    std::vector<ChunkId> chunks(chunk_count(texels.size()));
    WorkerPool(std::clamp<std::size_t>(chunks.size() / chunks_for_a_thread, 1, workers))
        .for_each(chunks.size(), [&](std::uint64_t index) {
            chunks[index] = writer.store_chunk(chunk_of(ByteView(texels), index), image.shape.texel.texel_bytes());
        });
    image.texels = writer.store_tree(chunks, texels.size());
    writer.write(image);
}

}  // namespace d4r::capture
