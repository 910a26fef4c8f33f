// Looks only at the values that a launch changed, so that stale bytes and seeded NaNs are not blamed on it.
#include "replay/regenerate/finite.h"

#include <algorithm>

#include "formats/names.h"
#include "formats/output/wording.h"
#include "replay/snapshot.h"

namespace d4r::replay {
namespace {

struct ValueCounts {
    std::uint64_t written = 0;
    std::uint64_t nans = 0;
    std::uint64_t infinities = 0;
    std::uint64_t first_offset = UINT64_MAX;
};

ValueCounts count_written(const Snapshot& before, const Snapshot& after, compare::ByteRange range, FloatFormat format) {
    ValueCounts counts;
    const std::size_t width = format.bits() / 8;
    const auto buffers = std::make_unique<std::array<ChunkBuffer, 2>>();
    for (std::uint64_t index = range.offset / chunk_bytes; index < chunk_count(range.end()); ++index) {
        if (before[index].id == after[index].id) {
            continue;
        }
        const ByteView old = before.view(index, (*buffers)[0]);
        const ByteView now = after.view(index, (*buffers)[1]);
        const std::uint64_t start = index * chunk_bytes;
        const std::uint64_t end = std::min(range.end() - start, now.size());
        for (std::uint64_t offset = std::max(range.offset, start) - start; offset + width <= end; offset += width) {
            if (std::memcmp(&old[offset], &now[offset], width) == 0) {
                continue;
            }
            std::uint64_t code = 0;
            std::memcpy(&code, &now[offset], width);
            ++counts.written;
            if (!format.is_finite(code)) {
                ++(format.is_nan(code) ? counts.nans : counts.infinities);
                counts.first_offset = std::min(counts.first_offset, start + offset);
            }
        }
    }
    return counts;
}

std::string place_text(const Resource& resource, std::uint64_t offset) {
    const ImageShape& shape = resource.shape;
    if (resource.kind != ResourceKind::array || shape.level_count() > 1 || shape.extent(0).slices > 1) {
        return text("offset {}", offset);
    }
    const std::uint64_t texel = offset / shape.texel.texel_bytes();
    return text("pixel ({}, {})", texel % shape.width, texel / shape.width);
}

}  // namespace

FiniteClaim FiniteClaim::from(std::string_view list, std::string_view option) {
    FiniteClaim claim;
    for (std::size_t start = 0; start == 0 || start < list.size();) {
        const std::string_view item = list.substr(start, list.find(',', start) - start);
        start += item.size() + 1;
        if (item == "images") {
            claim.images = true;
        } else {
            claim.parts.push_back(resource_parts(item, option).front());
        }
    }
    return claim;
}

std::vector<std::string> non_finite_writes(const ArchiveReader& archive, const FiniteClaim& claim,
                                           std::string_view option) {
    RecordedStates states(archive);
    std::vector<std::string> findings;
    // The images' count is the last.
    std::vector<std::uint64_t> written(claim.parts.size() + 1);
    for (const LaunchEntry& entry : archive.launches()) {
        const Launch launch = archive.launch(entry);
        for (const ResourceUse& use : launch.resources) {
            const Resource resource = archive.resource(use.resource);
            for (std::size_t item = 0; item < written.size(); ++item) {
                const bool is_named = item < claim.parts.size();
                const ResourcePart part = is_named ? claim.parts[item] : ResourcePart{resource.id};
                const std::optional<FloatFormat> format = part.type_in(resource, {}).floats();
                if (is_named && part.resource == resource.id && !format) {
                    fail("{0} {1}: give the type of its floats, as in {1}=f16", option, raw(resource.id));
                }
                if (part.resource != resource.id || !format || !(is_named || claim.images)) {
                    continue;
                }
                const ValueCounts counts = count_written(states.of(use.before), states.of(use.after),
                                                         part.range_in(resource, option), *format);
                written[item] += counts.written;
                if (counts.nans + counts.infinities != 0) {
                    findings.push_back(text("launch {} ({}) wrote {} and {} to resource {} ({}), first at {}",
                                            launch.index, short_name(launch.kernel, 60), counted(counts.nans, "NaN"),
                                            counted(counts.infinities, "infinity", "infinities"), raw(resource.id),
                                            printable(description_of(resource)),
                                            place_text(resource, counts.first_offset)));
                }
            }
        }
    }
    for (std::size_t item = 0; item < claim.parts.size(); ++item) {
        if (written[item] == 0) {
            fail("{} {}: no launch changes it, so nothing was tested", option, raw(claim.parts[item].resource));
        }
    }
    if (claim.images && written.back() == 0) {
        fail("{} images: no launch changes an image of floats, so nothing was tested", option);
    }
    return findings;
}

}  // namespace d4r::replay
