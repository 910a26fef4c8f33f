// atom and red. A warp's lanes take their turns in rising order, each through a host compare-and-swap.
#include <cmath>
#include <mutex>

#include "formats/numbers.h"
#include "replay/cpu/block.h"
#include "replay/cpu/instructions/decoders.h"
#include "replay/cpu/windows.h"

namespace d4r::cpu {
namespace {

struct Atomic {
    Access access;
    ptx::Modifier operation = ptx::Modifier::add;
    ptx::Type type = ptx::Type::u32;
    unsigned element_size = 4;
};

// Up to 128 bits, with zeros above.
using Bits = std::array<std::uint64_t, 2>;

float flushed(float value) {
    return std::fpclassify(value) == FP_SUBNORMAL ? std::copysign(0.0F, value) : value;
}

// The cache's adder flushes subnormals. Shared memory has none, and uses the ordinary add in a loop.
std::uint32_t add_singles(std::uint32_t old, std::uint32_t operand, bool is_shared) {
    const auto left = std::bit_cast<float>(old);
    const auto right = std::bit_cast<float>(operand);
    const float sum = is_shared ? left + right : flushed(flushed(left) + flushed(right));
    return std::isnan(sum) ? f32_format.canonical_nan() : std::bit_cast<std::uint32_t>(sum);
}

std::uint64_t add_doubles(std::uint64_t old, std::uint64_t operand, bool is_shared) {
    constexpr std::uint64_t quiet = std::uint64_t{1} << 51;
    constexpr std::uint64_t invalid = 0xfff8000000000000;
    if (f64_format.is_nan(old) || f64_format.is_nan(operand)) {
        // The cache's adder passes a NaN on untouched, and the two prefer different operands.
        return is_shared                    ? (f64_format.is_nan(old) ? old : operand) | quiet
               : f64_format.is_nan(operand) ? operand
                                            : old;
    }
    const double sum = std::bit_cast<double>(old) + std::bit_cast<double>(operand);
    return std::isnan(sum) ? invalid : std::bit_cast<std::uint64_t>(sum);
}

std::uint64_t combine_halves(ptx::Modifier operation, FloatFormat format, std::uint64_t old, std::uint64_t operand) {
    const double left = decode_float(format, old);
    const double right = decode_float(format, operand);
    if (operation == ptx::Modifier::add) {
        return encode_float(format, left + right);
    }
    if (std::isnan(left) || std::isnan(right)) {
        return encode_float(format, std::isnan(left) ? right : left);
    }
    const bool left_is_less = left < right || (left == right && std::signbit(left));
    return encode_float(format, left_is_less == (operation == ptx::Modifier::min) ? left : right);
}

std::uint64_t combine_floats(const Atomic& atomic, std::uint64_t old, std::uint64_t operand, bool is_shared) {
    if (atomic.type == ptx::Type::f32) {
        return add_singles(old, operand, is_shared);
    }
    if (atomic.type == ptx::Type::f64) {
        return add_doubles(old, operand, is_shared);
    }
    const FloatFormat format =
        atomic.type == ptx::Type::f16 || atomic.type == ptx::Type::f16x2 ? f16_format : bf16_format;
    const std::uint64_t low = combine_halves(atomic.operation, format, old, operand);
    return atomic.element_size == 2 ? low
                                    : combine_halves(atomic.operation, format, old >> 16, operand >> 16) << 16 | low;
}

std::uint64_t combine_integers(const Atomic& atomic, std::uint64_t old, std::uint64_t operand) {
    const std::uint64_t sign = ptx::is_signed(atomic.type) ? std::uint64_t{1} << (8 * atomic.element_size - 1) : 0;
    switch (atomic.operation) {
        case ptx::Modifier::and_: return old & operand;
        case ptx::Modifier::or_: return old | operand;
        case ptx::Modifier::xor_: return old ^ operand;
        case ptx::Modifier::inc: return old >= operand ? 0 : old + 1;
        case ptx::Modifier::dec: return old == 0 || old > operand ? operand : old - 1;
        case ptx::Modifier::min: return (old ^ sign) < (operand ^ sign) ? old : operand;
        case ptx::Modifier::max: return (old ^ sign) > (operand ^ sign) ? old : operand;
        default: return old + operand;
    }
}

// One element of one lane.
struct Update {
    const Atomic& atomic;
    Bits operand{};
    Bits replacement{};  // of cas
    bool is_shared = false;

