// The observer behind a trace. It keeps a shadow of memory that names the last write to each byte.
#include "replay/bisect/recorder.h"

#include <algorithm>
#include <unordered_map>

namespace d4r::replay::bisect {
namespace {

// Two traces and their indices must fit in a gigabyte, while vectors grow.
constexpr std::size_t most_trace_bytes = 250'000'000;
constexpr unsigned most_elements = 32;

class Shadow {
public:
    static constexpr std::size_t page_bytes = 4096;

    // Whether any of the bytes may have been written.
    bool covers(ByteView bytes) const {
        return pages_.contains(page_of(bytes.data())) || pages_.contains(page_of(&bytes.back()));
    }
    Written get(const std::byte* byte) const {
        const auto page = pages_.find(page_of(byte));
        const std::uint32_t entry = page == pages_.end() ? 0 : page->second[place_of(byte)];
        return entry == 0 ? Written{}
                          : Written{entry / most_elements - 1, static_cast<std::uint8_t>(entry % most_elements)};
    }
    void set(const std::byte* byte, Written written) {
        pages_[page_of(byte)][place_of(byte)] =
            written.access == no_index ? 0 : (written.access + 1) * most_elements + written.element;
    }
    std::size_t memory_bytes() const { return pages_.size() * sizeof(Page); }

private:
    using Page = std::array<std::uint32_t, page_bytes>;

    static std::uintptr_t page_of(const std::byte* byte) { return reinterpret_cast<std::uintptr_t>(byte) / page_bytes; }
    static std::size_t place_of(const std::byte* byte) { return reinterpret_cast<std::uintptr_t>(byte) % page_bytes; }

    std::unordered_map<std::uintptr_t, Page> pages_;
};

// Tells the executor's instructions and warps by the numbers that they have in a trace.
class SiteObserver : public cpu::Observer {
public:
    SiteObserver(const Model& model, std::span<const Dimensions> blocks, Tamperer* tamperer)
        : listing_(model.listing()),
          tamperer_(tamperer),
          blocks_(blocks),
          warps_per_block_(round_up(model.shape().block.volume(), cpu::warp_size) / cpu::warp_size) {}

    void skipped(const cpu::Execution& execution) override {
        if (find(execution) && tamperer_ != nullptr) {
            tamperer_->skipped(site_, warp_, execution.lanes);
        }
    }
    void after(const cpu::Execution& execution) override {
        if (find(execution) && tamperer_ != nullptr) {
            tamperer_->ran(site_, warp_, execution);
        }
    }

protected:
    // no_index for a block that is not traced.
    std::uint32_t number_of(const Dimensions& block) {
        if (!last_block_ || block != *last_block_) {
            const auto found = std::find(blocks_.begin(), blocks_.end(), block);
            last_block_ = block;
            last_number_ = found == blocks_.end() ? no_index : static_cast<std::uint32_t>(found - blocks_.begin());
        }
        return last_number_;
    }

    // Sets the site and the warp, and says whether the trace has both.
    bool find(const cpu::Execution& execution) {
        site_ = no_index;
        const std::uint32_t block = number_of(execution.block);
        if (block == no_index) {
            return false;
        }
        if (&execution.function != last_function_) {
            const auto [known, is_new] = sites_.try_emplace(&execution.function);
            if (is_new) {
                known->second = listing_.sites_as_run(execution.function);
            }
            last_function_ = &execution.function;
            last_sites_ = &known->second;
        }
        site_ = (*last_sites_)[&execution.instruction - execution.function.instructions.data()];
        warp_ = block * warps_per_block_ + execution.warp.index();
        return site_ != no_index;
    }

    const Listing& listing_;
    SiteIndex site_ = no_index;
    std::uint32_t warp_ = 0;

private:
    Tamperer* tamperer_;
    std::span<const Dimensions> blocks_;
    std::uint32_t warps_per_block_;
    std::map<const ptx::Function*, std::vector<SiteIndex>> sites_;
    std::optional<Dimensions> last_block_;
    std::uint32_t last_number_ = no_index;
    const ptx::Function* last_function_ = nullptr;
    const std::vector<SiteIndex>* last_sites_ = nullptr;
};

class Recorder : public SiteObserver {
public:
    Recorder(const Model& model, Trace& trace, Tamperer* tamperer)
        : SiteObserver(model, trace.blocks, tamperer), model_(model), trace_(trace) {}

    bool watches(ByteView /*memory*/, cpu::Intent /*intent*/) const override { return true; }

