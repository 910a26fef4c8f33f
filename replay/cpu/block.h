// One block of threads while it runs: its warps, its shared and local memory, and its barriers.
#pragma once

#include <cstdlib>

#include "replay/cpu/grid.h"

namespace d4r::cpu {

class Checker;

// Why some lanes of a warp are not running.
enum class Wait : std::uint8_t {
    none,
    yielded,     // until the warp's other lanes have had a turn
    converge,    // for the rest of the warp, at the same instruction
    collective,  // for the lanes of a member mask
    barrier,     // for the rest of the warp, which arrives as one
    arrived,     // for other warps
};

// Lanes that are at the same step. While they wait for others, it is the step whose control they wait at.
struct LaneGroup {
    std::uint32_t step = 0;
    LaneMask lanes = 0;
    Wait wait = Wait::none;
};

struct CallFrame {
    std::uint32_t call_step = 0;
    std::uint32_t stack_top = 0;  // as it was before the call
};

// What only a kernel with calls or alloca keeps for each thread.
struct ThreadStack {
    std::uint32_t top = 0;  // the end of the local memory in use
    std::vector<CallFrame> frames;
    std::vector<std::uint32_t> saved_words;  // the registers that recursive calls have displaced
};

struct WarpState {
    Warp* warp = nullptr;
    LaneMask live = 0;
    std::uint8_t effects = 0;  // of the steps in this time slice
    std::int64_t spent = 0;    // of this time slice
    std::uint64_t instructions = 0;
    std::uint64_t idle_time = 0;    // added to the instructions, it makes the warp's clock
    std::uint64_t digest = 0;       // of its registers, when it last gave way in a polling loop
    std::uint32_t long_turns = 0;   // time slices that it has used up
    std::vector<LaneGroup> groups;  // every live lane that is not running now
    std::vector<ThreadStack> stacks;
};

// Addresses that lead to one stretch of host memory.
struct Window {
    std::uint64_t start = 0;
    std::uint64_t size = 0;
    std::byte* host = nullptr;
    std::uint32_t lane_stride = 0;  // for local memory: how far apart the lanes' copies are
};

// Runs one block after another, so that its memory is set up once.
class Block {
public:
    enum class Status {
        finished,
        working,  // its time slice is over
        polling,  // it has done nothing but loops that read what other threads write
        stalled,  // and those loops have changed nothing
    };

    explicit Block(LaunchState& launch);
    ~Block();
    Block(const Block&) = delete;
    Block& operator=(const Block&) = delete;

    void start(std::uint64_t number, Dimensions position);
    // Throws KernelFault. Call it again to go on.
    Status run();

    LaunchState& launch() const { return launch_; }
    const Code& code() const { return code_; }
    std::uint64_t number() const { return number_; }
    Dimensions position() const { return position_; }
    Dimensions thread_position(unsigned warp, unsigned lane) const;
    WarpState& state_of(const Warp& warp) { return warps_[warp.index()]; }
    std::uint64_t instructions() const;
    std::string& printed() { return printed_; }
    std::vector<Finding> take_findings();
    // Null without --check.
    Checker* checker() const { return checker_.get(); }
    // An atomic that changes memory is progress, even if the thread's registers stay as they are.
    void note_progress() { memory_changed_ = true; }

    [[noreturn]] void fault(std::uint32_t line, unsigned warp, unsigned lane, KernelFault::Kind kind,
                            std::string_view what) const;
    [[noreturn]] void fault_where_running(KernelFault::Kind kind, std::string_view what) const;

    // A window for the fast path. The address may lie outside it, and then the access must take the slow path. Under
    // --check the windows of shared memory and of strong accesses are empty.
    Window window_at(const Warp& warp, const Access& access, std::uint64_t address) {
        if (access.mode.space == ptx::Space::shared) {
            return fast_shared_;
        }
        const Window& cached = recent_[address >> 12 & (recent_.size() - 1)];
        if (access.mode.space <= ptx::Space::global && address - cached.start < cached.size && !access.strong) {
            return cached;
        }
        return find_window(warp, access, address);
    }

    // The block's shared memory from address 0, the reserved part included.
    MutableByteView shared_memory() { return {shared_.get(), shared_end_}; }
    std::byte* local_memory(const Warp& warp, unsigned lane) const {
        return local_.get() + std::size_t{warp.index() * warp_size + lane} * code_.local_bytes;
    }
    std::uint32_t stack_top(const Warp& warp, unsigned lane) const;
    ThreadStack& stack(const Warp& warp, unsigned lane);

private:
    friend class Scheduler;

    struct Free {
        void operator()(std::byte* bytes) const { std::free(bytes); }
    };
    using Memory = std::unique_ptr<std::byte, Free>;

    struct Barrier {
        std::uint32_t arrived = 0;   // warps, those that went on included
        std::uint32_t waiting = 0;   // a bit for each warp
        std::uint32_t expected = 0;  // warps; 0 for all that have not exited
        std::uint32_t threads = 0;   // that take part in a reduction
        std::uint32_t votes = 0;
    };

    static Memory allocate(std::size_t size);
    Window find_window(const Warp& warp, const Access& access, std::uint64_t address);
    std::uint64_t preset_value(const Preset& preset, unsigned warp, unsigned lane) const;
    void fill_preset(const Preset& preset);
    [[noreturn]] void report_deadlock() const;

    // barriers.cpp
    void try_to_arrive(WarpState& state);
    void try_to_release(unsigned number);
    void note_warp_exited();

    LaunchState& launch_;
    const Code& code_;
    std::uint64_t number_ = 0;
    Dimensions position_;
    std::vector<WarpState> warps_;
    std::uint32_t live_warps_ = 0;
    std::vector<Preset> block_presets_;  // those that differ from block to block
    std::array<Barrier, 16> barriers_;
    bool barrier_released_ = false;
    bool memory_changed_ = false;

    Memory registers_;
    Memory spare_rows_;  // where a step keeps its idle lanes' values
    Memory shared_;
    Memory local_;
    std::uint32_t shared_end_ = 0;
    Window fast_shared_;
    std::array<Window, 256> recent_;  // allocations, by the page that was last found in them

    Bytes in_transit_;  // the arguments or results of a call
    std::string printed_;
    std::unique_ptr<Checker> checker_;
};

}  // namespace d4r::cpu
