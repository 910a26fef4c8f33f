// Walks the chunks whose ids differ.
#include "viewer/differences.h"

#include <functional>
#include "formats/output/hex.h"

namespace d4r::viewer {
namespace {

using compare::State;

// Both are empty where the ids are equal.
class ChunkPair {
public:
    ChunkPair(const State& left_state, const State& right_state, std::uint64_t chunk) {
        if (left_state.id(chunk) != right_state.id(chunk)) {
            left_ = left_state.view(chunk, left_buffer_);
            right_ = right_state.view(chunk, right_buffer_);
        }
    }

    std::size_t size() const { return left_.size(); }
    bool differs_at(std::size_t position) const { return left_[position] != right_[position]; }

private:
    State::Buffer left_buffer_;
    State::Buffer right_buffer_;
    ByteView left_;
    ByteView right_;
};

// Calls `visit` with each differing byte's offset until it gives false.
template <typename Visit>
void for_each_difference(const State& left, const State& right, std::uint64_t offset, const Visit& visit) {
    for (std::uint64_t chunk = offset / chunk_bytes; chunk < chunk_count(left.size()); ++chunk) {
        const ChunkPair pair(left, right, chunk);
        const std::uint64_t start = chunk * chunk_bytes;
        for (std::size_t position = offset - std::min(offset, start); position < pair.size(); ++position) {
            if (pair.differs_at(position) && !visit(start + position)) {
                return;
            }
        }
    }
}

}  // namespace

std::optional<std::uint64_t> next_difference(const State& left, const State& right, std::uint64_t offset) {
    std::optional<std::uint64_t> found;
    for_each_difference(left, right, offset, [&found](std::uint64_t place) {
        found = place;
        return false;
    });
    return found;
}

std::optional<std::uint64_t> previous_difference(const State& left, const State& right, std::uint64_t offset) {
    const std::uint64_t end = std::min(offset, left.size());
    for (std::uint64_t chunk = chunk_count(end); chunk-- != 0;) {
        const ChunkPair pair(left, right, chunk);
        const std::uint64_t start = chunk * chunk_bytes;
        for (std::size_t position = std::min<std::uint64_t>(pair.size(), end - start); position-- != 0;) {
            if (pair.differs_at(position)) {
                return start + position;
            }
        }
    }
    return std::nullopt;
}

Json difference_map(const State& left, const State& right) {
    constexpr std::uint64_t most_buckets = 512;
    const std::uint64_t bucket_bytes =
        std::bit_ceil(std::max<std::uint64_t>(1, (left.size() + most_buckets - 1) / most_buckets));
    const int shift = std::countr_zero(bucket_bytes);
    std::vector<std::uint64_t> counts((left.size() + bucket_bytes - 1) >> shift);
    for_each_difference(left, right, 0, [&counts, shift](std::uint64_t place) {
        ++counts[place >> shift];
        return true;
    });
    return Json::object({{"bucket_bytes", bucket_bytes}, {"counts", Json::array_of(counts, std::identity{})}});
}

std::string windows_document(const State& left, const State& right, Json map, std::uint64_t offset, Windows windows) {
    const bool is_whole = windows.may_be_whole && left.size() <= windows.bytes * windows.most;
    // Windows that touch are joined, so that a chunk is not expanded again for each.
    std::vector<std::pair<std::uint64_t, std::uint64_t>> spans;
    if (is_whole) {
        spans.emplace_back(0, left.size());
    } else {
        std::uint64_t count = 0;
        for_each_difference(left, right, offset, [&](std::uint64_t place) {
            if (spans.empty() || place >= spans.back().second) {
                const std::uint64_t start = place / windows.bytes * windows.bytes;
                if (spans.empty() || start != spans.back().second) {
                    spans.emplace_back(start, start);
                }
                spans.back().second = std::min(start + windows.bytes, left.size());
                ++count;
            }
            return count < windows.most;
        });
    }
    map.set("whole", is_whole);
    return map.document_with_list("windows", spans.size(), [&](std::size_t number) {
        const auto [start, end] = spans[number];
        return Json::object({{"offset", start},
                             {"reference", hex_text(left.read(start, end - start))},
                             {"replay", hex_text(right.read(start, end - start))}});
    });
}

}  // namespace d4r::viewer
