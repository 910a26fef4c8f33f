// Its errors are whole sentences, since the page shows them in place of the contents.
#include "viewer/recorded_state.h"

#include <algorithm>

namespace d4r::viewer {

RecordedState::RecordedState(const ArchiveReader& archive, const Launch& launch, ResourceId resource,
                             StateMoment moment)
    : archive_(archive), is_lean_(launch.lean.has_value()) {
    const auto use = std::find_if(launch.resources.begin(), launch.resources.end(),
                                  [resource](const ResourceUse& each) { return each.resource == resource; });
    if (use == launch.resources.end()) {
        fail("Launch {} does not reach resource {}.", launch.index, raw(resource));
    }
    const bool is_before = moment == StateMoment::before;
    if (lacks_state(launch, resource, moment)) {
        fail("The dumps that this archive was imported from lack its state {} the launch.",
             is_before ? "before" : "after");
    }
    const Content& content = is_before ? use->before : use->after;
    size_ = content.size;
    chunks_ = archive.chunks_of(content);
}

ByteView RecordedState::view(std::uint64_t chunk, Buffer& buffer) const {
    const ChunkId chunk_id = id(chunk);
    if (is_lean_ && !is_constant(chunk_id) && !archive_.has_chunk(chunk_id)) {
        fail(
            "This lean archive holds only digests of these bytes. d4r-view --regenerate or d4r-archive expand computes "
            "them.");
    }
    const MutableByteView bytes = MutableByteView(buffer).first(chunk_size(size_, chunk));
    archive_.read_chunk(chunk_id, bytes);
    return bytes;
}

}  // namespace d4r::viewer
