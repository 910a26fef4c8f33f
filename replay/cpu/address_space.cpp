// The tables behind an address space.
#include "replay/cpu/address_space.h"

#include <limits>

namespace d4r::cpu {

void AddressSpace::map(DeviceAddress address, MutableByteView bytes) {
    if (bytes.empty()) {
        return;
    }
    const auto next = ranges_.lower_bound(address);
    if (!fits_within(raw(address), bytes.size(), std::numeric_limits<std::uint64_t>::max()) ||
        range_at(address) != nullptr || (next != ranges_.end() && next->first - address < bytes.size())) {
        fail("{} bytes at {:#x} overlap another allocation", bytes.size(), raw(address));
    }
    ranges_.emplace(address, MappedRange{address, bytes});
}

void AddressSpace::unmap(DeviceAddress address) {
    ranges_.erase(address);
}

void AddressSpace::bind(ObjectHandle handle, const ImageDescription& description, MutableByteView bytes) {
    images_[handle] = {description, slice(bytes, 0, description.byte_size())};
}

void AddressSpace::unbind(ObjectHandle handle) {
    images_.erase(handle);
}

const MappedRange* AddressSpace::range_at(DeviceAddress address) const {
    auto found = ranges_.upper_bound(address);
    if (found == ranges_.begin()) {
        return nullptr;
    }
    --found;
    return address - found->first < found->second.bytes.size() ? &found->second : nullptr;
}

const BoundImage* AddressSpace::image(ObjectHandle handle) const {
    const auto found = images_.find(handle);
    return found == images_.end() ? nullptr : &found->second;
}

}  // namespace d4r::cpu
