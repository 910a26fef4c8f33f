// Setting a block up, taking its warps in turn, and saying where it went wrong.
#include "replay/cpu/block.h"

#include <algorithm>

#include "replay/cpu/checker.h"
#include "replay/cpu/observer.h"
#include "replay/cpu/scheduler.h"
#include "replay/cpu/windows.h"

namespace d4r::cpu {
namespace {

// How many time slices of its warps a block has before its worker looks at the clock and at its other blocks.
constexpr unsigned slices_per_turn = 64;
// Shared memory is allocated in these units, so the hardware does not notice an access just past the end.
constexpr std::uint32_t shared_granule = 128;

bool differs_by_block(const Preset& preset) {
    using enum ptx::SpecialRegister;
    const auto special = static_cast<ptx::SpecialRegister>(preset.index);
    return preset.kind == Preset::Kind::special && ((special >= ctaid_x && special <= ctaid_z) || special == smid);
}

bool differs_by_lane(const Preset& preset) {
    return preset.kind == Preset::Kind::special && !differs_by_block(preset);
}

}  // namespace

const BoundImage* Warp::image(std::uint64_t handle) const {
    const BoundImage* const image = block_->launch().memory.image(ObjectHandle{handle});
    AccessWatcher* const watcher = block_->launch().options.watcher;
    if (watcher != nullptr && image != nullptr && image->description.kind == ObjectKind::texture) {
        watcher->sampled(image->bytes);
    }
    return image;
}

void Warp::fault(const Operation& operation, unsigned lane, KernelFault::Kind kind, std::string_view what) const {
    block_->fault(block_->code().origin_of(operation).instruction->line, index_, lane, kind, what);
}

Block::Memory Block::allocate(std::size_t size) {
    constexpr std::size_t alignment = row_bytes;
    Memory memory(static_cast<std::byte*>(std::aligned_alloc(alignment, round_up(size + 1, alignment))));
    if (!memory) {
        fail("there is not enough memory for a block's {}", byte_count_text(size));
    }
    return memory;
}

Block::Block(LaunchState& launch)
    : launch_(launch),
      code_(launch.code),
      warps_((launch.shape.block.volume() + warp_size - 1) / warp_size),
      registers_(allocate(warps_.size() * code_.warp_bytes)),
      spare_rows_(allocate(std::size_t{code_.most_lasting_rows} * row_bytes)),
      local_(allocate(warps_.size() * warp_size * code_.local_bytes)),
      shared_end_(launch.shape.dynamic_shared_bytes == 0
                      ? code_.static_shared_end
                      : code_.dynamic_shared_address + launch.shape.dynamic_shared_bytes) {
    if (launch.options.check) {
        checker_ = std::make_unique<Checker>(*this, shared_end_);
    } else {
        shared_end_ = round_up(shared_end_, shared_granule);
    }
    shared_ = allocate(shared_end_);
    const Observer* const observer = launch.options.observer;
    if (!checker_ && (observer == nullptr || !observer->watches(shared_memory(), Intent::atomic))) {
        fast_shared_ = {0, shared_end_, shared_.get()};
    }
    std::memset(registers_.get(), 0, warps_.size() * code_.warp_bytes);
    for (unsigned index = 0; index < warps_.size(); ++index) {
        Warp* const warp = new (registers_.get() + std::size_t{index} * code_.warp_bytes) Warp;
        warp->index_ = index;
        warp->block_ = this;
        warps_[index].warp = warp;
    }
    for (const Preset& preset : code_.presets) {
        if (differs_by_block(preset)) {
            block_presets_.push_back(preset);
        } else {
            fill_preset(preset);
        }
    }
}

Block::~Block() = default;

std::uint64_t Block::preset_value(const Preset& preset, unsigned warp, unsigned lane) const {
    if (preset.kind == Preset::Kind::literal) {
        return preset.value;
    }
    if (preset.kind == Preset::Kind::global) {
        return raw(launch_.globals[preset.index]) + preset.value;
    }
    const LaunchShape& shape = launch_.shape;
    using enum ptx::SpecialRegister;
    switch (static_cast<ptx::SpecialRegister>(preset.index)) {
        case tid_x: return thread_position(warp, lane).x;
        case tid_y: return thread_position(warp, lane).y;
        case tid_z: return thread_position(warp, lane).z;
        case ntid_x: return shape.block.x;
        case ntid_y: return shape.block.y;
        case ntid_z: return shape.block.z;
        case ctaid_x: return position_.x;
        case ctaid_y: return position_.y;
        case ctaid_z: return position_.z;
        case nctaid_x: return shape.grid.x;
        case nctaid_y: return shape.grid.y;
        case nctaid_z: return shape.grid.z;
        case laneid: return lane;
        case warpid: return warp;
        case nwarpid: return 64;
        case smid:
            return ((std::uint64_t{position_.z} * shape.grid.y + position_.y) * shape.grid.x + position_.x) %
                   std::max(launch_.options.multiprocessors, 1U);
        case nsmid: return launch_.options.multiprocessors;
        case gridid: return 1;
        case lanemask_eq: return lane_bit(lane);
        case lanemask_le: return lane_bit(lane) | (lane_bit(lane) - 1);
        case lanemask_lt: return lane_bit(lane) - 1;
        case lanemask_ge: return ~(lane_bit(lane) - 1);
        case lanemask_gt: return ~(lane_bit(lane) | (lane_bit(lane) - 1));
        case total_smem_size: return round_up(shared_end_, shared_granule) - reserved_shared_bytes;
        case aggr_smem_size: return round_up(shared_end_, shared_granule);
        case dynamic_smem_size: return shape.dynamic_shared_bytes;
        case reserved_smem_offset_end:
        case reserved_smem_offset_cap: return reserved_shared_bytes;
        case envreg:
            // cooperative_groups takes the address of the grid's workspace from %envreg1 (high) and %envreg2 (low).
            return shape.cooperative && preset.value == 1 ? raw(WindowTag::workspace) : 0;
        default: return 0;
    }
}

void Block::fill_preset(const Preset& preset) {
    const std::uint64_t value = preset_value(preset, 0, 0);
    for (unsigned index = 0; index < warps_.size(); ++index) {
        std::uint32_t* const row = warps_[index].warp->row(preset.slot);
        if (differs_by_lane(preset)) {
            for (unsigned lane = 0; lane < warp_size; ++lane) {
                row[lane] = static_cast<std::uint32_t>(preset_value(preset, index, lane));
            }
            continue;
        }
        std::fill_n(row, warp_size, static_cast<std::uint32_t>(value));
        if (preset.rows > 1) {
            std::fill_n(row + warp_size, warp_size, static_cast<std::uint32_t>(value >> 32));
        }
    }
}

// Memory starts as zeros, so that a kernel that reads it unwritten sees nothing of the block before.
void Block::start(std::uint64_t number, Dimensions position) {
    number_ = number;
    position_ = position;
    for (const Preset& preset : block_presets_) {
        fill_preset(preset);
    }
    std::memset(shared_.get(), 0, shared_end_);
    barriers_ = {};
    printed_.clear();
    live_warps_ = static_cast<std::uint32_t>(warps_.size());
    const std::uint64_t threads = launch_.shape.block.volume();
    const std::uint32_t frame_bytes = code_.kernel().frame_bytes;
    for (unsigned index = 0; index < warps_.size(); ++index) {
        WarpState& state = warps_[index];
        const std::uint64_t lanes = threads - index * warp_size;
        state.live = lanes >= warp_size ? all_lanes : lane_bit(lanes) - 1;
        state.effects = 0;
        state.spent = 0;
        state.idle_time = 0;
        state.instructions = 0;
        state.digest = 0;
        state.long_turns = 0;
        state.groups.assign(1, {code_.kernel().entry, state.live});
        for (ThreadStack& thread : state.stacks) {
            thread.top = frame_bytes;
            thread.frames.clear();
            thread.saved_words.clear();
        }
        for (unsigned lane = 0; lane < warp_size && frame_bytes > 0; ++lane) {
            std::memset(local_memory(*state.warp, lane), 0, frame_bytes);
        }
    }
    if (checker_) {
        checker_->start_block();
    }
}

Block::Status Block::run() {
    Status status = Status::stalled;
    for (unsigned slices = 0; slices < slices_per_turn;) {
        bool anyone_ran = false;
        Status round = Status::stalled;
        barrier_released_ = false;
        memory_changed_ = false;
        for (WarpState& state : warps_) {
            const Turn turn = Scheduler(*this, state).take_turn();
            anyone_ran |= turn != Turn::could_not_run;
            slices += turn >= Turn::used_its_slice ? 1 : 0;
            if (turn == Turn::used_its_slice) {
                status = Status::working;
            }
            if (turn != Turn::could_not_run && turn != Turn::polled_in_vain) {
                round = Status::polling;
            }
        }
        if (live_warps_ == 0) {
            return Status::finished;
        }
        if (!anyone_ran) {
            report_deadlock();
        }
        if (round == Status::stalled && !barrier_released_ && !memory_changed_) {
            return status;
        }
        status = std::min(status, Status::polling);
    }
    return status;
}

std::uint32_t Block::stack_top(const Warp& warp, unsigned lane) const {
    const WarpState& state = warps_[warp.index()];
    return state.stacks.empty() ? code_.kernel().frame_bytes : state.stacks[lane].top;
}

ThreadStack& Block::stack(const Warp& warp, unsigned lane) {
    WarpState& state = state_of(warp);
    if (state.stacks.empty()) {
        state.stacks.resize(warp_size, {.top = code_.kernel().frame_bytes});
    }
    return state.stacks[lane];
}

Dimensions Block::thread_position(unsigned warp, unsigned lane) const {
    const Dimensions& size = launch_.shape.block;
    const unsigned thread = warp * warp_size + lane;
    return {thread % size.x, thread / size.x % size.y, thread / size.x / size.y};
}

std::uint64_t Block::instructions() const {
    std::uint64_t total = 0;
    for (const WarpState& state : warps_) {
        total += state.instructions;
    }
    return total;
}

std::vector<Finding> Block::take_findings() {
    return checker_ ? checker_->take_findings() : std::vector<Finding>();
}

void Block::fault(std::uint32_t line, unsigned warp, unsigned lane, KernelFault::Kind kind,
                  std::string_view what) const {
    if (Observer* const observer = launch_.options.observer) {
        observer->faulted(position_, warp * warp_size + lane);
    }
    const Dimensions thread = thread_position(warp, lane);
    throw KernelFault(kind, text("line {}: block ({}, {}, {}), thread ({}, {}, {}): {}", line, position_.x, position_.y,
                                 position_.z, thread.x, thread.y, thread.z, what));
}

void Block::fault_where_running(KernelFault::Kind kind, std::string_view what) const {
    for (const WarpState& state : warps_) {
        for (const LaneGroup& group : state.groups) {
            if (group.wait == Wait::none) {
                fault(code_.steps[group.step].line, state.warp->index(), *Lanes(group.lanes), kind, what);
            }
        }
    }
    fault(code_.kernel().source->line, 0, 0, kind, what);
}

void Block::report_deadlock() const {
    // Lanes that wait within their warp are the cause, if there are any: the barriers then wait for them.
    const WarpState* culprit = nullptr;
    const LaneGroup* waiting = nullptr;
    for (const WarpState& state : warps_) {
        for (const LaneGroup& group : state.groups) {
            if (waiting == nullptr || group.wait < waiting->wait) {
                culprit = &state;
                waiting = &group;
            }
        }
    }
    const Step& step = code_.steps[waiting->step];
    const unsigned lane = *Lanes(waiting->lanes);
    std::string what;
    if (waiting->wait == Wait::arrived) {
        const std::uint32_t number = culprit->warp->row(code_.barriers[step.target].number)[lane] % barriers_.size();
        const Barrier& barrier = barriers_[number];
        what = text("deadlock: barrier {} waits for {} threads, and only {} arrive", number,
                    (barrier.expected == 0 ? live_warps_ : barrier.expected) * warp_size, barrier.arrived * warp_size);
    } else {
        what = "deadlock: the thread waits for others of its warp that never come";
        for (const LaneGroup& other : culprit->groups) {
            if (&other != waiting) {
                what += text("; lanes {:#010x} wait at line {}", other.lanes, code_.steps[other.step].line);
                break;
            }
        }
    }
    fault(step.line, culprit->warp->index(), lane, KernelFault::Kind::deadlock, what);
}

}  // namespace d4r::cpu
