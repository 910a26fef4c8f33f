// The free lists behind a register file.
#include "replay/cpu/register_file.h"

namespace d4r::cpu {
namespace {

constexpr std::uint32_t most_register_file_bytes = 16 << 20;

}  // namespace

void RegisterFile::begin_function() {
    free_lasting_ = {};
    function_rows_.clear();
}

Slot RegisterFile::fresh_rows(unsigned rows) {
    const std::uint32_t offset = std::max<std::uint32_t>(code_.warp_bytes, round_up(sizeof(Warp), row_bytes));
    code_.warp_bytes = offset + rows * row_bytes;
    if (code_.warp_bytes > most_register_file_bytes) {
        fail("the kernel needs over {} registers and constants at once, which is not supported on cpu",
             most_register_file_bytes / row_bytes);
    }
    return Slot{offset};
}

Value RegisterFile::add(const Storage& storage) {
    storages_.push_back(storage);
    return {static_cast<std::uint32_t>(storages_.size() - 1), storage.rows};
}

std::vector<std::uint32_t>& RegisterFile::free_list(unsigned rows, Lifetime lifetime) {
    return (lifetime == Lifetime::lasting ? free_lasting_ : free_passing_).at(rows);
}

Value RegisterFile::allocate(unsigned rows, Lifetime lifetime, ptx::RegisterIndex owner) {
    Storage storage{.owner = owner, .rows = static_cast<std::uint8_t>(rows), .lifetime = lifetime};
    std::vector<std::uint32_t>& free = free_list(rows, lifetime);
    if (!free.empty()) {
        storage.offset = free.back();
        free.pop_back();
        return add(storage);
    }
    storage.offset = raw(fresh_rows(rows));
    for (unsigned row = 0; row < rows && lifetime == Lifetime::lasting; ++row) {
        function_rows_.push_back(Slot{storage.offset + row * row_bytes});
    }
    return add(storage);
}

void RegisterFile::hold(Value value) {
    ++storages_[value.id].holders;
}

void RegisterFile::release(Value value) {
    Storage& storage = storages_[value.id];
    if (--storage.holders == 0 && storage.lifetime != Lifetime::preset) {
        free_list(storage.rows, storage.lifetime).push_back(storage.offset);
    }
}

std::optional<Value> RegisterFile::dead_passing(Value value) const {
    const Storage& storage = storages_[value.id];
    if (storage.holders != 0 || storage.lifetime != Lifetime::passing) {
        return std::nullopt;
    }
    return Value{value.id, storage.rows};
}

Value RegisterFile::preset(Preset::Kind kind, unsigned rows, std::uint32_t index, std::uint64_t value) {
    const auto [found, is_new] = presets_.try_emplace({value, index, kind, rows});
    if (is_new) {
        const Slot slot = fresh_rows(rows);
        code_.presets.push_back({kind, static_cast<std::uint8_t>(rows), slot, index, value});
        found->second = add({.offset = raw(slot), .rows = static_cast<std::uint8_t>(rows)});
    }
    return found->second;
}

}  // namespace d4r::cpu
