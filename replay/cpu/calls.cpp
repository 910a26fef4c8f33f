// Calls and returns. Each thread has a stack of its own, so lanes that came by different calls can still run together.
#include <algorithm>

#include "replay/cpu/builtins.h"
#include "replay/cpu/observer.h"
#include "replay/cpu/scheduler.h"

namespace d4r::cpu {
namespace {

constexpr std::size_t deepest_call = 4096;
constexpr std::size_t most_saved_words = 256 * 1024;

// One thread's view of a function's registers and frame.
class Activation {
public:
    Activation(Warp& warp, unsigned lane, const FunctionCode& function)
        : warp_(warp), lane_(lane), frame_(warp.block().local_memory(warp, lane) + warp.row(function.frame)[lane]) {}

    // Appends exactly `size` bytes: the place's own, cut short or padded with zeros.
    void read(const Place& place, std::uint32_t size, Bytes& bytes) const {
        const std::size_t start = bytes.size();
        bytes.resize(start + size);
        const std::uint32_t count = std::min(size, place.size);
        if (place.in_frame) {
            std::copy_n(frame_ + place.offset, count, bytes.data() + start);
            return;
        }
        for (std::uint32_t done = 0; done < count; done += 4) {
            std::memcpy(&bytes[start + done], word(place, done), std::min(4U, count - done));
        }
    }

    void write(const Place& place, const std::byte* bytes) const {
        if (place.in_frame) {
            std::copy_n(bytes, place.size, frame_ + place.offset);
            return;
        }
        for (std::uint32_t done = 0; done < place.size; done += 4) {
            std::memcpy(word(place, done), bytes + done, 4);
        }
    }

    void read_all(const std::vector<Place>& places, const std::vector<Place>& receivers, Bytes& bytes) const {
        bytes.clear();
        for (std::size_t index = 0; index < receivers.size(); ++index) {
            read(places[index], receivers[index].size, bytes);
        }
    }

    void write_all(const std::vector<Place>& places, const Bytes& bytes) const {
        const std::byte* next = bytes.data();
        for (const Place& place : places) {
            write(place, next);
            next += place.size;
        }
    }

    // Tells the observer, if there is one, which parts of this frame have been filled from which of the sender's.
    void report_passed(const std::vector<Place>& places, const Activation& sender,
                       const std::vector<Place>& sent) const {
        Observer* const observer = warp_.block().launch().options.observer;
        for (std::size_t index = 0; observer != nullptr && index < places.size(); ++index) {
            if (places[index].in_frame && sent[index].in_frame) {
                const std::size_t size = std::min(places[index].size, sent[index].size);
                observer->passed({frame_ + places[index].offset, size}, {sender.frame_ + sent[index].offset, size});
            }
        }
    }

private:
    std::uint32_t* word(const Place& place, std::uint32_t offset) const {
        return warp_.row(Slot{raw(place.slot) + offset / 4 * row_bytes}) + lane_;
    }

