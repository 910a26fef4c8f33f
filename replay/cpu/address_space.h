// All that a kernel on the CPU can touch outside its own block: buffers at their device addresses, images by handle.
#pragma once

#include <map>
#include <unordered_map>

#include "formats/bytes.h"
#include "formats/ids.h"
#include "formats/image.h"

namespace d4r::cpu {

struct MappedRange {
    DeviceAddress address{};
    MutableByteView bytes;
};

struct BoundImage {
    ImageDescription description;
    MutableByteView bytes;  // description.byte_size() of them, from the first texel
};

// Owns no bytes. It must not change while a kernel runs in it; it is cheap to copy for that purpose.
class AddressSpace {
public:
    // Throws Error if the range overlaps a mapped one.
    void map(DeviceAddress address, MutableByteView bytes);
    void unmap(DeviceAddress address);
    // Throws Error if there are fewer bytes than the description needs.
    void bind(ObjectHandle handle, const ImageDescription& description, MutableByteView bytes);

    // Null where nothing is mapped or bound.
    const MappedRange* range_at(DeviceAddress address) const;
    // The last range that starts at or before the address, whether or not it reaches it.
    const MappedRange* range_before(DeviceAddress address) const;
    const BoundImage* image(ObjectHandle handle) const;

private:
    std::map<DeviceAddress, MappedRange> ranges_;
    std::unordered_map<ObjectHandle, BoundImage> images_;
};

}  // namespace d4r::cpu
