// A resource's state as an archive has it, with plain words for what an archive may lack.
#pragma once

#include "compare/states.h"
#include "formats/archive/reader.h"
#include "formats/missing_states.h"

namespace d4r::viewer {

class RecordedState : public compare::State {
public:
    // Throws Error unless the launch reaches the resource and the state is known.
    RecordedState(const ArchiveReader& archive, const Launch& launch, ResourceId resource, StateMoment moment);

    std::uint64_t size() const override { return size_; }
    ChunkId id(std::uint64_t chunk) const override { return chunks_.at(chunk); }
    ByteView view(std::uint64_t chunk, Buffer& buffer) const override;

private:
    const ArchiveReader& archive_;
    bool is_lean_;
    std::uint64_t size_ = 0;
    std::vector<ChunkId> chunks_;
};

}  // namespace d4r::viewer
