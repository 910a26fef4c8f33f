// Translates addresses in every state space to host memory, and refuses those that lead nowhere.
#include "replay/cpu/access.h"

#include "replay/cpu/checker.h"
#include "replay/cpu/lane_offsets.h"
#include "replay/cpu/observer.h"
#include "replay/cpu/resolve.h"
#include "replay/cpu/windows.h"

namespace d4r::cpu {
namespace {

struct Located {
    ptx::Space space = ptx::Space::global;
    std::uint64_t address = 0;  // within that space
    Window window;              // in the addresses of that space; for local memory, that of lane 0
};

Window global_window(LaunchState& launch, std::uint64_t address) {
    if (window_tag(address) == WindowTag::heap) {
        const MutableByteView bytes = launch.heap.bytes();
        return {window_start(WindowTag::heap), bytes.size(), bytes.data()};
    }
    if (window_tag(address) == WindowTag::workspace) {
        return {window_start(WindowTag::workspace), sizeof launch.workspace,
                reinterpret_cast<std::byte*>(launch.workspace.data())};
    }
    const MappedRange* const range = launch.memory.range_at(DeviceAddress{address});
    return range == nullptr ? Window{} : Window{raw(range->address), range->bytes.size(), range->bytes.data()};
}

// A constant's address is its device address, of which a 32-bit register holds only the low half.
std::uint64_t widen_constant_address(const LaunchState& launch, std::uint64_t address) {
    for (const ConstantVariable& variable : launch.code.constant_variables) {
        const std::uint64_t start = raw(launch.globals[variable.global]);
        const auto offset = static_cast<std::uint32_t>(address - start);
        if (offset < variable.size) {
            return start + offset;
        }
    }
    return address;
}

Located find_memory(const Warp& warp, const Access& access, std::uint64_t address, std::uint32_t stack_top) {
    Block& block = warp.block();
    LaunchState& launch = block.launch();
    Located found{access.mode.space, address, {}};
    if (found.space == ptx::Space::generic) {
        switch (window_tag(address)) {
            case WindowTag::shared: found.space = ptx::Space::shared; break;
            case WindowTag::local: found.space = ptx::Space::local; break;
            case WindowTag::param: found.space = ptx::Space::param; break;
            default: found.space = ptx::Space::global;
        }
        found.address = found.space == ptx::Space::global ? address : static_cast<std::uint32_t>(address);
    }
    if (found.space == ptx::Space::param && found.address < arguments_start) {
        found.space = ptx::Space::local;
    }
    if (found.space == ptx::Space::constant && !access.mode.wide) {
        found.address = widen_constant_address(launch, address);
    }

    if (found.space == ptx::Space::shared) {
        const MutableByteView shared = block.shared_memory();
        const bool hides_reserved = block.checker() != nullptr && !block.code().uses_reserved_shared;
        const std::uint32_t start = hides_reserved ? reserved_shared_bytes : 0;
        found.window = {start, shared.size() - start, shared.data() + start};
    } else if (found.space == ptx::Space::local) {
        found.window = {0, stack_top, block.local_memory(warp, 0), block.code().local_bytes};
    } else if (found.space == ptx::Space::param) {
        found.window = {arguments_start, access.intent == Intent::read ? launch.arguments.size() : 0,
                        launch.arguments.data()};
    } else {
        found.window = global_window(launch, found.address);
    }
    return found;
}

std::string describe_access(const Access& access, ptx::Space space, std::uint64_t address) {
    constexpr std::string_view intents[] = {"read", "write", "atomic access"};
    return text("{} of {} at {} address {:#x}", intents[raw(access.intent)], counted(access.size, "byte"),
                ptx::name_of(space), address);
}

// The pointer for an access that --check lets pass.
[[gnu::noinline]] std::byte* reject(Warp& warp, const Operation& operation, unsigned lane, std::uint64_t address,
                                    const Access& access, const Resolved& resolved) {
    const bool is_wild = resolved.host == nullptr;
    Checker* const checker = warp.block().checker();
    const Finding::Kind kind = is_wild ? Finding::Kind::out_of_bounds : Finding::Kind::misaligned;
    if (checker != nullptr && checker->has_found(kind, operation)) {
        return checker->scratch(access.size);
    }
    const std::string what = is_wild
                                 ? describe_wild_access(warp, lane, access, address)
                                 : text("{} is not aligned to {} bytes",
                                        describe_access(access, resolved.space, resolved.address), access.alignment);
    if (checker == nullptr) {
        warp.fault(operation, lane,
                   is_wild ? KernelFault::Kind::illegal_address : KernelFault::Kind::misaligned_address, what);
    }
    checker->report(kind, operation, warp.index() * warp_size + lane, what);
    return checker->scratch(access.size);
}

[[gnu::always_inline]] inline void add_offsets(const LaneOffsets& found, LanePointers& pointers) {
    std::byte* const host = found.host;
    D4R_EACH_LANE
    for (unsigned lane = 0; lane < warp_size; ++lane) {
        pointers[lane] = host + found.offsets[lane];
    }
}

#ifdef D4R_AVX2
D4R_AVX2 __attribute__((flatten)) bool locate_together_avx2(Warp& warp, Slot base, const Access& access, LaneMask lanes,
                                                            LanePointers& pointers) {
    LaneOffsets found;
    if (!find_offsets_avx2(warp, base, access, lanes, found)) {
        return false;
    }
    add_offsets(found, pointers);
    return true;
}
#endif

bool locate_together(Warp& warp, Slot base, const Access& access, LaneMask lanes, LanePointers& pointers) {
#ifdef D4R_AVX2
    if (warp.block().code().uses_avx2) {
        return locate_together_avx2(warp, base, access, lanes, pointers);
    }
#endif
    LaneOffsets found;
    if (!find_offsets(warp, base, access, lanes, found)) {
        return false;
    }
    add_offsets(found, pointers);
    return true;
}

}  // namespace

[[gnu::noinline]] Window Block::find_window(const Warp& warp, const Access& access, std::uint64_t address) {
    if ((access.strong && checker_) || launch_.options.watcher != nullptr) {
        return {};
    }
    Window& cached = recent_[address >> 12 & (recent_.size() - 1)];
    const bool may_be_global =
        access.mode.space <= ptx::Space::global || (access.mode.space == ptx::Space::constant && access.mode.wide);
    if (may_be_global && address - cached.start < cached.size) {
        return cached;
    }
    // The lanes' stacks may differ in height, and one window must suit all that are running.
    std::uint32_t lowest_top = code_.kernel().frame_bytes;
    if (const std::vector<ThreadStack>& stacks = state_of(warp).stacks; !stacks.empty()) {
        lowest_top = UINT32_MAX;
        for (const unsigned lane : Lanes(warp.active())) {
            lowest_top = std::min(lowest_top, stacks[lane].top);
        }
    }
    Located found = find_memory(warp, access, address, lowest_top);
    if (found.space == ptx::Space::shared && checker_) {
        return {};
    }
    bool may_cache = found.space == ptx::Space::global || found.space == ptx::Space::constant;
    if (const Observer* const observer = launch_.options.observer) {
        const ByteView memory(found.window.host, found.window.size);
        if (observer->watches(memory, access.intent)) {
            return {};
        }
        // A cached window serves every kind of access.
        may_cache = may_cache && !observer->watches(memory, Intent::atomic);
    }
    if (may_cache) {
        cached = found.window;
    }
    found.window.start += address - found.address;
    return found.window;
}

Resolved resolve(Warp& warp, unsigned lane, const Access& access, std::uint64_t address) {
    const Located found = find_memory(warp, access, address, warp.block().stack_top(warp, lane));
    const std::uint64_t offset = found.address - found.window.start;
    if (!fits_within(offset, access.size, found.window.size)) {
        return {nullptr, found.space, found.address};
    }
    std::byte* const host = found.window.host + offset + std::size_t{lane} * found.window.lane_stride;
    if (AccessWatcher* const watcher = warp.block().launch().options.watcher) {
        watcher->accessed({host, access.size}, access.intent != Intent::write);
    }
    return {host, found.space, found.address};
}

std::string describe_wild_access(Warp& warp, unsigned lane, const Access& access, std::uint64_t address) {
    const Located found = find_memory(warp, access, address, warp.block().stack_top(warp, lane));
    const std::string what = describe_access(access, found.space, found.address);
    const Window& window = found.window;
    if (found.space == ptx::Space::shared) {
        return text("{} is outside the block's {} of shared memory, from {:#x}", what,
                    counted(warp.block().shared_memory().size() - reserved_shared_bytes, "byte"),
                    reserved_shared_bytes);
    }
    if (found.space == ptx::Space::local) {
        return text("{} is outside the thread's {} of local memory", what, counted(window.size, "byte"));
    }
    if (found.space == ptx::Space::param) {
        return what + (access.intent == Intent::read ? " is outside the arguments" : ": arguments are read-only");
    }
    const MappedRange* const below = warp.block().launch().memory.range_before(DeviceAddress{found.address});
    const std::uint64_t offset = below == nullptr ? 0 : found.address - raw(below->address);
    if (below == nullptr || offset > 2 * below->bytes.size() + 65536) {
        return what + " is in no allocation";
    }
    return text("{} is past the end: at offset {} of the {} at {:#x}", what, offset,
                counted(below->bytes.size(), "byte"), raw(below->address));
}

std::byte* locate_one(Warp& warp, const Operation& operation, unsigned lane, std::uint64_t address,
                      const Access& access) {
    Block& block = warp.block();
    const bool is_aligned = (address & (access.alignment - 1)) == 0;
    const Window window = block.window_at(warp, access, address);
    if (is_aligned && fits_within(address - window.start, access.size, window.size)) {
        return window.host + (address - window.start) + std::size_t{lane} * window.lane_stride;
    }
    const Resolved resolved = resolve(warp, lane, access, address);
    if (resolved.host == nullptr || !is_aligned) {
        return reject(warp, operation, lane, address, access, resolved);
    }
    if (Observer* const observer = block.launch().options.observer) {
        observer->accessed({block.position(), warp, lane, resolved.space, resolved.address,
                            ByteView(resolved.host, access.size), access.intent});
    }
    if (Checker* const checker = block.checker()) {
        checker->note_access(operation, warp.index() * warp_size + lane, access, resolved);
    }
    return resolved.host;
}

void locate(Warp& warp, const Operation& operation, Slot base, const Access& access, LaneMask lanes,
            LanePointers& pointers) {
    if (lanes == 0 || locate_together(warp, base, access, lanes, pointers)) {
        return;
    }
    for (const unsigned lane : Lanes(lanes)) {
        pointers[lane] = locate_one(warp, operation, lane, address_in_lane(warp, base, access.mode, lane), access);
    }
}

}  // namespace d4r::cpu
