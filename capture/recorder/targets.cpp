// Lays out the targets, and searches for them on the host.
#include "capture/recorder/targets.h"

#include <algorithm>

#include "formats/chunks.h"

namespace d4r::capture {
namespace {

ScanTarget hull_of(std::span<const ScanTarget> sorted) {
    return sorted.empty() ? ScanTarget{}
                          : ScanTarget{sorted[0].first, sorted.back().first + sorted.back().span - sorted[0].first};
}

}  // namespace

Targets::Targets(std::shared_ptr<const ResourceIndex> source) : index(std::move(source)) {
    // A pointer to the end of a buffer counts, unless another buffer starts there.
    for (const ResourcePointer& buffer : index->buffers) {
        ranges.push_back({raw(buffer->record.address), buffer->record.size});
    }
    header.address_count = static_cast<std::uint32_t>(ranges.size());
    for (const LiveObject& object : index->objects) {
        ranges.push_back({raw(object.record.handle), 0});
    }
    header.target_count = static_cast<std::uint32_t>(ranges.size());
    header.address_hull = hull_of(std::span(ranges).first(header.address_count));
    header.handle_hull = hull_of(std::span(ranges).subspan(header.address_count));
}

void Targets::find_in(const Resource& holder, std::uint64_t offset, ByteView bytes,
                      std::vector<Reference>& found) const {
    std::vector<bool> seen(ranges.size());
    const auto look_up = [&](std::uint64_t value, std::uint64_t position, std::size_t first, std::size_t end) {
        const auto next =
            std::upper_bound(ranges.begin() + first, ranges.begin() + end, value,
                             [](std::uint64_t key, const ScanTarget& range) { return key < range.first; });
        const std::size_t after = next - ranges.begin();
        if (after != first && ranges[after - 1].holds(value) && !seen[after - 1]) {
            seen[after - 1] = true;
            found.push_back({ranges[after - 1].first, offset + position});
        }
    };
    const std::uint64_t start = raw(holder.address) + offset;
    const std::uint64_t step = holder.size <= chunk_bytes ? 1 : 4;
    const ScanTarget addresses = header.address_hull;
    const ScanTarget handles = header.handle_hull;
    for (std::uint64_t position = -start % step; position + sizeof start <= bytes.size(); position += step) {
        std::uint64_t value = 0;
        std::memcpy(&value, bytes.data() + position, sizeof value);
        if (addresses.holds(value)) [[unlikely]] {
            look_up(value, position, 0, header.address_count);
        }
        if (handles.holds(value) && (start + position) % sizeof value == 0) [[unlikely]] {
            look_up(value, position, header.address_count, header.target_count);
        }
    }
}

}  // namespace d4r::capture
