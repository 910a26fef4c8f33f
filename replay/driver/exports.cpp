// A weak definition of every driver symbol: it refuses by name, or gives a per-thread symbol its plain twin's work.
#include <array>

#include "replay/driver/call.h"

namespace d4r::software {
namespace {

// Every per-thread symbol takes at most eleven arguments, all integers or pointers. The Linux calling conventions let
// a function pass on more of those than it was given, so one signature forwards them all.
using Word = std::uintptr_t;
using AnyEntryPoint = CUresult(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word);
using Words = std::array<Word, 11>;

CUresult refuse(EntryPoint entry_point) noexcept;
CUresult forward_per_thread(EntryPoint entry_point, const Words& words) noexcept;

consteval bool names_per_thread_symbol(std::string_view symbol) {
    return symbol.ends_with("_ptsz") || symbol.ends_with("_ptds");
}

}  // namespace

#define D4R_ENTRY_POINT(symbol, version, handling)                                                             \
    [[gnu::weak]] AnyEntryPoint exported_##symbol __asm__(#symbol);                                            \
    CUresult exported_##symbol(Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, Word i, Word j, \
                               Word k) {                                                                       \
        return names_per_thread_symbol(#symbol)                                                                \
                   ? forward_per_thread(EntryPoint::symbol, {a, b, c, d, e, f, g, h, i, j, k})                 \
                   : refuse(EntryPoint::symbol);                                                               \
    }
#include "formats/driver/entry_points.def"
#undef D4R_ENTRY_POINT

namespace {

AnyEntryPoint* const exported_functions[] = {
#define D4R_ENTRY_POINT(symbol, version, handling) exported_##symbol,
#include "formats/driver/entry_points.def"
#undef D4R_ENTRY_POINT
};

[[gnu::noinline]] CUresult refuse(EntryPoint entry_point) noexcept {
    static std::array<std::atomic<bool>, entry_point_count> reported{};
    const EntryPoint called = per_thread_entry_point().value_or(entry_point);
    try {
        if (!reported[raw(called)].exchange(true)) {
            report(called == EntryPoint::cuGetExportTable
                       ? "this program uses the CUDA runtime (it calls cuGetExportTable), which needs a real driver; "
                         "run it on a GPU with --driver system"
                       : text("{} is not supported; it needs a real driver", info_of(called).symbol));
        }
        return CUDA_ERROR_NOT_SUPPORTED;
    } catch (...) {
        return result_of_exception();
    }
}

[[gnu::noinline]] CUresult forward_per_thread(EntryPoint entry_point, const Words& words) noexcept {
    std::string_view symbol = info_of(entry_point).symbol;
    symbol.remove_suffix(std::string_view("_ptsz").size());
    const std::optional<EntryPoint> plain = find_entry_point(symbol);
    if (!plain) {
        return refuse(entry_point);
    }
    per_thread_entry_point() = entry_point;
    const CUresult result = std::apply(exported_functions[raw(*plain)], words);
    per_thread_entry_point().reset();
    return result;
}

}  // namespace

void* address_of(EntryPoint entry_point) {
    return reinterpret_cast<void*>(exported_functions[raw(entry_point)]);
}

}  // namespace d4r::software
