// Gives out the rows of a warp's register file, and takes them back for reuse so that the file stays in cache.
#pragma once

#include <array>
#include <map>
#include <tuple>

#include "replay/cpu/builder.h"
#include "replay/cpu/code.h"

namespace d4r::cpu {

enum class Lifetime : std::uint8_t {
    preset,
    lasting,  // a lane may wait for others while it holds this
    // Written and last read within one step. Such values have rows of their own, in which no waiting lane has
    // anything, so that a step can overwrite them in every lane.
    passing,
};

class RegisterFile {
public:
    explicit RegisterFile(Code& code) : code_(code) {}

    // Lasting rows belong to one function, since its callers' values must outlive it.
    void begin_function();
    std::vector<Slot> function_rows() const { return function_rows_; }

    // The value has one holder. Its rows are free again when every holder has released it.
    Value allocate(unsigned rows, Lifetime lifetime, ptx::RegisterIndex owner = ptx::no_index);
    void hold(Value value);
    void release(Value value);
    // Of a value that may have been released: its storage, if that is passing and now free.
    std::optional<Value> dead_passing(Value value) const;

    Value preset(Preset::Kind kind, unsigned rows, std::uint32_t index, std::uint64_t value);
    // Rows that nothing else will use. Throws Error if the file grows absurdly.
    Slot fresh_rows(unsigned rows);

    Slot slot(Value value) const { return Slot{storages_[value.id].offset + value.first_row * row_bytes}; }
    Lifetime lifetime(Value value) const { return storages_[value.id].lifetime; }
    // The register for which the rows were allocated.
    ptx::RegisterIndex owner(Value value) const { return storages_[value.id].owner; }

private:
    struct Storage {
        std::uint32_t offset = 0;
        std::uint32_t holders = 1;
        ptx::RegisterIndex owner = ptx::no_index;
        std::uint8_t rows = 1;
        Lifetime lifetime = Lifetime::preset;
    };
    // By the number of rows. The last to be freed is the first to be used again.
    using FreeLists = std::array<std::vector<std::uint32_t>, 5>;

    Value add(const Storage& storage);
    std::vector<std::uint32_t>& free_list(unsigned rows, Lifetime lifetime);

    Code& code_;
    std::vector<Storage> storages_;
    FreeLists free_lasting_;
    FreeLists free_passing_;
    std::vector<Slot> function_rows_;
    std::map<std::tuple<std::uint64_t, std::uint32_t, Preset::Kind, unsigned>, Value> presets_;
};

}  // namespace d4r::cpu