    Bits operator()(const Bits& old) const {
        if (atomic.operation == ptx::Modifier::exch) {
            return operand;
        }
        if (atomic.operation == ptx::Modifier::cas) {
            return old == operand ? replacement : old;
        }
        return {ptx::is_float(atomic.type) ? combine_floats(atomic, old[0], operand[0], is_shared)
                                           : combine_integers(atomic, old[0], operand[0])};
    }
};

// These return the old value.
template <typename Word>
Bits update_atomically(std::byte* bytes, const Update& update) {
    auto* const word = reinterpret_cast<Word*>(bytes);
    Word old = __atomic_load_n(word, __ATOMIC_SEQ_CST);
    while (true) {
        const auto fresh = static_cast<Word>(update({old})[0]);
        if (fresh == old || __atomic_compare_exchange_n(word, &old, fresh, true, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)) {
            return {old};
        }
    }
}

Bits update_alone(std::byte* bytes, const Update& update) {
    Bits old{};
    std::memcpy(old.data(), bytes, update.atomic.element_size);
    const Bits fresh = update(old);
    if (fresh != old) {
        std::memcpy(bytes, fresh.data(), update.atomic.element_size);
    }
    return old;
}

Bits update_memory(std::byte* bytes, const Update& update) {
    const unsigned size = update.atomic.element_size;
    if (update.is_shared) {
        return update_alone(bytes, update);
    }
    // The host has no atomic for 128 bits, or for a buffer that it holds at an odd address.
    if (size > 8 || reinterpret_cast<std::uintptr_t>(bytes) % size != 0) {
        static std::mutex mutex;
        const std::lock_guard lock(mutex);
        return update_alone(bytes, update);
    }
    if (size == 2) {
        return update_atomically<std::uint16_t>(bytes, update);
    }
    return size == 4 ? update_atomically<std::uint32_t>(bytes, update)
                     : update_atomically<std::uint64_t>(bytes, update);
}

// The operands are the rows of the old value, the base, the rows of the operand, and those of cas's replacement.
void run_atomic(Warp& warp, const Operation& operation) {
    const auto& atomic = operation.data<Atomic>();
    const unsigned rows = (atomic.access.size + 3) / 4;
    const Slot base = operation.slots[rows];
    const bool is_cas = atomic.operation == ptx::Modifier::cas;
    LanePointers pointers;
    locate(warp, operation, base, atomic.access, warp.active(), pointers);
    for (const unsigned lane : Lanes(warp.active())) {
        std::array<std::uint32_t, 4> operands{};
        std::array<std::uint32_t, 4> replacements{};
        std::array<std::uint32_t, 4> olds{};
        for (unsigned row = 0; row < rows; ++row) {
            operands[row] = warp.row(operation.slots[rows + 1 + row])[lane];
            replacements[row] = is_cas ? warp.row(operation.slots[2 * rows + 1 + row])[lane] : 0;
        }
        const AddressMode& mode = atomic.access.mode;
        const bool is_shared = mode.space == ptx::Space::shared ||
                               window_tag(address_in_lane(warp, base, mode, lane)) == WindowTag::shared;
        for (unsigned offset = 0; offset < atomic.access.size; offset += atomic.element_size) {
            Update update{.atomic = atomic, .is_shared = is_shared};
            std::memcpy(update.operand.data(), reinterpret_cast<std::byte*>(operands.data()) + offset,
                        atomic.element_size);
            std::memcpy(update.replacement.data(), replacements.data(), atomic.element_size);
            const Bits old = update_memory(pointers[lane] + offset, update);
            std::memcpy(reinterpret_cast<std::byte*>(olds.data()) + offset, old.data(), atomic.element_size);
            if (update(old) != old) {
                warp.block().note_progress();
            }
        }
        for (unsigned row = 0; row < rows; ++row) {
            warp.row(operation.slots[row])[lane] = olds[row];
        }
    }
}

}  // namespace

void decode_atomic(Decoder& decoder, const ptx::Instruction& instruction) {
    using enum ptx::Modifier;
    const bool returns_old = instruction.opcode == ptx::Opcode::atom;
    const auto operands = instruction.operands.subspan(returns_old ? 1 : 0);
    Atomic atomic{.operation = instruction.which({and_, or_, xor_, add, inc, dec, min, max, cas, exch}),
                  .type = instruction.type(),
                  .element_size = ptx::bits_of(instruction.type()) / 8};
    const unsigned size = atomic.element_size * instruction.vector_size();
    if (size > sizeof(Bits)) {
        decoder.refuse("more than 128 bits a thread");
    }
    const Address address = decoder.address(operands[0], instruction.space());
    atomic.access = {address.mode, size, size, Intent::atomic, true};

    std::vector<Value> inputs = {address.base};
    for (unsigned index = 1; index <= (atomic.operation == cas ? 2 : 1); ++index) {
        const std::vector<Value> rows = pack_rows(decoder, elements_of(operands[index]));
        inputs.insert(inputs.end(), rows.begin(), rows.end());
    }
    std::vector<Value> old_rows;
    while (4 * old_rows.size() < size) {
        old_rows.push_back(decoder.temporary());
    }
    decoder.emit(plain<run_atomic>(), old_rows, inputs, {.data = decoder.keep(atomic)});
    if (returns_old && decoder.has_used_result()) {
        decoder.add_effect(effect_polls);
    }
    if (returns_old) {
        unpack_rows(decoder, old_rows, elements_of(instruction.operands[0]));
    }
}

}  // namespace d4r::cpu