    void skipped(const cpu::Execution& execution) override {
        SiteObserver::skipped(execution);
        if (site_ != no_index) {
            add_event(site_, execution.lanes).ran = false;
        }
    }

    void before(const cpu::Execution& execution) override {
        running_.reset();
        if (!find(execution)) {
            return;
        }
        const ptx::Instruction& instruction = execution.instruction;
        if (listing_[site_].entry != no_index) {
            add_entry(listing_[site_].entry, execution);
        }
        if (instruction.family == ptx::Family::control && instruction.opcode != ptx::Opcode::call &&
            instruction.opcode != ptx::Opcode::nanosleep) {
            add_event(site_, execution.lanes);
        } else {
            running_ = Event{site_, warp_, execution.lanes};
        }
    }

    void after(const cpu::Execution& execution) override {
        SiteObserver::after(execution);
        running_.reset();
        if (site_ == no_index) {
            return;
        }
        const Site& site = listing_[site_];
        if (execution.instruction.opcode == ptx::Opcode::fma && site.instruction->opcode != ptx::Opcode::fma) {
            trace_.fused[site_] = true;
        }
        add_event(site_, execution.lanes);
        const RegisterId first_register = listing_.routine_of(site_).first_register;
        for (const SiteOutput& output : site.outputs) {
            const cpu::Slot slot = execution.register_slots[output.reg - first_register];
            std::memcpy(trace_.rows.emplace_back().data(), execution.warp.row(slot), cpu::row_bytes);
            if (output.bits > 32) {
                std::memcpy(trace_.rows.emplace_back().data(), execution.warp.row(high_half(slot)), cpu::row_bytes);
            }
        }
        for (const auto& [first_byte, written] : pending_writes_) {
            std::copy(written.begin(), written.end(), trace_.bytes.begin() + first_byte);
        }
        pending_writes_.clear();
    }

    void accessed(const cpu::MemoryAccess& seen) override {
        if (seen.bytes.empty()) {
            return;
        }
        if (!running_ || number_of(seen.block) == no_index) {
            if (seen.intent != cpu::Intent::read && shadow_.covers(seen.bytes)) {
                std::for_each(seen.bytes.begin(), seen.bytes.end(),
                              [&](const std::byte& byte) { shadow_.set(&byte, {}); });
            }
            return;
        }
        const auto index = static_cast<AccessIndex>(trace_.accesses.size());
        const Access access{.location = model_.locate(seen.bytes.data()).value_or(Location{{}, seen.address}),
                            .event = static_cast<EventIndex>(trace_.events.size()),
                            .first_byte = static_cast<std::uint32_t>(trace_.bytes.size()),
                            .first_source = static_cast<std::uint32_t>(trace_.sources.size()),
                            .size = static_cast<std::uint8_t>(seen.bytes.size()),
                            .element_bytes = static_cast<std::uint8_t>(element_bytes_of(seen)),
                            .lane = static_cast<std::uint8_t>(seen.lane),
                            .space = seen.space,
                            .intent = seen.intent};
        trace_.accesses.push_back(access);
        if (access.keeps_read_bytes()) {
            trace_.bytes.insert(trace_.bytes.end(), seen.bytes.begin(), seen.bytes.end());
        }
        if (access.reads() && shadow_.covers(seen.bytes)) {
            add_sources(seen);
        }
        if (access.writes()) {
            pending_writes_.emplace_back(trace_.bytes.size(), seen.bytes);
            trace_.bytes.resize(trace_.bytes.size() + access.size);
            for (unsigned byte = 0; byte < access.size; ++byte) {
                shadow_.set(&seen.bytes[byte], {index, static_cast<std::uint8_t>(byte / access.element_bytes)});
            }
        }
    }

    void passed(ByteView to, ByteView from) override {
        for (std::size_t byte = 0; byte < to.size(); ++byte) {
            shadow_.set(&to[byte], shadow_.get(&from[byte]));
        }
    }

    void faulted(Dimensions block, unsigned thread) override {
        const std::uint32_t warp = number_of(block) * trace_.warps_per_block + thread / cpu::warp_size;
        if (running_ && number_of(block) != no_index && running_->warp == warp) {
            drop_pending_accesses();
            warp_ = warp;
            add_event(running_->site, running_->lanes).completed = false;
        }
    }

