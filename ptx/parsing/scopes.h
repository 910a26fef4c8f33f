// The names that are visible at one point of a module.
#pragma once

#include <unordered_map>

#include "ptx/syntax.h"

namespace d4r::ptx {

struct Symbol {
    enum class Kind : std::uint8_t { registers, variable, function };

    Kind kind = Kind::registers;
    std::uint32_t index = 0;  // a VariableIndex or a FunctionIndex
    Type type = Type::none;   // of registers
    std::uint32_t vector_size = 1;
    std::optional<std::uint32_t> range;  // %r<range>
};

struct FoundSymbol {
    const Symbol* symbol = nullptr;  // valid until the scopes change
    std::uint64_t identity = 0;      // differs for each declaration, and for each name of a range
};

class Scopes {
public:
    void open();
    void close();

    // Hides any earlier declaration of the name until the scope closes.
    void declare(std::string_view name, const Symbol& symbol);
    FoundSymbol find(std::string_view name) const;

private:
    struct Entry {
        Symbol symbol;
        std::uint32_t serial = 0;
        std::uint32_t hidden = no_index;   // the entry of the same name that this one hides
        std::uint32_t* visible = nullptr;  // the slot of names_ or ranges_ that leads here
        std::uint32_t hidden_count = 0;    // that one, and all that it hides
    };

    std::vector<Entry> entries_;
    std::vector<std::size_t> scope_starts_;
    std::unordered_map<std::string_view, std::uint32_t> names_;
    std::unordered_map<std::string_view, std::uint32_t> ranges_;
    std::uint32_t serials_ = 0;
    bool has_range_ending_in_digit_ = false;
};

}  // namespace d4r::ptx
