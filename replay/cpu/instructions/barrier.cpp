// Decodes the numbered barriers, the warp barrier and the fences.
#include <atomic>

#include "replay/cpu/checker.h"
#include "replay/cpu/instructions/decoders.h"

namespace d4r::cpu {
namespace {

void fence_memory(Warp&, const Operation&) {
    std::atomic_thread_fence(std::memory_order_seq_cst);
}

// Waiting for the member mask is all that bar.warp.sync does.
void meet(Warp&, const Operation&) {}

void note_lanes_met(Warp& warp, const Operation& operation) {
    const std::uint32_t* const members = warp.row(operation.slots[0]);
    LaneMask done = 0;
    for (const unsigned lane : Lanes(warp.active())) {
        if ((done & lane_bit(lane)) == 0) {
            warp.block().checker()->synchronise_lanes(warp, members[lane]);
            done |= members[lane];
        }
    }
}

void decode_numbered_barrier(Decoder& decoder, const ptx::Instruction& instruction) {
    using enum ptx::Modifier;
    std::span<const ptx::Operand> operands = instruction.operands;
    BarrierSite site{.aligned = instruction.opcode == ptx::Opcode::bar || instruction.has(aligned)};
    if (instruction.has(red)) {
        site.kind = instruction.has(and_) ? BarrierKind::all : BarrierKind::any;
        site.kind = instruction.has(popc) ? BarrierKind::count : site.kind;
        site.result = decoder.slot(decoder.destination(operands.front()));
        site.predicate = decoder.slot(decoder.source(operands.back()));
        operands = operands.subspan(1, operands.size() - 2);
    } else if (instruction.has(arrive)) {
        site.kind = BarrierKind::arrive;
    }
    site.number = decoder.slot(decoder.source(operands[0]));
    site.has_threads = operands.size() > 1;
    if (site.has_threads) {
        site.threads = decoder.slot(decoder.source(operands[1]));
    }
    decoder.emit_barrier(site);
}

}  // namespace

void Decoder::note_warp_synchronised(Value members) {
    if (checked()) {
        emit(plain<note_lanes_met>(), {}, {members});
    }
}

void emit_fence(Decoder& decoder) {
    decoder.emit(plain<fence_memory>(), {}, {});
}

void decode_barrier(Decoder& decoder, const ptx::Instruction& instruction) {
    switch (instruction.opcode) {
        case ptx::Opcode::bar:
        case ptx::Opcode::barrier: decode_numbered_barrier(decoder, instruction); break;
        case ptx::Opcode::bar_warp_sync:
            decoder.emit_collective(plain<meet>(), {}, {decoder.source(instruction.operands[0])});
            break;
        case ptx::Opcode::membar:
        case ptx::Opcode::fence:
            // A block runs on one thread, which already sees its own accesses in order.
            if (!instruction.has(ptx::Modifier::cta)) {
                emit_fence(decoder);
            }
            break;
        // Launches never overlap, so the one before has always finished.
        case ptx::Opcode::griddepcontrol: break;
        default: decode_mbarrier(decoder, instruction);
    }
}

}  // namespace d4r::cpu
