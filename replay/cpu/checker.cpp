// Finds unwritten reads and races in shared memory, and barriers that a block does not reach together.
#include "replay/cpu/checker.h"

#include <algorithm>

#include "replay/cpu/windows.h"

namespace d4r::cpu {
namespace {

constexpr std::size_t scratch_bytes = 4096;
constexpr std::size_t most_word_clocks = 1 << 16;

}  // namespace

Checker::Checker(Block& block, std::uint32_t shared_end)
    : block_(block),
      histories_(shared_end),
      warp_clocks_(warp_size),
      lane_clocks_(round_up(block.launch().shape.block.volume(), warp_size)),
      async_copies_(lane_clocks_.size()),
      scratch_(scratch_bytes) {}

// Time runs on from block to block, so only copies that were never waited for need clearing.
void Checker::start_block() {
    block_start_ = ++now_;
    last_full_barrier_ = now_;
    word_clocks_.clear();
    paths_.assign(lane_clocks_.size(), {});
    found_.clear();
    for (AsyncCopies& copies : async_copies_) {
        for (const std::vector<Span>& group : copies.groups) {
            copies.uncommitted.insert(copies.uncommitted.end(), group.begin(), group.end());
        }
        for (const Span span : copies.uncommitted) {
            std::fill_n(histories_.begin() + span.address, span.size, History{});
        }
        copies.uncommitted.clear();
        copies.groups.clear();
    }
}

std::vector<Finding> Checker::take_findings() {
    judge_suspects();
    return std::exchange(findings_, {});
}

bool Checker::has_found(Finding::Kind kind, const Operation& operation) const {
    return found_.contains({block_.code().origin_of(operation).instruction->line, kind});
}

void Checker::report(Finding::Kind kind, const Operation& operation, unsigned thread, const std::string& what) {
    report_at(kind, block_.code().origin_of(operation).instruction->line, thread, what);
}

void Checker::report_at(Finding::Kind kind, std::uint32_t line, unsigned thread, const std::string& what) {
    if (found_.emplace(line, kind).second) {
        findings_.push_back(
            {kind, line, block_.position(), block_.thread_position(thread / warp_size, thread % warp_size), what});
    }
}

std::byte* Checker::scratch(std::uint32_t size) {
    last_write_ = {};
    const MutableByteView zeros = slice(MutableByteView(scratch_), 0, size);
    std::fill(zeros.begin(), zeros.end(), std::byte{0});
    return zeros.data();
}

std::uint32_t Checker::line_of(const Touch& touch) const {
    return block_.code().origins[touch.operation].instruction->line;
}

bool Checker::conflicts(const Touch& earlier, const Touch& touch) const {
    if (earlier.time < last_full_barrier_ || (earlier.strong && touch.strong)) {
        return false;
    }
    if (earlier.time == in_flight) {
        return true;
    }
    const unsigned warp = touch.thread / warp_size;
    const unsigned other_warp = earlier.thread / warp_size;
    return earlier.thread != touch.thread && earlier.time >= warp_clocks_[warp][other_warp] &&
           (warp != other_warp || earlier.time >= lane_clocks_[touch.thread][earlier.thread % warp_size]);
}

void Checker::note_access(const Operation& operation, unsigned thread, const Access& access, const Resolved& resolved) {
    const auto index = static_cast<std::uint32_t>(&operation - block_.code().operations.data());
    if (!suspects_.empty() && (suspects_.front().write.operation != index || suspects_.size() > scratch_bytes)) {
        judge_suspects();
    }
    if (resolved.space == ptx::Space::shared) {
        note_shared({now_, index, static_cast<std::uint16_t>(thread), access.strong}, access,
                    {static_cast<std::uint32_t>(resolved.address), access.size});
    }
    // Threads can hand shared memory over through a flag or a lock, wherever that lies.
    if (access.strong) {
        Clock& clock =
            word_clocks_[word_clocks_.size() < most_word_clocks || word_clocks_.contains(resolved.host) ? resolved.host
                                                                                                        : nullptr];
        if (access.intent != Intent::write) {
            learn(thread / warp_size, clock);
        }
        if (access.intent != Intent::read) {
            publish(thread / warp_size, clock);
        }
    }
}

void Checker::note_shared(const Touch& touch, const Access& access, Span span) {
    const bool reads = access.intent != Intent::write;
    const bool writes = access.intent != Intent::read;
    bool any_written = false;
    for (std::uint32_t address = span.address; address < span.address + span.size; ++address) {
        History& history = histories_[address];
        any_written |= history.write.time >= block_start_;
        const bool follows_write = conflicts(history.write, touch);
        if (follows_write && reads) {
            report_race(history.write, true, touch, writes, address);
        }
        if (!writes) {
            const Touch& kept = history.reads[0];
            const bool replaces_first =
                kept.time < last_full_barrier_ || kept.thread == touch.thread ||
                (kept.thread / warp_size == touch.thread / warp_size && history.reads[1].time >= last_full_barrier_ &&
                 history.reads[1].thread / warp_size != touch.thread / warp_size);
            history.reads[replaces_first ? 0 : 1] = touch;
            continue;
        }
        const std::byte before = block_.shared_memory()[address];
        if (follows_write && !reads) {
            suspects_.push_back({history.write, touch, true, address, before});
        }
        for (const Touch& read : history.reads) {
            if (conflicts(read, touch)) {
                suspects_.push_back({read, touch, false, address, before});
            }
        }
        history.write = touch;
    }
    last_write_ = writes ? span : Span{};
    // A padded struct is copied whole, so a read counts only if none of it was written. Cooperative groups keep flags
    // in the reserved bytes, and start by clearing single bits of them.
    if (reads && !any_written && span.address >= reserved_shared_bytes &&
        !found_.contains({line_of(touch), Finding::Kind::unwritten_shared})) {
        report_at(Finding::Kind::unwritten_shared, line_of(touch), touch.thread,
                  text("read of {} at shared address {:#x}, which no thread has written", counted(span.size, "byte"),
                       span.address));
    }
}

void Checker::judge_suspects() {
    for (const Suspect& suspect : suspects_) {
        if (block_.shared_memory()[suspect.address] != suspect.before) {
            report_race(suspect.earlier, suspect.earlier_wrote, suspect.write, true, suspect.address);
        }
    }
    suspects_.clear();
}

void Checker::report_race(const Touch& earlier, bool earlier_wrote, const Touch& touch, bool writes,
                          std::uint32_t address) {
    if (found_.contains({line_of(touch), Finding::Kind::shared_race})) {
        return;
    }
    const Dimensions other = block_.thread_position(earlier.thread / warp_size, earlier.thread % warp_size);
    const char* missing =
        earlier.thread / warp_size == touch.thread / warp_size ? "bar.warp.sync or barrier" : "barrier";
    const char* action = earlier_wrote ? "write" : "read";
    if (earlier.time == in_flight) {
        missing = "cp.async.wait_group";
        action = "cp.async";
    }
    report_at(Finding::Kind::shared_race, line_of(touch), touch.thread,
              text("{} at shared address {:#x} races with the {} at line {} by thread ({}, {}, {}): no {} lies between",
                   writes ? "write" : "read", address, action, line_of(earlier), other.x, other.y, other.z, missing));
}

void Checker::note_async_copy(unsigned thread) {
    for (std::uint32_t offset = 0; offset < last_write_.size; ++offset) {
        histories_[last_write_.address + offset].write.time = in_flight;
    }
    async_copies_[thread].uncommitted.push_back(last_write_);
}

void Checker::commit_async_copies(unsigned thread) {
    async_copies_[thread].groups.push_back(std::exchange(async_copies_[thread].uncommitted, {}));
}

void Checker::wait_for_async_copies(unsigned thread, std::size_t groups_left, bool uncommitted) {
    if (uncommitted) {
        commit_async_copies(thread);
    }
    for (auto& groups = async_copies_[thread].groups; groups.size() > groups_left; groups.pop_front()) {
        for (const Span span : groups.front()) {
            for (std::uint32_t offset = 0; offset < span.size; ++offset) {
                Touch& write = histories_[span.address + offset].write;
                write.time = write.time == in_flight && write.thread == thread ? now_ : write.time;
            }
        }
    }
}

void Checker::publish(unsigned warp, Clock& object) {
    for (unsigned other = 0; other < warp_size; ++other) {
        object[other] = std::max(object[other], warp_clocks_[warp][other]);
    }
    object[warp] = ++now_;
}

void Checker::learn(unsigned warp, const Clock& object) {
    for (unsigned other = 0; other < warp_size; ++other) {
        warp_clocks_[warp][other] = std::max(warp_clocks_[warp][other], object[other]);
    }
}

void Checker::synchronise_lanes(const Warp& warp, LaneMask lanes) {
    ++now_;
    const LaneMask live = block_.state_of(warp).live;
    if ((live & ~lanes) == 0) {
        warp_clocks_[warp.index()][warp.index()] = now_;
        return;
    }
    Clock* const clocks = &lane_clocks_[std::size_t{warp.index()} * warp_size];
    Clock joined{};
    for (const unsigned member : Lanes(lanes)) {
        for (unsigned lane = 0; lane < warp_size; ++lane) {
            joined[lane] = std::max(joined[lane], clocks[member][lane]);
        }
        joined[member] = now_;
    }
    for (const unsigned member : Lanes(lanes)) {
        clocks[member] = joined;
    }
}

void Checker::arrive_at_barrier(const WarpState& state, unsigned number) {
    publish(state.warp->index(), barrier_clocks_[number]);
    const Code& code = block_.code();
    const Step& first = code.steps[state.groups.front().step];
    for (const LaneGroup& group : state.groups) {
        for (const unsigned lane : Lanes(group.lanes)) {
            paths_[state.warp->index() * warp_size + lane] = {.last_barrier = group.step};
        }
        const Step& step = code.steps[group.step];
        if (&step != &first && code.barriers[step.target].aligned) {
            report_at(Finding::Kind::divergent_barrier, step.line,
                      state.warp->index() * warp_size + *Lanes(group.lanes),
                      text("the whole warp must reach this barrier, and other lanes are at line {}", first.line));
        }
    }
}

void Checker::release_barrier(const std::vector<WarpState>& warps, unsigned number, std::uint32_t waiting,
                              bool is_everyone) {
    judge_suspects();
    for (const unsigned warp : Lanes(waiting)) {
        learn(warp, barrier_clocks_[number]);
    }
    barrier_clocks_[number] = {};
    if (is_everyone && waiting != 0) {
        last_full_barrier_ = ++now_;
        check_divergence(warps, waiting);
    }
}

void Checker::note_work(const Warp& warp, std::uint32_t step) {
    for (const unsigned lane : Lanes(warp.active())) {
        paths_[warp.index() * warp_size + lane].last_work = step;
    }
}

// An aligned barrier without a count is __syncthreads(), which all of a block must reach at one place. Threads that
// return early are excused, but not those that go round the barrier and do the work that follows it.
void Checker::check_divergence(const std::vector<WarpState>& warps, std::uint32_t waiting) {
    const Code& code = block_.code();
    const auto is_block_wide = [&](const Step& step) {
        return code.barriers[step.target].aligned && !code.barriers[step.target].has_threads;
    };
    const std::uint32_t first_index = warps[*Lanes(waiting)].groups.front().step;
    const Step& first = code.steps[first_index];
    if (first.control != Control::barrier || !is_block_wide(first)) {
        return;
    }
    for (const unsigned warp : Lanes(waiting)) {
        const LaneGroup& group = warps[warp].groups.front();
        const Step& step = code.steps[group.step];
        if (&step != &first && group.wait == Wait::arrived && is_block_wide(step)) {
            report_at(Finding::Kind::divergent_barrier, step.line, warp * warp_size + *Lanes(group.lanes),
                      text("the whole block must reach this barrier, and other warps are at line {}", first.line));
        }
    }
    for (unsigned thread = 0; thread < paths_.size(); ++thread) {
        const auto [last_barrier, last_work] = paths_[thread];
        if (last_work != ptx::no_index && last_barrier != first_index && code.steps[last_work].rank > first.rank &&
            steps_after(first_index)[last_work]) {
            report_at(Finding::Kind::divergent_barrier, first.line, thread,
                      text("the thread went round this barrier, on to line {}, while others waited at it",
                           code.steps[last_work].line));
            return;
        }
    }
}

// The steps that can follow one, within its function.
const std::vector<bool>& Checker::steps_after(std::uint32_t step) {
    const Code& code = block_.code();
    const auto [found, is_new] = steps_after_.try_emplace(step, code.steps.size());
    std::vector<bool>& reached = found->second;
    std::vector<std::uint32_t> pending;
    if (is_new) {
        pending.push_back(step + 1);
    }
    while (!pending.empty()) {
        const std::uint32_t index = pending.back();
        pending.pop_back();
        if (reached[index]) {
            continue;
        }
        reached[index] = true;
        const Step& next = code.steps[index];
        if (next.control == Control::branch) {
            pending.push_back(next.target);
        } else if (next.control == Control::branch_table) {
            const std::vector<std::uint32_t>& targets = code.branch_tables[next.target].targets;
            pending.insert(pending.end(), targets.begin(), targets.end());
        }
        const bool leaves = next.control == Control::branch || next.control == Control::branch_table ||
                            next.control == Control::exit || next.control == Control::return_to_caller;
        if (!leaves || next.guarded != Guarded::nothing) {
            pending.push_back(index + 1);
        }
    }
    return reached;
}

}  // namespace d4r::cpu
