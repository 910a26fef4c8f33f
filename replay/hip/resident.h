// One resource on a HIP device, and which of its chunks have changed.
#pragma once

#include "replay/hip/images.h"
#include "replay/hip/scanner.h"

namespace d4r::replay::hip {

// Changes are found on the device, against a shadow copy of what the host last saw. A resource with no shadow counts
// as changed all over. Every kind but an array becomes a buffer, wherever HIP puts it.
class Resident {
public:
    Resident(Device& device, Scanner& scanner, const Resource& resource);

    const Resource& resource() const { return resource_; }
    const DeviceArray* array() const { return array_ ? &*array_ : nullptr; }
    // For an array, a buffer that mirrors it on its way to and from the host.
    DeviceRange bytes() const { return {buffer_.get() + skew_, resource_.size}; }
    // Changes with each upload, and is never that of another resource.
    std::uint64_t version() const { return version_; }

    void upload(std::span<const std::uint64_t> chunks, const ChunkFiller& fill);
    void note_possible_write();
    void download_changes(const ChunkTaker& take);
    // Frees the shadow, to make room for something else.
    void drop_shadow() { shadow_ = {}; }

    // A copy of its bytes on the device, and what can be done with one.
    Owned save();
    bool may_differ_from(const Owned& saved);
    void restore(const Owned& saved);

private:
    void refresh_mirror();

    Device& device_;
    Scanner& scanner_;
    Resource resource_;
    std::uint64_t skew_;
    std::uint64_t version_;
    Owned buffer_;
    Owned shadow_;
    std::optional<DeviceArray> array_;
    bool may_have_changed_ = false;
    bool mirror_is_stale_ = false;
};

}  // namespace d4r::replay::hip
