// How the decoder groups operations into steps, and links and ranks those.
#include <algorithm>

#include "replay/cpu/block_order.h"
#include "replay/cpu/checker.h"
#include "replay/cpu/decoder.h"

namespace d4r::cpu {
namespace {

// A polling loop gives way after a few dozen turns, where a working one runs for tens of thousands of instructions.
constexpr std::uint32_t polling_cost = 1024;

void note_work(Warp& warp, const Operation& operation) {
    warp.block().checker()->note_work(warp, static_cast<std::uint32_t>(operation.immediate));
}

}  // namespace

void Decoder::append(Handler handler, Values outputs, Values inputs, const Details& details) {
    code_.operations.push_back({handler.entry, nullptr, details.immediate, details.data});
    code_.origins.push_back({instruction_, function_index_});
    kernel_.slot_starts.push_back(static_cast<std::uint32_t>(code_.operand_slots.size()));
    for (const Values& values : {outputs, inputs}) {
        for (const Value value : values) {
            code_.operand_slots.push_back(slot(value));
        }
    }
    auto& first_slots = code_.operations.back().first_slots;
    std::copy_n(code_.operand_slots.begin() + kernel_.slot_starts.back(),
                std::min(first_slots.size(), outputs.size() + inputs.size()), first_slots.begin());
}

void Decoder::emit(Handler handler, Values outputs, Values inputs, const Details& details) {
    if (is_unused_ && handler.lanewise) {
        return;
    }
    if (step_guard_ != guard_) {
        if (step_.end > step_.first) {
            close_step(Control::next);
        }
        step_guard_ = guard_;
    }
    append(handler, outputs, inputs, details);
    ++step_.end;
    if (kernel_.chains) {
        kernel_.chains->note_operation(handler.primitive, inputs.size());
    }
    for (const Value value : outputs) {
        for (unsigned row = 0; row < value.rows && file_.lifetime(value) == Lifetime::lasting; ++row) {
            code_.lasting_rows.push_back(slot(value.word(row)));
        }
    }
}

void Decoder::emit_collective(Handler handler, Values outputs, Values inputs, std::uint64_t immediate) {
    Value members = *(inputs.end() - 1);
    if (checked()) {
        // The operation may overwrite its own mask.
        const Value kept = temporary();
        copy(kept, members);
        members = kept;
    }
    if (!may_wait_[position_]) {
        emit(handler, outputs, inputs, {.immediate = immediate});
    } else {
        code_.collectives.push_back(
            {static_cast<std::uint8_t>(outputs.size()), static_cast<std::uint8_t>(inputs.size())});
        end_with(Control::collective, static_cast<std::uint32_t>(code_.collectives.size() - 1));
        append(handler, outputs, inputs, {.immediate = immediate});
        open_step();
    }
    note_warp_synchronised(members);
}

void Decoder::emit_barrier(const BarrierSite& site) {
    code_.barriers.push_back(site);
    end_with(Control::barrier, static_cast<std::uint32_t>(code_.barriers.size() - 1));
}

void Decoder::add_effect(std::uint8_t effect) {
    if (checked() && effect == effect_stores && (step_.effects & effect) == 0) {
        emit(plain<note_work>(), {}, {}, {.immediate = code_.steps.size()});
    }
    step_.effects |= effect;
}

void Decoder::open_step() {
    const auto first = static_cast<std::uint32_t>(code_.operations.size());
    step_ = {.first = first,
             .end = first,
             .first_lasting = static_cast<std::uint32_t>(code_.lasting_rows.size()),
             .line = step_.line};
    step_guard_.reset();
}

void Decoder::close_step(Control control, std::uint32_t target) {
    if (kernel_.chains) {
        kernel_.chains->close_step(step_, kernel_.slot_starts);
    }
    std::vector<Slot>& rows = code_.lasting_rows;
    std::sort(rows.begin() + step_.first_lasting, rows.end());
    rows.erase(std::unique(rows.begin() + step_.first_lasting, rows.end()), rows.end());
    step_.end_lasting = static_cast<std::uint32_t>(rows.size());
    code_.most_lasting_rows = std::max(code_.most_lasting_rows, step_.end_lasting - step_.first_lasting);

    step_.control = control;
    step_.target = target;
    step_.cost = 1 + step_.instructions + ((step_.effects & effect_polls) != 0 ? polling_cost : 0);
    if (step_guard_) {
        step_.guarded = control == Control::next ? Guarded::operations : Guarded::control;
        step_.guard = step_guard_->slot;
        step_.guard_flip = step_guard_->flip;
    }
    code_.steps.push_back(step_);
    open_step();
}

// Ends the open step with the current instruction's control, under its guard.
void Decoder::end_with(Control control, std::uint32_t target) {
    if (step_guard_) {
        close_step(Control::next);
    }
    step_guard_ = guard_;
    close_step(control, target);
}

// Turns the branches' instruction numbers into steps, and ranks the steps.
void Decoder::link_steps() {
    const auto step_at = [&](std::uint32_t instruction) { return block_steps_[flow_.block_of[instruction]]; };
    for (std::uint32_t index = first_step_; index < code_.steps.size(); ++index) {
        Step& step = code_.steps[index];
        if (step.control == Control::branch_table) {
            for (std::uint32_t& target : code_.branch_tables[step.target].targets) {
                target = step_at(target);
            }
        } else if (step.control == Control::branch) {
            step.target = step_at(step.target);
            // Lanes that only have to exit do so at once, so that the rest of the warp need not spare their registers.
            const Step& target = code_.steps[step.target];
            if (target.control == Control::exit && target.guarded == Guarded::nothing && target.first == target.end) {
                step.control = Control::exit;
            }
        }
    }

    std::uint32_t rank = first_step_;
    block_steps_.push_back(static_cast<std::uint32_t>(code_.steps.size()));
    const auto rank_steps = [&](std::uint32_t first, std::uint32_t end) {
        for (std::uint32_t index = first; index < end; ++index) {
            code_.steps[index].rank = rank++;
        }
    };
    rank_steps(first_step_, block_steps_.front());
    for (const ptx::BlockIndex block : reconvergence_order(flow_)) {
        rank_steps(block_steps_[block], block_steps_[block + 1]);
    }
}

}  // namespace d4r::cpu
