// Look-ups in the table of driver entry points. They allocate nothing: the dlsym hook calls them.
#include "formats/driver/entry_points.h"

#include <algorithm>

namespace d4r {
namespace {

constexpr EntryPointInfo entry_point_table[] = {
#define D4R_ENTRY_POINT(symbol, version, handling) {EntryPoint::symbol, #symbol, version, Handling::handling},
#include "formats/driver/entry_points.def"
#undef D4R_ENTRY_POINT
};

const EntryPointInfo* first_not_before(std::string_view symbol) {
    return std::lower_bound(std::begin(entry_point_table), std::end(entry_point_table), symbol,
                            [](const EntryPointInfo& entry, std::string_view name) { return entry.symbol < name; });
}

}  // namespace

bool EntryPointInfo::is_per_thread() const {
    const std::string_view name = symbol;
    return name.ends_with("_ptsz") || name.ends_with("_ptds");
}

std::string_view EntryPointInfo::plain_name() const {
    const std::string_view name = symbol;
    return name.substr(0, name.find('_'));
}

std::span<const EntryPointInfo> entry_points() {
    return entry_point_table;
}

const EntryPointInfo& info_of(EntryPoint entry_point) {
    return entry_point_table[static_cast<std::size_t>(entry_point)];
}

std::optional<EntryPoint> find_entry_point(std::string_view symbol) {
    const EntryPointInfo* found = first_not_before(symbol);
    if (found == std::end(entry_point_table) || found->symbol != symbol) {
        return std::nullopt;
    }
    return found->id;
}

std::optional<EntryPoint> choose_variant(std::string_view plain_name, int version, bool per_thread) {
    const auto rank = [](const EntryPointInfo& entry) { return std::pair(entry.is_per_thread(), entry.version); };
    const EntryPointInfo* best = nullptr;
    for (const EntryPointInfo* entry = first_not_before(plain_name);
         entry != std::end(entry_point_table) && std::string_view(entry->symbol).starts_with(plain_name); ++entry) {
        const bool eligible =
            entry->plain_name() == plain_name && entry->version <= version && (per_thread || !entry->is_per_thread());
        if (eligible && (best == nullptr || rank(*entry) > rank(*best))) {
            best = entry;
        }
    }
    return best == nullptr ? std::nullopt : std::optional(best->id);
}

}  // namespace d4r
