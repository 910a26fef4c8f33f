// cp.async and bulk loads, which here complete at once, and the mbarrier objects in shared memory.
#include "replay/cpu/checker.h"
#include "replay/cpu/instructions/decoders.h"
#include "replay/cpu/windows.h"

namespace d4r::cpu {
namespace {

struct AsyncCopy {
    Access to;
    Access from;
    bool takes_predicate = false;  // its third input says to read nothing, instead of how many bytes to read
};

unsigned thread_number(const Warp& warp, unsigned lane) {
    return warp.index() * warp_size + lane;
}

// The inputs are the two bases, and the source size or the predicate. What is not read becomes zeros.
template <unsigned Size>
void copy_async(Warp& warp, const Operation& operation) {
    const auto& copy = operation.data<AsyncCopy>();
    const std::uint32_t* const limits = warp.row(operation.slots[2]);
    const auto bytes_to_read = [&](unsigned lane) {
        return copy.takes_predicate ? Size & ~limits[lane] : std::min(limits[lane], Size);
    };
    Checker* const checker = warp.block().checker();
    LaneMask whole = 0;
    for (unsigned lane = 0; lane < warp_size && checker == nullptr; ++lane) {
        whole |= bytes_to_read(lane) == Size ? lane_bit(lane) & warp.active() : 0;
    }
    LanePointers targets;
    LanePointers sources;
    locate(warp, operation, operation.slots[1], copy.from, whole, sources);
    locate(warp, operation, operation.slots[0], copy.to, whole, targets);
    for (const unsigned lane : Lanes(whole)) {
        std::memmove(targets[lane], sources[lane], Size);
    }
    for (const unsigned lane : Lanes(warp.active() & ~whole)) {
        std::array<std::byte, Size> bytes{};
        Access from = copy.from;
        from.size = bytes_to_read(lane);
        if (from.size > 0) {
            const std::uint64_t address = address_in_lane(warp, operation.slots[1], from.mode, lane);
            std::memcpy(bytes.data(), locate_one(warp, operation, lane, address, from), from.size);
        }
        const std::uint64_t address = address_in_lane(warp, operation.slots[0], copy.to.mode, lane);
        std::memcpy(locate_one(warp, operation, lane, address, copy.to), bytes.data(), Size);
        if (checker != nullptr) {
            checker->note_async_copy(thread_number(warp, lane));
        }
    }
}

constexpr std::uint32_t bulk_unit = 16;

// The inputs are the two bases and the size. Whatever is more than shared memory holds has faulted before the end.
void copy_bulk(Warp& warp, const Operation& operation) {
    const auto& copy = operation.data<AsyncCopy>();
    for (const unsigned lane : Lanes(warp.active())) {
        const std::uint64_t to = address_in_lane(warp, operation.slots[0], copy.to.mode, lane);
        const std::uint64_t from = address_in_lane(warp, operation.slots[1], copy.from.mode, lane);
        const std::uint32_t size = std::min(warp.row(operation.slots[2])[lane], 2 * most_shared_bytes);
        for (std::uint32_t offset = 0; offset < size; offset += bulk_unit) {
            std::array<std::byte, bulk_unit> bytes{};
            std::memcpy(bytes.data(), locate_one(warp, operation, lane, from + offset, copy.from), bulk_unit);
            std::memcpy(locate_one(warp, operation, lane, to + offset, copy.to), bytes.data(), bulk_unit);
        }
    }
}

void note_commit(Warp& warp, const Operation&) {
    for (const unsigned lane : Lanes(warp.active())) {
        warp.block().checker()->commit_async_copies(thread_number(warp, lane));
    }
}

template <bool Uncommitted>
void note_wait(Warp& warp, const Operation& operation) {
    for (const unsigned lane : Lanes(warp.active())) {
        warp.block().checker()->wait_for_async_copies(thread_number(warp, lane), operation.immediate, Uncommitted);
    }
}

void decode_copy(Decoder& decoder, const ptx::Instruction& instruction) {
    const auto& operands = instruction.operands;
    if (operands[2].value != 4 && operands[2].value != 8 && operands[2].value != 16) {
        decoder.refuse("of a size other than 4, 8 or 16");
    }
    const auto size = static_cast<std::uint32_t>(operands[2].value);
    const Address to = decoder.address(operands[0], ptx::Space::shared);
    const Address from = decoder.address(operands[1], ptx::Space::global);
    const bool has_limit = operands.size() > (instruction.has(ptx::Modifier::l2_cache_hint) ? 4 : 3);
    const AsyncCopy copy{{to.mode, size, size, Intent::write},
                         {from.mode, size, size, Intent::read},
                         has_limit && operands[3].type == ptx::Type::pred};
    const Handler narrow = size == 4 ? plain<copy_async<4>>() : plain<copy_async<8>>();
    decoder.emit(size == 16 ? plain<copy_async<16>>() : narrow, {},
                 {to.base, from.base, has_limit ? decoder.source(operands[3]) : decoder.constant(size)},
                 {.data = decoder.keep(copy)});
    decoder.add_effect(effect_stores);
}

// An mbarrier's 64 bits, which are also the state that an arrival returns. Their layout is opaque to a kernel.
struct Mbarrier {
    std::uint64_t expected : 20;
    std::uint64_t pending : 21;
    std::int64_t transactions : 22;
    std::uint64_t phase : 1;
};
static_assert(sizeof(Mbarrier) == sizeof(std::uint64_t));

struct MbarrierUse {
    Access access;
    ptx::Opcode opcode = ptx::Opcode::invalid;
    bool by_parity = false;
    std::int64_t arrivals = 1;  // for each of the operand's count
    std::int64_t bytes = 0;     // the same for expected transactions
};

// Returns the state before, or the answer of a wait.
std::uint64_t use_mbarrier(const MbarrierUse& use, Mbarrier& barrier, std::uint64_t operand) {
    const auto before = std::bit_cast<std::uint64_t>(barrier);
    const auto count = static_cast<std::int64_t>(static_cast<std::uint32_t>(operand));
    switch (use.opcode) {
        case ptx::Opcode::mbarrier_init: barrier = {operand & 0xfffff, operand & 0xfffff, 0, 0}; return 0;
        case ptx::Opcode::mbarrier_inval: return 0;
        case ptx::Opcode::mbarrier_test_wait:
        case ptx::Opcode::mbarrier_try_wait:
            return barrier.phase != (use.by_parity ? operand & 1 : std::bit_cast<Mbarrier>(operand).phase) ? all_lanes
                                                                                                           : 0;
        case ptx::Opcode::mbarrier_arrive_drop: barrier.expected -= use.bytes == 0 ? count : 1; break;
        default: break;
    }
    barrier.transactions += use.bytes * count;
    barrier.pending -= use.bytes == 0 ? use.arrivals * count : use.arrivals;
    if (barrier.pending == 0 && barrier.transactions == 0) {
        barrier.pending = barrier.expected;
        barrier.phase = ~barrier.phase;
    }
    return before;
}

// The output and the second input have 64 bits.
void run_mbarrier(Warp& warp, const Operation& operation) {
    const auto& use = operation.data<MbarrierUse>();
    for (const unsigned lane : Lanes(warp.active())) {
        const std::uint64_t address = address_in_lane(warp, operation.slots[1], use.access.mode, lane);
        std::byte* const bytes = locate_one(warp, operation, lane, address, use.access);
        Mbarrier barrier{};
        std::memcpy(&barrier, bytes, sizeof barrier);
        warp.set_pair(operation.slots[0], lane, use_mbarrier(use, barrier, warp.pair(operation.slots[2], lane)));
        if (use.access.intent != Intent::read) {
            std::memcpy(bytes, &barrier, sizeof barrier);
            warp.block().note_progress();
        }
    }
}

std::uint32_t pending_arrivals(std::uint64_t state) {
    return std::bit_cast<Mbarrier>(state).pending;
}

Value emit_mbarrier(Decoder& decoder, const ptx::Instruction& instruction, const ptx::Operand& where, MbarrierUse use,
                    Value operand) {
    const bool is_shared = instruction.space() == ptx::Space::shared;
    const Address address = decoder.address(where, is_shared ? ptx::Space::shared : ptx::Space::generic);
    use.access = {address.mode, sizeof(Mbarrier), sizeof(Mbarrier), use.access.intent, true};
    const Value wide = decoder.temporary(2);
    decoder.copy(wide, operand);
    return decoder.compute(plain<run_mbarrier>(), {address.base, wide}, {.data = decoder.keep(use)}, 2);
}

void decode_bulk_copy(Decoder& decoder, const ptx::Instruction& instruction) {
    const auto& operands = instruction.operands;
    const Address to = decoder.address(operands[0], ptx::Space::shared);
    const Address from = decoder.address(operands[1], ptx::Space::global);
    const AsyncCopy copy{{to.mode, bulk_unit, bulk_unit, Intent::write},
                         {from.mode, bulk_unit, bulk_unit, Intent::read}};
    const Value size = decoder.source(operands[2]);
    decoder.emit(plain<copy_bulk>(), {}, {to.base, from.base, size}, {.data = decoder.keep(copy)});
    decoder.add_effect(effect_stores);
    const MbarrierUse completion{
        .access = {.intent = Intent::atomic}, .opcode = ptx::Opcode::mbarrier_complete_tx, .arrivals = 0, .bytes = -1};
    emit_mbarrier(decoder, instruction, operands[3], completion, size);
}

}  // namespace

void decode_async_copy(Decoder& decoder, const ptx::Instruction& instruction) {
    if (instruction.opcode == ptx::Opcode::cp_async_bulk) {
        decode_bulk_copy(decoder, instruction);
        return;
    }
    if (instruction.opcode == ptx::Opcode::cp_async) {
        decode_copy(decoder, instruction);
        return;
    }
    if (decoder.checked()) {
        if (instruction.opcode == ptx::Opcode::cp_async_commit_group) {
            decoder.emit(plain<note_commit>(), {}, {});
        } else if (instruction.opcode == ptx::Opcode::cp_async_wait_group) {
            decoder.emit(plain<note_wait<false>>(), {}, {}, {.immediate = instruction.operands[0].value});
        } else {
            decoder.emit(plain<note_wait<true>>(), {}, {});
        }
    }
    if (instruction.opcode == ptx::Opcode::cp_async_mbarrier_arrive) {
        // Without .noinc it first raises the pending count by one, so the arrival leaves that as it was.
        const MbarrierUse use{.access = {.intent = Intent::atomic},
                              .opcode = ptx::Opcode::mbarrier_arrive,
                              .arrivals = instruction.has(ptx::Modifier::noinc) ? 1 : 0};
        emit_mbarrier(decoder, instruction, instruction.operands[0], use, decoder.constant(1));
    }
}

void decode_mbarrier(Decoder& decoder, const ptx::Instruction& instruction) {
    const auto& operands = instruction.operands;
    MbarrierUse use{.access = {.intent = Intent::atomic},
                    .opcode = instruction.opcode,
                    .by_parity = instruction.has(ptx::Modifier::parity),
                    .bytes = instruction.has(ptx::Modifier::expect_tx) ? 1 : 0};
    switch (instruction.opcode) {
        case ptx::Opcode::mbarrier_pending_count:
            decoder.emit(scalar<pending_arrivals>(), {decoder.destination(operands[0])}, {decoder.source(operands[1])});
            return;
        case ptx::Opcode::mbarrier_init:
        case ptx::Opcode::mbarrier_inval: use.access.intent = Intent::write; break;
        case ptx::Opcode::mbarrier_test_wait:
        case ptx::Opcode::mbarrier_try_wait: use.access.intent = Intent::read; break;
        case ptx::Opcode::mbarrier_expect_tx:
        case ptx::Opcode::mbarrier_complete_tx:
            use.arrivals = 0;
            use.bytes = instruction.opcode == ptx::Opcode::mbarrier_expect_tx ? 1 : -1;
            break;
        case ptx::Opcode::mbarrier_arrive:
        case ptx::Opcode::mbarrier_arrive_drop: break;
        default: decoder.refuse();
    }
    const std::size_t where = operands[0].kind == ptx::OperandKind::address ? 0 : 1;
    const Value operand = operands.size() > where + 1 ? decoder.source(operands[where + 1]) : decoder.constant(1);
    const Value result = emit_mbarrier(decoder, instruction, operands[where], use, operand);
    if (use.access.intent == Intent::read) {
        decoder.add_effect(effect_polls);
    }
    if (where == 1) {
        decoder.copy(decoder.destination(operands[0]), result);
    }
}

}  // namespace d4r::cpu
