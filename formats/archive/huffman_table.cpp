// Chooses code lengths, describes them as section 4.2.1 of RFC 8878 asks, and codes bytes as four streams.
#include "formats/archive/huffman_table.h"

#include <algorithm>
#include <numeric>

namespace d4r::archive {
namespace {

constexpr std::size_t symbol_count = 256;
constexpr std::size_t section_header_bytes = 5;
constexpr std::size_t stream_count = 4;
constexpr std::size_t jump_table_bytes = 2 * (stream_count - 1);

using CodeLengths = std::array<std::uint8_t, symbol_count>;

// Huffman's algorithm with two queues. Rare bytes count as less rare until no code is too long.
CodeLengths code_lengths_for(const ByteCounts& counts) {
    std::array<std::uint64_t, symbol_count> sorted{};  // a count, above its byte
    for (std::size_t symbol = 0; symbol < symbol_count; ++symbol) {
        sorted[symbol] = std::uint64_t{counts[symbol]} << 8 | symbol;
    }
    std::sort(sorted.begin(), sorted.end());
    const std::uint64_t total = std::accumulate(counts.begin(), counts.end(), std::uint64_t{1});

    constexpr std::size_t node_count = 2 * symbol_count - 1;
    std::array<std::uint64_t, node_count> weights{};
    std::array<std::uint16_t, node_count> parents{};
    std::array<std::uint8_t, node_count> depths{};
    for (std::uint64_t least = total;; least += least / 4 + 1) {
        for (std::size_t leaf = 0; leaf < symbol_count; ++leaf) {
            weights[leaf] = std::max(sorted[leaf] >> 8 << HuffmanTable::longest_code, least);
        }
        std::size_t leaf = 0;
        std::size_t inner = symbol_count;
        for (std::size_t node = symbol_count; node < node_count; ++node) {
            weights[node] = 0;
            for (int side = 0; side < 2; ++side) {
                const bool takes_leaf = leaf < symbol_count && (inner == node || weights[leaf] <= weights[inner]);
                const std::size_t child = takes_leaf ? leaf++ : inner++;
                weights[node] += weights[child];
                parents[child] = static_cast<std::uint16_t>(node);
            }
        }
        for (std::size_t node = node_count - 1; node-- > 0;) {
            depths[node] = depths[parents[node]] + 1;
        }
        if (depths[0] <= HuffmanTable::longest_code) {
            break;
        }
    }
    CodeLengths lengths{};
    for (std::size_t leaf = 0; leaf < symbol_count; ++leaf) {
        lengths[sorted[leaf] & 0xff] = depths[leaf];
    }
    return lengths;
}

class BitList {
public:
    void add(std::uint32_t value, unsigned bits) {
        pending_ |= std::uint64_t{value} << count_;
        for (count_ += bits; count_ >= 8; count_ -= 8, pending_ >>= 8) {
            bytes_.push_back(static_cast<std::byte>(pending_));
        }
    }
    void pad() { add(0, (8 - count_) % 8); }
    const Bytes& bytes() const { return bytes_; }

private:
    Bytes bytes_;
    std::uint64_t pending_ = 0;
    unsigned count_ = 0;
};

// The weights, which are the code lengths counted from the longest, are themselves coded with 64 states of FSE.
constexpr unsigned state_bits = 6;
constexpr unsigned state_count = 1U << state_bits;
constexpr std::size_t weight_count = HuffmanTable::longest_code + 1;
using StateShares = std::array<unsigned, weight_count>;

StateShares share_states(std::span<const std::uint8_t> weights) {
    StateShares shares{};
    for (const std::uint8_t weight : weights) {
        ++shares[weight];
    }
    for (unsigned& share : shares) {
        share = share == 0 ? 0 : std::max(share * state_count / unsigned{symbol_count}, 1U);
    }
    *std::max_element(shares.begin(), shares.end()) += state_count - std::accumulate(shares.begin(), shares.end(), 0U);
    return shares;
}

// Section 4.1.1.
void describe_shares(const StateShares& shares, BitList& bits) {
    bits.add(state_bits - 5, 4);
    for (unsigned weight = 0, left = state_count; left != 0; left -= shares[weight++]) {
        const unsigned value = shares[weight] + 1;
        const auto width = static_cast<unsigned>(std::bit_width(left + 1));
        const unsigned short_values = (1U << width) - 1 - (left + 1);
        if (value < short_values) {
            bits.add(value, width - 1);
        } else {
            bits.add(value < 1U << (width - 1) ? value : value + short_values, width);
        }
        if (shares[weight] == 0) {
            bits.add(0, 2);  // Further zeros are spelled out.
        }
    }
    bits.pad();
}

// Two states take turns, and the decoder reads the bits backwards.
void code_weights(std::span<const std::uint8_t> weights, const StateShares& shares, BitList& bits) {
    std::array<std::uint8_t, state_count> weight_of{};
    for (unsigned weight = 0, state = 0; weight < weight_count; ++weight) {
        for (unsigned turn = 0; turn < shares[weight]; ++turn) {
            weight_of[state] = static_cast<std::uint8_t>(weight);
            state = (state + state_count / 2 + state_count / 8 + 3) % state_count;
        }
    }
    std::array<std::array<std::uint8_t, state_count>, weight_count> states_of{};
    StateShares listed{};
    for (unsigned state = 0; state < state_count; ++state) {
        states_of[weight_of[state]][listed[weight_of[state]]++] = static_cast<std::uint8_t>(state);
    }

    std::array<unsigned, 2> states{};
    for (std::size_t index = weights.size(); index-- > 0;) {
        const std::uint8_t weight = weights[index];
        unsigned& state = states[index % 2];
        // A weight's first state always reads a bit, and running out of bits is how the decoder sees the end.
        unsigned rank = 0;
        if (index + 2 < weights.size()) {
            unsigned width = 0;
            while ((state + state_count) >> width >= 2 * shares[weight]) {
                ++width;
            }
            bits.add(state & ((1U << width) - 1), width);
            rank = ((state + state_count) >> width) - shares[weight];
        }
        state = states_of[weight][rank];
    }
    bits.add(states[1], state_bits);
    bits.add(states[0], state_bits);
    bits.add(1, 1);
    bits.pad();
}

// Empty if the format has no way to say it.
Bytes describe_lengths(const CodeLengths& lengths) {
    const unsigned longest = *std::max_element(lengths.begin(), lengths.end());
    std::array<std::uint8_t, symbol_count - 1> weights{};  // The last follows from the others.
    std::transform(lengths.begin(), lengths.end() - 1, weights.begin(),
                   [longest](std::uint8_t length) { return longest + 1 - length; });
    const StateShares shares = share_states(weights);
    if (*std::max_element(shares.begin(), shares.end()) == state_count) {
        return {};
    }
    BitList bits;
    bits.add(0, 8);
    describe_shares(shares, bits);
    code_weights(weights, shares, bits);
    Bytes description = bits.bytes();
    constexpr std::size_t longest_description = 128;
    description[0] = static_cast<std::byte>(description.size() - 1);
    return description.size() <= longest_description ? description : Bytes();
}

// The last byte comes first. Writes up to eight bytes past the end that it returns.
[[gnu::always_inline]] inline std::byte* code_stream(const std::uint8_t* lengths, const std::uint64_t* codes,
                                                     ByteView input, std::byte* output) {
    std::uint64_t pending = 0;
    std::uint64_t pending_bits = 0;
    const auto put = [&](std::uint64_t value, std::uint64_t bits) {
        pending |= value << pending_bits;
        pending_bits += bits;
        std::memcpy(output, &pending, sizeof pending);
        output += pending_bits / 8;
        pending >>= pending_bits & 56;
        pending_bits %= 8;
    };
    constexpr std::ptrdiff_t together = (64 - 8) / HuffmanTable::longest_code;
    const auto* first = reinterpret_cast<const std::uint8_t*>(input.data());
    const std::uint8_t* next = first + input.size();
    while (next - first >= together) {
        next -= together;
        std::uint64_t value = codes[next[0]];
        std::uint64_t bits = lengths[next[0]];
#pragma GCC unroll 8
        for (std::ptrdiff_t index = 1; index < together; ++index) {
            const std::uint64_t length = lengths[next[index]];
            value = value << length | codes[next[index]];
            bits += length;
        }
        put(value, bits);
    }
    while (next != first) {
        --next;
        put(codes[*next], lengths[*next]);
    }
    put(1, 1);
    return output + (pending_bits != 0 ? 1 : 0);
}

// Without these instructions a shift by a variable takes three times as long.
[[gnu::target("bmi2")]] std::byte* code_stream_with_bmi2(const std::uint8_t* lengths, const std::uint64_t* codes,
                                                         ByteView input, std::byte* output) {
    return code_stream(lengths, codes, input, output);
}

}  // namespace

ByteCounts count_bytes(ByteView bytes) {
    // Neighbours are often equal, and would wait for each other's increments.
    std::array<ByteCounts, 4> parts{};
    for (std::size_t index = 0; index < bytes.size(); ++index) {
        ++parts[index % parts.size()][std::to_integer<std::size_t>(bytes[index])];
    }
    for (std::size_t symbol = 0; symbol < symbol_count; ++symbol) {
        parts[0][symbol] += parts[1][symbol] + parts[2][symbol] + parts[3][symbol];
    }
    return parts[0];
}

HuffmanTable::HuffmanTable(const ByteCounts& counts)
    : lengths_(code_lengths_for(counts)), description_(describe_lengths(lengths_)) {
    // The longest codes have the lowest values, and equally long ones follow the order of their bytes.
    std::array<std::uint64_t, longest_code + 1> next_code{};
    std::array<std::uint64_t, longest_code + 1> of_length{};
    for (const std::uint8_t length : lengths_) {
        ++of_length[length];
    }
    for (unsigned length = longest_code; length > 1; --length) {
        next_code[length - 1] = (next_code[length] + of_length[length]) / 2;
    }
    for (std::size_t symbol = 0; symbol < symbol_count; ++symbol) {
        codes_[symbol] = next_code[lengths_[symbol]]++;
    }
}

std::size_t HuffmanTable::section_bytes(const ByteCounts& counts) const {
    const std::size_t bits = std::inner_product(counts.begin(), counts.end(), lengths_.begin(), std::size_t{0});
    return section_header_bytes + description_.size() + jump_table_bytes + bits / 8 + stream_count;
}

std::size_t HuffmanTable::write_section(ByteView input, MutableByteView output) const {
    output = slice(output, 0, room_for(input.size()));
    std::copy(description_.begin(), description_.end(), output.begin() + section_header_bytes);
    const std::size_t jump_table = section_header_bytes + description_.size();
    std::byte* end = output.data() + jump_table + jump_table_bytes;
    const std::size_t part_bytes = (input.size() + stream_count - 1) / stream_count;
    const bool has_bmi2 = __builtin_cpu_supports("bmi2");
    for (std::size_t stream = 0; stream < stream_count; ++stream) {
        const ByteView rest = input.subspan(stream * part_bytes);
        const ByteView part = rest.first(std::min(part_bytes, rest.size()));
        const std::byte* start = end;
        end = has_bmi2 ? code_stream_with_bmi2(lengths_.data(), codes_.data(), part, end)
                       : code_stream(lengths_.data(), codes_.data(), part, end);
        if (stream + 1 < stream_count) {
            write_at(output, jump_table + 2 * stream, static_cast<std::uint16_t>(end - start));
        }
    }
    const auto size = static_cast<std::size_t>(end - output.data());
    constexpr std::uint64_t coded_with_18_bit_sizes = 0b1110;
    const std::uint64_t header = coded_with_18_bit_sizes | input.size() << 4 | (size - section_header_bytes) << 22;
    std::memcpy(output.data(), &header, section_header_bytes);
    return size;
}

}  // namespace d4r::archive
