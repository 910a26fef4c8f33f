// One resource on the device, and which of its chunks have changed.
#pragma once

#include "replay/cuda/addresses.h"
#include "replay/cuda/images.h"
#include "replay/cuda/staging.h"

namespace d4r::replay::cuda {

// Changes are found on the device, against a shadow copy of what the host last saw. That is exact, as a hash would not
// be. A resource with no shadow counts as changed all over.
class Resident {
public:
    // Zeroed; at the recorded address if that was granted. Host and managed memory become device memory there.
    Resident(const Driver& driver, const Resource& resource, RecordedAddresses& addresses);
    // A module global, where its loader put it.
    Resident(const Driver& driver, const Resource& resource, CUdeviceptr address);

    const Resource& resource() const { return resource_; }
    // For an array, a buffer that mirrors it on its way to and from the host.
    DeviceRange bytes() const { return {address_, resource_.size}; }
    bool has_moved() const { return !array_ && address_ != raw(resource_.address); }
    CUDA_RESOURCE_DESC describe(const ImageObject& object) const;

    void upload(Staging& staging, std::span<const std::uint64_t> chunks, const ChunkFiller& fill);
    void note_possible_write();
    void download_changes(Staging& staging, Scanner& scanner, const ChunkTaker& take);
    // A copy on the device of what it holds now, from which restore() brings that back. Throws DriverError.
    OwnedBuffer save();
    void restore(const OwnedBuffer& saved);
    // Frees the shadow, to make room for something else.
    void drop_shadow() { shadow_ = {}; }

private:
    void add_shadow();
    void refresh_mirror();

    const Driver& driver_;
    Resource resource_;
    CUdeviceptr address_ = 0;
    MappingShares mappings_;
    OwnedBuffer buffer_;
    OwnedBuffer shadow_;
    std::optional<DeviceArray> array_;
    bool may_have_changed_ = false;
    bool mirror_is_stale_ = false;
};

}  // namespace d4r::replay::cuda
