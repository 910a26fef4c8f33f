// The table of driver entry points, as an enumeration and as data.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "formats/driver/cuda_api.h"

namespace d4r {

enum class EntryPoint : std::uint16_t {
#define D4R_ENTRY_POINT(symbol, version, handling) symbol,
#include "formats/driver/entry_points.def"
#undef D4R_ENTRY_POINT
    count
};

constexpr std::size_t entry_point_count = static_cast<std::size_t>(EntryPoint::count);

// What the interposer does with a call.
enum class Handling {
    forwarded,   // nothing: the call cannot change a recording, or snapshots see its effect
    hooked,      // it is followed, or recorded
    unrecorded,  // it runs kernels that cannot be recorded, so it marks the archive incomplete
};

struct EntryPointInfo {
    EntryPoint id;
    const char* symbol;
    int version;  // the first CUDA version at which cuGetProcAddress gives this symbol for its plain name
    Handling handling;

    // Whether the null stream means the calling thread's own stream: the _ptsz and _ptds symbols.
    bool is_per_thread() const;
    // "cuMemcpyHtoD" for cuMemcpyHtoD_v2_ptds.
    std::string_view plain_name() const;
};

// Indexed by EntryPoint, and sorted by symbol.
std::span<const EntryPointInfo> entry_points();
const EntryPointInfo& info_of(EntryPoint entry_point);
std::optional<EntryPoint> find_entry_point(std::string_view symbol);

// The symbol that cuGetProcAddress stands for when asked for a plain name at a version.
std::optional<EntryPoint> choose_variant(std::string_view plain_name, int version, bool per_thread);

}  // namespace d4r
