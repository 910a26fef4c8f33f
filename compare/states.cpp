// Reads states across their chunks, and compares them on all processors.
#include "compare/states.h"

namespace d4r::compare {
namespace {

// Expands each chunk once, however many of the four states share it.
Difference compare_chunk(std::uint64_t index, const States& states, const Comparer& comparer, bool inherits) {
    std::array<State::Buffer, 4> buffers;
    if (!states.knows_before) {
        return comparer.compare(
            index * chunk_bytes,
            {{}, states.expected.view(index, buffers[0]), {}, states.actual.view(index, buffers[1])});
    }
    const std::array sides = {&states.reference_before, &states.expected, &states.before, &states.actual};
    std::array<ChunkId, 4> ids;
    std::array<ByteView, 4> views;
    for (std::size_t side = 0; side < sides.size(); ++side) {
        ids[side] = sides[side]->id(index);
        const auto same = static_cast<std::size_t>(std::ranges::find(ids, ids[side]) - ids.begin());
        views[side] = same < side ? views[same] : sides[side]->view(index, buffers[side]);
    }
    return comparer.compare(index * chunk_bytes, {views[0], views[1], views[2], views[3]}, inherits);
}

bool chunk_matters(std::uint64_t index, const States& states, bool inherits) {
    const ChunkId expected = states.expected.id(index);
    const ChunkId actual = states.actual.id(index);
    return states.reference_before.id(index) != expected || states.before.id(index) != actual ||
           (expected != actual && !inherits);
}

}  // namespace

Bytes State::read(std::uint64_t offset, std::uint64_t length) const {
    if (!fits_within(offset, length, size())) {
        fail("{} bytes at offset {} run past the end of a resource of {} bytes", length, offset, size());
    }
    Bytes bytes;
    bytes.reserve(length);
    Buffer buffer;
    while (bytes.size() < length) {
        const std::uint64_t position = offset + bytes.size();
        const ByteView rest = view(position / chunk_bytes, buffer).subspan(position % chunk_bytes);
        const ByteView part = rest.first(std::min<std::uint64_t>(rest.size(), length - bytes.size()));
        bytes.insert(bytes.end(), part.begin(), part.end());
    }
    return bytes;
}

bool is_all_zeros(const State& state) {
    for (std::uint64_t index = 0; index < chunk_count(state.size()); ++index) {
        if (state.id(index) != zero_chunk_id) {
            return false;
        }
    }
    return state.size() != 0;
}

Difference compare_states(const States& states, const Resource& resource, const ResourceRule& rule, bool inherits,
                          WorkerPool& workers) {
    const Comparer comparer(resource, rule);
    const bool is_image = resource.kind == ResourceKind::array;
    const bool reads_all = !states.knows_before || (is_image && rule.psnr.peak == PsnrDefinition::Peak::reference);
    inherits = inherits && !is_image;
    std::vector<std::uint64_t> chunks;
    for (std::uint64_t index = 0; index < chunk_count(states.expected.size()); ++index) {
        if (reads_all || chunk_matters(index, states, inherits)) {
            chunks.push_back(index);
        }
    }
    std::vector<Difference> parts(chunks.size());
    workers.for_each(chunks.size(), [&](std::uint64_t item) {
        parts[item] = compare_chunk(chunks[item], states, comparer, inherits);
    });
    // Added up in the order of the chunks, so that the rounding of the errors does not depend on the threads.
    Difference difference;
    for (const Difference& part : parts) {
        difference += part;
    }
    return difference;
}

}  // namespace d4r::compare
