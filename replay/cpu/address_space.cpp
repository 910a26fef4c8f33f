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

const MappedRange* AddressSpace::range_before(DeviceAddress address) const {
    const auto after = ranges_.upper_bound(address);
    return after == ranges_.begin() ? nullptr : &std::prev(after)->second;
}

const MappedRange* AddressSpace::range_at(DeviceAddress address) const {
    const MappedRange* const range = range_before(address);
    return range != nullptr && address - range->address < range->bytes.size() ? range : nullptr;
}

const BoundImage* AddressSpace::image(ObjectHandle handle) const {
    const auto found = images_.find(handle);
    return found == images_.end() ? nullptr : &found->second;
}

}  // namespace d4r::cpu
