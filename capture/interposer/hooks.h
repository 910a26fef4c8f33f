// The hooks, and the notation in which they are declared: one line for each exported symbol.
#pragma once

#include "capture/interposer/process.h"
#include "capture/interposer/real_driver.h"

namespace d4r::capture {

struct Hook {
    EntryPoint entry_point;
    void* function;  // with the entry point's own signature
};

// Null if there is none.
void* hook_for(EntryPoint entry_point);

std::vector<Hook> context_hooks();
std::vector<Hook> graph_hooks();
std::vector<Hook> graph_memory_hooks();
std::vector<Hook> image_hooks();
std::vector<Hook> launch_hooks();
std::vector<Hook> memory_hooks();
std::vector<Hook> module_hooks();
std::vector<Hook> symbol_lookup_hooks();
std::vector<Hook> transfer_hooks();

// The program's own call, ready to be made.
struct DriverCall {
    EntryPoint entry_point;
    std::function<CUresult()> forward;

    StreamArgument stream(CUstream handle) const { return {handle, info_of(entry_point).is_per_thread()}; }
};

using Observer = std::function<void(Session&)>;

// Forwards, and if that succeeds, observes under the session's lock.
CUresult observe_after(const DriverCall& call, const Observer& observer) noexcept;
// Observes under the session's lock, waits for the snapshots in flight, and forwards. For calls that end something:
// once the driver has the call, another thread may be given the same address or handle.
CUresult observe_before(const DriverCall& call, const Observer& observer) noexcept;

// Clang 14 cannot convert a variadic lambda to a function pointer, so the signature is unpacked here.
template <EntryPoint Entry, typename Function, typename Body>
struct HookFunction;

template <EntryPoint Entry, typename... Arguments, typename Body>
struct HookFunction<Entry, CUresult(Arguments...), Body> {
    static CUresult run(Arguments... arguments) noexcept {
        const auto forward = [&] { return real_driver()->call<CUresult(Arguments...)>(Entry, arguments...); };
        return Body()(DriverCall{Entry, std::cref(forward)}, arguments...);
    }
};

inline constexpr Handling handlings[] = {
#define D4R_ENTRY_POINT(symbol, version, handling) Handling::handling,
#include "formats/driver/entry_points.def"
#undef D4R_ENTRY_POINT
};

template <EntryPoint Entry, typename Function, typename Body>
Hook make_hook(Body /*body*/) {
    static_assert(handlings[raw(Entry)] != Handling::forwarded, "entry_points.def must say that this one is hooked");
    return {Entry, reinterpret_cast<void*>(HookFunction<Entry, Function, Body>::run)};
}

}  // namespace d4r::capture

// `expression` may use `call` and `arguments...`.
#define D4R_HOOK(symbol, expression)                   \
    make_hook<EntryPoint::symbol, decltype(::symbol)>( \
        [](const DriverCall& call, auto... arguments) { return expression; })
// The observer takes the session and the call's arguments.
#define D4R_AFTER(symbol, observer) \
    D4R_HOOK(symbol, observe_after(call, [&](Session& session) { observer(session, arguments...); }))
#define D4R_BEFORE(symbol, observer) \
    D4R_HOOK(symbol, observe_before(call, [&](Session& session) { observer(session, arguments...); }))
