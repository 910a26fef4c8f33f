// Owns the operand lists and the made-up names that a function's views point into.
#pragma once

#include <algorithm>
#include <deque>

#include "ptx/syntax.h"

namespace d4r::ptx {

// Nothing that it returns ever moves.
class Storage {
public:
    std::span<Operand> keep(std::span<const Operand> operands) {
        if (chunks_.empty() || chunks_.back().capacity() - chunks_.back().size() < operands.size()) {
            chunk_size_ = std::min(chunk_size_ * 2, largest_chunk);
            chunks_.emplace_back().reserve(std::max(chunk_size_, operands.size()));
        }
        std::vector<Operand>& chunk = chunks_.back();
        chunk.insert(chunk.end(), operands.begin(), operands.end());
        return std::span(chunk).last(operands.size());
    }

    std::span<Operand> keep(std::initializer_list<Operand> operands) {
        return keep(std::span(operands.begin(), operands.size()));
    }

    std::string_view keep_name(std::string name) { return names_.emplace_back(std::move(name)); }

private:
    static constexpr std::size_t largest_chunk = 2048;

    std::size_t chunk_size_ = 16;
    std::vector<std::vector<Operand>> chunks_;
    std::deque<std::string> names_;
};

inline Operand read_operand(RegisterIndex index, Type type) {
    return {.kind = OperandKind::reg, .type = type, .index = index};
}

inline Operand written_operand(RegisterIndex index, Type type) {
    return {.kind = OperandKind::reg, .type = type, .written = true, .index = index};
}

inline Operand immediate_operand(std::uint64_t bits, Type type) {
    return {.kind = OperandKind::immediate, .type = type, .value = bits};
}

}  // namespace d4r::ptx
