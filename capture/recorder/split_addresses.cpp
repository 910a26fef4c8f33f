// Pairs the loose words of an argument block.
#include "capture/recorder/split_addresses.h"

#include <algorithm>

namespace d4r::capture {

std::vector<SplitAddress> split_addresses(ByteView arguments, const ResourceIndex& index) {
    constexpr std::uint64_t half = sizeof(std::uint32_t);
    std::vector<SplitAddress> found;
    if (index.buffers.empty()) {
        return found;
    }
    const Resource& last = index.buffers.back()->record;
    const std::uint64_t lowest = std::max<std::uint64_t>(raw(index.buffers.front()->record.address) >> 32, 1);
    const std::uint64_t highest = raw(last.address + last.size) >> 32;

    std::vector<std::uint64_t> loose_offsets;
    std::vector<std::uint64_t> upper_halves;
    const auto holds_whole_address = [&](std::uint64_t offset) {
        return offset + 2 * half <= arguments.size() && index.buffer_at(read_at<DeviceAddress>(arguments, offset));
    };
    for (std::uint64_t offset = 0; offset + half <= arguments.size(); ++offset) {
        if (holds_whole_address(offset)) {
            offset += 2 * half - 1;
        } else if (offset % half == 0) {
            const std::uint64_t word = read_at<std::uint32_t>(arguments, offset);
            if (word < lowest || word > highest) {
                loose_offsets.push_back(offset);
            } else if (std::find(upper_halves.begin(), upper_halves.end(), word) == upper_halves.end()) {
                upper_halves.push_back(word);
            }
        }
    }
    for (const std::uint64_t upper : upper_halves) {
        for (const std::uint64_t offset : loose_offsets) {
            const std::uint64_t value = upper << 32 | read_at<std::uint32_t>(arguments, offset);
            if (index.buffer_at(DeviceAddress{value})) {
                found.push_back({value, offset});
            }
        }
    }
    return found;
}

}  // namespace d4r::capture