    Warp& warp_;
    unsigned lane_;
    std::byte* frame_;
};

}  // namespace

void Scheduler::call(std::uint32_t index, LaneMask lanes) {
    const Step& step = code_.steps[index];
    const CallSite& site = code_.calls[step.target];
    for (const unsigned lane : Lanes(lanes)) {
        const auto fault = [&](const std::string& what) {
            block_.fault(step.line, warp_.index(), lane, KernelFault::Kind::illegal_instruction, what);
        };
        std::uint32_t callee_index = site.callee;
        if (callee_index == ptx::no_index) {
            const std::uint64_t address = warp_.pair(site.pointer, lane);
            const auto found = code_.function_by_address.find(address);
            if (found == code_.function_by_address.end() || code_.functions[found->second].source->is_kernel) {
                fault(text("call to {:#x}, which is not the address of a function on cpu", address));
            }
            callee_index = found->second;
        }
        const FunctionCode& callee = code_.functions[callee_index];
        if (!callee.refusal.empty()) {
            fault(callee.refusal);
        }
        if (callee.builtin != Builtin::none) {
            call_builtin(step, lane, callee);
            park({index + 1, lane_bit(lane)});
            continue;
        }
        if (site.arguments.size() < callee.parameters.size() || site.results.size() > callee.results.size()) {
            fault(text("the call does not match the parameters and results of {}", callee.source->name));
        }
        enter(index, lane, callee);
        park({callee.entry, lane_bit(lane)});
    }
}

void Scheduler::enter(std::uint32_t index, unsigned lane, const FunctionCode& callee) {
    const Step& step = code_.steps[index];
    const CallSite& site = code_.calls[step.target];
    ThreadStack& stack = block_.stack(warp_, lane);
    const std::uint32_t frame = callee.frame_bytes == 0 ? stack.top : round_up(stack.top, callee.frame_alignment);
    if (!fits_within(frame, callee.frame_bytes, code_.local_bytes) || stack.frames.size() == deepest_call ||
        stack.saved_words.size() > most_saved_words) {
        block_.fault(step.line, warp_.index(), lane, KernelFault::Kind::illegal_address,
                     text("stack overflow in a call to {}, {} deep", callee.source->name, stack.frames.size() + 1));
    }
    const Activation calling(warp_, lane, code_.functions[site.caller]);
    calling.read_all(site.arguments, callee.parameters, block_.in_transit_);
    if (code_.may_recurse) {
        for (const Slot slot : callee.rows) {
            stack.saved_words.push_back(warp_.row(slot)[lane]);
        }
    }
    stack.frames.push_back({index, stack.top});
    std::memset(block_.local_memory(warp_, lane) + stack.top, 0, frame + callee.frame_bytes - stack.top);
    stack.top = frame + callee.frame_bytes;
    warp_.row(callee.frame)[lane] = frame;
    const Activation called(warp_, lane, callee);
    called.write_all(callee.parameters, block_.in_transit_);
    called.report_passed(callee.parameters, calling, site.arguments);
}

void Scheduler::return_from(const Step& step, LaneMask lanes) {
    const FunctionCode& callee = code_.functions[step.target];
    for (const unsigned lane : Lanes(lanes)) {
        ThreadStack& stack = block_.stack(warp_, lane);
        const CallFrame frame = stack.frames.back();
        stack.frames.pop_back();
        const CallSite& site = code_.calls[code_.steps[frame.call_step].target];
        const Activation called(warp_, lane, callee);
        called.read_all(callee.results, site.results, block_.in_transit_);
        if (code_.may_recurse) {
            const std::size_t first = stack.saved_words.size() - callee.rows.size();
            for (std::size_t row = 0; row < callee.rows.size(); ++row) {
                warp_.row(callee.rows[row])[lane] = stack.saved_words[first + row];
            }
            stack.saved_words.resize(first);
        }
        stack.top = frame.stack_top;
        const Activation calling(warp_, lane, code_.functions[site.caller]);
        calling.write_all(site.results, block_.in_transit_);
        calling.report_passed(site.results, called, callee.results);
        park({frame.call_step + 1, lane_bit(lane)});
    }
}

void Scheduler::call_builtin(const Step& step, unsigned lane, const FunctionCode& callee) {
    const CallSite& site = code_.calls[step.target];
    const Activation caller(warp_, lane, code_.functions[site.caller]);
    BuiltinCall request{warp_, lane, step.line};
    Bytes& bytes = block_.in_transit_;
    for (std::size_t index = 0; index < std::min(site.arguments.size(), request.arguments.size()); ++index) {
        bytes.clear();
        caller.read(site.arguments[index], sizeof(std::uint64_t), bytes);
        request.arguments[index] = read_at<std::uint64_t>(bytes, 0);
    }
    const std::uint64_t result = run_builtin(callee.builtin, request);
    if (!site.results.empty()) {
        bytes.assign(std::max<std::size_t>(site.results.front().size, sizeof result), std::byte{0});
        write_at(bytes, 0, result);
        caller.write(site.results.front(), bytes.data());
    }
}

}  // namespace d4r::cpu
