// Debug slots: a stage's registers, as a debug build of a kernel stores them in one of its own buffers.
#pragma once

#include "compare/rules.h"
#include "replay/excerpt.h"
#include "replay/probe/stage_spec.h"
#include "replay/snapshot.h"

namespace d4r::replay::probe {

// The slots of one stage in one launch.
class Slots {
public:
    // Throws Error if the launch has no such buffer, or if the registers do not fit a slot.
    Slots(const SlotLayout& layout, const Launch& launch, const Excerpt& excerpt, const StageDump& form);

    ResourceId resource() const { return resource_; }
    // Within the resource, from the first slot to the end of the last block's.
    compare::ByteRange range() const { return range_; }
    // Those that have a slot, x fastest.
    const std::vector<Dimensions>& blocks() const { return blocks_; }

    // The threads that have a place in a slot, each with its last execution, which overwrites the others.
    StageDump storable_part(const StageDump& dump) const;
    // The bytes of range() as a debug build would leave them, if they were zeros before.
    Bytes produce(const StageDump& storable) const;
    // What those bytes hold for the same blocks and threads.
    StageDump read(ByteView bytes, const StageDump& storable) const;

    // range() of a resource's state, or of the same resource in a file: an archive, or the raw bytes of the whole
    // allocation or of range() alone. Throws Error.
    Bytes bytes_in(const Snapshot& state) const;
    Bytes bytes_in_file(const std::string& path) const;

private:
    std::uint64_t number_of(Dimensions block) const;
    std::uint64_t offset_of(Dimensions block, std::uint32_t thread) const;

    SlotLayout layout_;
    std::uint64_t launch_ = 0;
    std::uint64_t thread_bytes_ = 0;
    ResourceId resource_{};
    std::size_t resource_position_ = 0;  // among the launch's
    compare::ByteRange range_;
    std::vector<Dimensions> blocks_;
};

}  // namespace d4r::replay::probe
