// The spellings of PTX's words.
#include "ptx/vocabulary.h"

#include <algorithm>
#include <charconv>
#include <span>

namespace d4r::ptx {
namespace {

struct TypeFacts {
    std::string_view name;
    unsigned bits;
};

// clang-format off
constexpr TypeFacts type_facts[] = {
    {"", 0}, {"pred", 1},
    {"b1", 1}, {"b8", 8}, {"b16", 16}, {"b32", 32}, {"b64", 64}, {"b128", 128},
    {"u2", 2}, {"u4", 4}, {"u8", 8}, {"u16", 16}, {"u32", 32}, {"u64", 64}, {"u16x2", 32},
    {"s2", 2}, {"s4", 4}, {"s8", 8}, {"s16", 16}, {"s32", 32}, {"s64", 64}, {"s16x2", 32},
    {"e4m3", 8}, {"e5m2", 8}, {"e4m3x2", 16}, {"e5m2x2", 16}, {"f16", 16}, {"f16x2", 32}, {"bf16", 16}, {"bf16x2", 32},
    {"tf32", 32}, {"f32", 32}, {"f64", 64},
    {"texref", 64}, {"samplerref", 64}, {"surfref", 64},
};

constexpr std::string_view special_names[] = {
    "%tid.x", "%tid.y", "%tid.z", "%ntid.x", "%ntid.y", "%ntid.z",
    "%ctaid.x", "%ctaid.y", "%ctaid.z", "%nctaid.x", "%nctaid.y", "%nctaid.z",
    "%laneid", "%warpid", "%nwarpid", "%smid", "%nsmid", "%gridid",
    "%lanemask_eq", "%lanemask_le", "%lanemask_lt", "%lanemask_ge", "%lanemask_gt",
    "%clock", "%clock_hi", "%clock64", "%globaltimer", "%globaltimer_lo", "%globaltimer_hi",
    "%total_smem_size", "%aggr_smem_size", "%dynamic_smem_size", "%current_graph_exec",
    "%reserved_smem_offset_begin", "%reserved_smem_offset_end", "%reserved_smem_offset_cap",
    "%reserved_smem_offset_", "%envreg", "%pm", "%pm_64",
};
// clang-format on

constexpr std::string_view space_names[] = {"generic", "global", "shared", "local", "const", "param"};

constexpr std::string_view opcode_names[] = {
    "",
#define D4R_OPCODE(name, spelling) spelling,
#include "ptx/opcodes.def"
#undef D4R_OPCODE
};

constexpr std::string_view modifier_names[] = {
    "",
#define D4R_MODIFIER(name, spelling) spelling,
#include "ptx/modifiers.def"
#undef D4R_MODIFIER
};

static_assert(std::size(type_facts) == static_cast<std::size_t>(Type::surfref) + 1);
static_assert(std::size(special_names) == static_cast<std::size_t>(SpecialRegister::pm_64) + 1);
static_assert(std::size(modifier_names) <= 8 * sizeof(ModifierSet));

// 0 if it is absent.
std::size_t position_of(std::span<const std::string_view> names, std::string_view name) {
    return static_cast<std::size_t>(std::find(names.begin(), names.end(), name) - names.begin()) % names.size();
}

}  // namespace

unsigned bits_of(Type type) {
    return type_facts[static_cast<std::size_t>(type)].bits;
}

std::string_view name_of(Type type) {
    return type_facts[static_cast<std::size_t>(type)].name;
}

std::string_view name_of(Space space) {
    return space_names[static_cast<std::size_t>(space)];
}

std::string_view name_of(Opcode opcode) {
    return opcode_names[static_cast<std::size_t>(opcode)];
}

std::string_view name_of(Modifier modifier) {
    return modifier_names[static_cast<std::size_t>(modifier)];
}

std::string_view name_of(SpecialRegister special) {
    return special_names[static_cast<std::size_t>(special)];
}

Type type_named(std::string_view name) {
    for (std::size_t index = 1; index < std::size(type_facts); ++index) {
        if (type_facts[index].name == name) {
            return static_cast<Type>(index);
        }
    }
    return Type::none;
}

Opcode opcode_named(std::string_view name) {
    return static_cast<Opcode>(position_of(opcode_names, name));
}

Modifier modifier_named(std::string_view name) {
    return static_cast<Modifier>(position_of(modifier_names, name));
}

std::optional<NumberedSpecialRegister> special_register_named(std::string_view name) {
    for (std::size_t index = 0; index < static_cast<std::size_t>(SpecialRegister::reserved_smem_offset); ++index) {
        if (special_names[index] == name) {
            return NumberedSpecialRegister{static_cast<SpecialRegister>(index), 0};
        }
    }
    struct Series {
        SpecialRegister special;
        std::string_view prefix;
        std::string_view suffix;
        unsigned count;
    };
    for (const Series& series :
         {Series{SpecialRegister::reserved_smem_offset, "%reserved_smem_offset_", "", 2},
          Series{SpecialRegister::envreg, "%envreg", "", 32}, Series{SpecialRegister::pm, "%pm", "", 8},
          Series{SpecialRegister::pm_64, "%pm", "_64", 8}}) {
        if (!name.starts_with(series.prefix)) {
            continue;
        }
        unsigned number = 0;
        const char* const end = name.data() + name.size();
        const auto [rest, status] = std::from_chars(name.data() + series.prefix.size(), end, number);
        if (status == std::errc() && std::string_view(rest, end - rest) == series.suffix && number < series.count) {
            return NumberedSpecialRegister{series.special, number};
        }
    }
    return std::nullopt;
}

}  // namespace d4r::ptx
