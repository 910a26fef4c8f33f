// Decodes ld, ldu and st, the cache hints, which change no result, and the stack instructions.
#include "replay/cpu/block.h"
#include "replay/cpu/instructions/decoders.h"
#include "replay/cpu/instructions/transfers.h"

namespace d4r::cpu {
namespace {

constexpr unsigned widest_transfer = 16;

// The immediate is an offset in the argument block that was checked when the kernel was decoded.
template <typename Word, unsigned Rows>
void load_argument(Warp& warp, const Operation& operation) {
    std::array<Word, Rows> words;
    std::memcpy(words.data(), warp.block().launch().arguments.data() + operation.immediate, sizeof words);
    for (unsigned index = 0; index < Rows; ++index) {
        std::uint32_t* const row = warp.row(operation.slots[index]);
        D4R_EACH_LANE
        for (unsigned lane = 0; lane < warp_size; ++lane) {
            row[lane] = words[index];
        }
    }
}

Handler argument_handler(unsigned size) {
    switch (size) {
        case 1: return plain<load_argument<std::uint8_t, 1>>();
        case 2: return plain<load_argument<std::uint16_t, 1>>();
        case 4: return vectorised<load_argument<std::uint32_t, 1>>();
        case 8: return vectorised<load_argument<std::uint32_t, 2>>();
        default: return vectorised<load_argument<std::uint32_t, 4>>();
    }
}

bool is_strong(const ptx::Instruction& instruction) {
    using enum ptx::Modifier;
    return instruction.which({volatile_, relaxed, acquire, release}) != none;
}

unsigned transfer_size(Decoder& decoder, const ptx::Instruction& instruction) {
    const unsigned size = ptx::bits_of(instruction.type()) / 8 * instruction.vector_size();
    if (size > widest_transfer) {
        decoder.refuse("more than 128 bits a thread");
    }
    return size;
}

void decode_load(Decoder& decoder, const ptx::Instruction& instruction) {
    const unsigned size = transfer_size(decoder, instruction);
    const std::span<const ptx::Operand> elements = elements_of(instruction.operands[0]);
    const bool needs_unpacking = elements.size() > 1 && ptx::bits_of(instruction.type()) < 32;
    std::vector<Value> rows;
    while (needs_unpacking && 4 * rows.size() < size) {
        rows.push_back(decoder.temporary());
    }
    for (std::size_t index = 0; index < elements.size() && !needs_unpacking; ++index) {
        const Value value = decoder.zero_extended_destination(elements[index]);
        for (unsigned row = 0; row < value.rows; ++row) {
            rows.push_back(value.word(row));
        }
    }

    const std::optional<std::uint64_t> argument = decoder.argument_offset(instruction.operands[1], size);
    if (argument) {
        decoder.emit(argument_handler(size), rows, {}, {.immediate = *argument});
    } else {
        const Address address = decoder.address(instruction.operands[1], instruction.space());
        const bool strong = is_strong(instruction);
        decoder.emit(load_handler(size), rows, {address.base},
                     {.data = decoder.keep_access({address.mode, size, size, Intent::read, strong})});
        // Uncached loads serve for polling too, in code older than the memory model.
        if (strong || instruction.has(ptx::Modifier::cv)) {
            decoder.add_effect(effect_polls);
        }
    }
    if (instruction.has(ptx::Modifier::acquire)) {
        emit_fence(decoder);
    }
    if (needs_unpacking) {
        unpack_rows(decoder, rows, elements);
    }
}

void decode_store(Decoder& decoder, const ptx::Instruction& instruction) {
    const unsigned size = transfer_size(decoder, instruction);
    const Address address = decoder.address(instruction.operands[0], instruction.space());
    std::vector<Value> inputs = pack_rows(decoder, elements_of(instruction.operands[1]));
    inputs.insert(inputs.begin(), address.base);
    if (instruction.has(ptx::Modifier::release)) {
        emit_fence(decoder);
    }
    decoder.emit(store_handler(size), {}, inputs,
                 {.data = decoder.keep_access({address.mode, size, size, Intent::write, is_strong(instruction)})});
    decoder.add_effect(effect_stores);
}

// The operands are the address, which it returns, and the size as 64 bits. The immediate is the alignment.
void allocate_on_stack(Warp& warp, const Operation& operation) {
    Block& block = warp.block();
    for (const unsigned lane : Lanes(warp.active())) {
        ThreadStack& stack = block.stack(warp, lane);
        const std::uint64_t start = round_up(stack.top, operation.immediate);
        const std::uint64_t size = warp.pair(operation.slots[1], lane);
        if (!fits_within(start, size, block.code().local_bytes)) {
            warp.fault(operation, lane, KernelFault::Kind::illegal_address,
                       text("stack overflow in an alloca of {}", counted(size, "byte")));
        }
        std::memset(block.local_memory(warp, lane) + stack.top, 0, start + size - stack.top);
        stack.top = start + size;
        warp.row(operation.slots[0])[lane] = start;
    }
}

void save_stack(Warp& warp, const Operation& operation) {
    for (const unsigned lane : Lanes(warp.active())) {
        warp.row(operation.slots[0])[lane] = warp.block().stack_top(warp, lane);
    }
}

void restore_stack(Warp& warp, const Operation& operation) {
    for (const unsigned lane : Lanes(warp.active())) {
        ThreadStack& stack = warp.block().stack(warp, lane);
        const std::uint32_t top = warp.row(operation.slots[0])[lane];
        if (top > stack.top) {
            warp.fault(operation, lane, KernelFault::Kind::illegal_address,
                       text("stackrestore to {:#x}, above the top of the stack at {:#x}", top, stack.top));
        }
        stack.top = top;
    }
}

void decode_alloca(Decoder& decoder, const ptx::Instruction& instruction) {
    const auto& operands = instruction.operands;
    const std::uint64_t alignment = operands.size() > 2 ? std::max<std::uint64_t>(operands[2].value, 8) : 8;
    if (!std::has_single_bit(alignment) || alignment > UINT32_MAX) {
        decoder.refuse("with an alignment that is no power of two");
    }
    decoder.note_alloca();
    const Value size = decoder.temporary(2);
    decoder.copy(size, decoder.source(operands[1]));
    decoder.copy(decoder.destination(operands[0]),
                 decoder.compute(plain<allocate_on_stack>(), {size}, {.immediate = alignment}));
}

}  // namespace

void decode_memory(Decoder& decoder, const ptx::Instruction& instruction) {
    const auto& operands = instruction.operands;
    switch (instruction.opcode) {
        case ptx::Opcode::ld:
        case ptx::Opcode::ldu: decode_load(decoder, instruction); break;
        case ptx::Opcode::st: decode_store(decoder, instruction); break;
        case ptx::Opcode::alloca: decode_alloca(decoder, instruction); break;
        case ptx::Opcode::stacksave:
            decoder.copy(decoder.destination(operands[0]), decoder.compute(plain<save_stack>(), {}));
            break;
        case ptx::Opcode::stackrestore: decoder.emit(plain<restore_stack>(), {}, {decoder.source(operands[0])}); break;
        case ptx::Opcode::createpolicy: decoder.assign(operands[0], decoder.constant(0, 2)); break;
        case ptx::Opcode::prefetch:
        case ptx::Opcode::prefetchu:
        case ptx::Opcode::applypriority:
        case ptx::Opcode::discard: break;
        default: decoder.refuse();
    }
}

}  // namespace d4r::cpu