    void finish(std::span<const Location> watched) {
        drop_pending_accesses();
        for (const Location& location : watched) {
            const Written written = shadow_.get(model_.host_of(location));
            if (written.access < trace_.accesses.size() && !trace_.is_cut_short) {
                trace_.last_writes.emplace(location, written);
            }
        }
        trace_.build_index();
    }

private:
    Event& add_event(SiteIndex site, LaneMask lanes) {
        const std::size_t used = trace_.events.size() * (sizeof(Event) + 2 * sizeof(EventIndex)) +
                                 trace_.rows.size() * sizeof(Trace::Row) + shadow_.memory_bytes() +
                                 2 * (trace_.accesses.size() * sizeof(Access) + trace_.sources.size() * sizeof(Source) +
                                      trace_.bytes.size());
        if (used > most_trace_bytes) {
            trace_.is_cut_short = true;
            throw StopRun{};
        }
        const auto first_row = static_cast<std::uint32_t>(trace_.rows.size());
        const auto first_access = std::exchange(settled_accesses_, static_cast<AccessIndex>(trace_.accesses.size()));
        return trace_.events.emplace_back(Event{site, warp_, lanes, first_row, first_access});
    }

    void drop_pending_accesses() {
        if (settled_accesses_ < trace_.accesses.size()) {
            trace_.sources.resize(trace_.accesses[settled_accesses_].first_source);
            trace_.accesses.resize(settled_accesses_);
        }
    }

    // The callee's registers are not filled yet, so their values are taken from the arguments.
    void add_entry(SiteIndex entry, const cpu::Execution& execution) {
        add_event(entry, execution.lanes);
        const std::span<const ptx::Operand> arguments = execution.instruction.operands[2].elements;
        for (const SiteOutput& output : listing_[entry].outputs) {
            std::array<Trace::Row, 2> rows{};
            for (const unsigned lane : cpu::Lanes(output.element < arguments.size() ? execution.lanes : 0)) {
                const ptx::Operand& argument = arguments[output.element];
                const std::uint64_t bits =
                    argument.is_register() ? execution.value(argument.index, lane) : argument.value;
                rows[0][lane] = static_cast<std::uint32_t>(bits);
                rows[1][lane] = static_cast<std::uint32_t>(bits >> 32);
            }
            trace_.rows.insert(trace_.rows.end(), rows.begin(), rows.begin() + (output.bits > 32 ? 2 : 1));
        }
    }

    unsigned element_bytes_of(const cpu::MemoryAccess& seen) const {
        const ptx::Instruction& instruction = *listing_[site_].instruction;
        const auto size = static_cast<unsigned>(seen.bytes.size());
        if (seen.channel_bytes != 0) {
            return seen.channel_bytes;
        }
        return instruction.opcode == ptx::Opcode::stmatrix ? 2 : std::max(size / instruction.vector_size(), 1U);
    }

    void add_sources(const cpu::MemoryAccess& seen) {
        const std::size_t first = trace_.sources.size();
        const auto size = static_cast<std::uint8_t>(seen.bytes.size());
        for (std::uint8_t byte = 0; byte < size; ++byte) {
            const Written written = shadow_.get(&seen.bytes[byte]);
            if (written.access == no_index || is_left_over(written, seen.space)) {
                continue;
            }
            if (trace_.sources.size() > first && trace_.sources.back().written == written) {
                trace_.sources.back().end = byte + 1;
            } else {
                trace_.sources.push_back({written, byte, static_cast<std::uint8_t>(byte + 1)});
            }
        }
    }

    // One block after another uses the same shared and local memory.
    bool is_left_over(Written written, ptx::Space space) const {
        const EventIndex event = trace_.accesses[written.access].event;
        return space != ptx::Space::global && event < trace_.events.size() &&
               trace_.events[event].warp / trace_.warps_per_block != warp_ / trace_.warps_per_block;
    }

    const Model& model_;
    Trace& trace_;
    Shadow shadow_;
    std::optional<Event> running_;      // between its two hooks
    AccessIndex settled_accesses_ = 0;  // those whose events have been added
    std::vector<std::pair<std::size_t, ByteView>> pending_writes_;
};

}  // namespace

TracedRun record(Model& model, std::span<const Dimensions> blocks, std::span<const Location> watched,
                 Tamperer* tamperer) {
    TracedRun run{Trace(model.listing(), {blocks.begin(), blocks.end()}, model.shape().block)};
    Recorder recorder(model, run.trace, tamperer);
    run.end = model.run(&recorder, blocks);
    recorder.finish(watched);
    return run;
}

RunEnd run_tampered(Model& model, std::span<const Dimensions> blocks, Tamperer& tamperer) {
    SiteObserver observer(model, blocks, &tamperer);
    return model.run(&observer, blocks);
}

}  // namespace d4r::replay::bisect
