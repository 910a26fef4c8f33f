// Finds the runs, keeps their rows in the sixteen vector registers, and maps the result.
#include "replay/cpu/chains/chains.h"

#include <sys/mman.h>

#include <algorithm>

#include "replay/cpu/handlers.h"

namespace d4r::cpu {
namespace {

using Register = Assembler::Register;

// Entering a chain costs about as much as one handler.
constexpr std::size_t shortest_chain = 3;

constexpr Register cached_registers = 13;
constexpr Register spare_register = 13;
constexpr Register ones_register = 14;
constexpr Register nan_register = 15;

// The memory is never writable and executable at once. Null if the system refuses.
std::shared_ptr<const void> map_executable(const std::vector<std::uint8_t>& bytes) {
    const std::size_t size = bytes.size();
    void* const start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) {
        return nullptr;
    }
    const std::shared_ptr<void> mapping(start, [size](void* mapped) { munmap(mapped, size); });
    std::memcpy(start, bytes.data(), size);
    return mprotect(start, size, PROT_READ | PROT_EXEC) == 0 ? mapping : nullptr;
}

void run_chain(Warp& warp, const Operation& operation) {
    reinterpret_cast<void (*)(Warp*)>(operation.immediate)(&warp);
}

// Which row each register holds. A result is stored only if it outlives its register, and its NaNs are made the GPU's
// only if something other than f32 arithmetic will see them.
class RowCache {
public:
    explicit RowCache(Assembler& assembler) : assembler_(assembler) {}

    Register read(Slot row, bool as_real) {
        for (Register index = 0; index < cached_registers; ++index) {
            if (holdings_[index].last_use != 0 && holdings_[index].row == row) {
                holdings_[index].last_use = ++uses_;
                if (!as_real) {
                    settle_nans(index);
                }
                return index;
            }
        }
        const Register index = take(row, false);
        assembler_.load(index, row);
        return index;
    }

    // Never one of the registers that have just been read, since those are the most recently used.
    Register write(Slot row, bool has_host_nans) {
        const Register index = take(row, true);
        holdings_[index].has_host_nans = has_host_nans;
        for (Register other = 0; other < cached_registers; ++other) {
            if (other != index && holdings_[other].row == row) {
                holdings_[other] = {};
            }
        }
        return index;
    }

    void forget(Slot row) {
        for (Holding& holding : holdings_) {
            holding = holding.row == row ? Holding{} : holding;
        }
    }

    void store_all() {
        for (Register index = 0; index < cached_registers; ++index) {
            store_if_changed(index);
        }
    }

private:
    struct Holding {
        Slot row{};
        std::uint32_t last_use = 0;  // 0 for a free register
        bool is_changed = false;
        bool has_host_nans = false;
    };

    void settle_nans(Register index) {
        if (std::exchange(holdings_[index].has_host_nans, false)) {
            assembler_.compare_reals(avx2::Comparison::unordered, spare_register, index, index);
            assembler_.blend(index, index, nan_register, spare_register);
        }
    }

    void store_if_changed(Register index) {
        if (holdings_[index].is_changed) {
            settle_nans(index);
            assembler_.store(holdings_[index].row, index);
        }
    }

    Register take(Slot row, bool is_changed) {
        const auto is_older = [](const Holding& left, const Holding& right) { return left.last_use < right.last_use; };
        const auto index =
            static_cast<Register>(std::min_element(holdings_.begin(), holdings_.end(), is_older) - holdings_.begin());
        store_if_changed(index);
        holdings_[index] = {row, ++uses_, is_changed};
        return index;
    }

    Assembler& assembler_;
    std::array<Holding, cached_registers> holdings_;
    std::uint32_t uses_ = 0;
};

bool is_comparison(Primitive primitive) {
    return primitive >= Primitive::equal && primitive <= Primitive::f32_less_or_equal;
}

// The result's register is none of the inputs'.
void assemble(Assembler& out, Primitive primitive, std::uint32_t immediate, Register result,
              const std::array<Register, 3>& inputs) {
    const auto [a, b, c] = inputs;
    bool inverts = is_comparison(primitive) && immediate != 0;
    switch (primitive) {
        case Primitive::none:
        case Primitive::copy: out.unary(avx2::vmovdqa_load, result, a); break;
        case Primitive::add: out.binary(avx2::vpaddd, result, a, b); break;
        case Primitive::subtract: out.binary(avx2::vpsubd, result, a, b); break;
        case Primitive::multiply: out.binary(avx2::vpmulld, result, a, b); break;
        case Primitive::multiply_add:
            out.binary(avx2::vpmulld, result, a, b);
            out.binary(avx2::vpaddd, result, result, c);
            break;
        case Primitive::bit_and: out.binary(avx2::vpand, result, a, b); break;
        case Primitive::bit_or: out.binary(avx2::vpor, result, a, b); break;
        case Primitive::bit_xor: out.binary(avx2::vpxor, result, a, b); break;
        case Primitive::shift_left: out.shift(avx2::Shift::left, result, a, immediate); break;
        case Primitive::shift_right: out.shift(avx2::Shift::right, result, a, immediate); break;
        case Primitive::shift_right_signed: out.shift(avx2::Shift::right_signed, result, a, immediate); break;
        case Primitive::select: out.blend(result, b, a, c); break;
        case Primitive::equal: out.binary(avx2::vpcmpeqd, result, a, b); break;
        case Primitive::less_signed: out.binary(avx2::vpcmpgtd, result, b, a); break;
        case Primitive::less_unsigned:
            out.binary(avx2::vpmaxud, result, a, b);
            out.binary(avx2::vpcmpeqd, result, result, a);
            inverts = !inverts;
            break;
        case Primitive::f32_equal: out.compare_reals(avx2::Comparison::equal, result, a, b); break;
        case Primitive::f32_less: out.compare_reals(avx2::Comparison::less, result, a, b); break;
        case Primitive::f32_less_or_equal: out.compare_reals(avx2::Comparison::less_or_equal, result, a, b); break;
        case Primitive::f32_from_signed: out.unary(avx2::vcvtdq2ps, result, a); break;
        case Primitive::f32_add: out.binary(avx2::vaddps, result, a, b); break;
        case Primitive::f32_subtract: out.binary(avx2::vsubps, result, a, b); break;
        case Primitive::f32_multiply: out.binary(avx2::vmulps, result, a, b); break;
        case Primitive::f32_multiply_add:
            out.unary(avx2::vmovdqa_load, result, c);
            out.binary(avx2::vfmadd231ps, result, a, b);
            break;
    }
    if (inverts) {
        out.binary(avx2::vpxor, result, result, ones_register);
    }
}

}  // namespace

bool can_build_chains() {
    if (!use_avx2()) {
        return false;
    }
    static const bool is_allowed = map_executable({0}) != nullptr;
    return is_allowed;
}

void ChainBuilder::note_operation(Primitive primitive, std::size_t inputs) {
    links_.push_back({primitive, static_cast<std::uint8_t>(inputs), static_cast<std::uint32_t>(dead_.size())});
}

void ChainBuilder::note_dead(Slot row) {
    if (!links_.empty()) {
        dead_.push_back(row);
        ++links_.back().end_of_dead;
    }
}

// Until finish(), the immediate is the offset of the chain's code.
Operation ChainBuilder::build_chain(const Operation* operations, std::size_t first, std::size_t end) {
    const std::size_t offset = assembler_.begin_function();
    assembler_.binary(avx2::vpcmpeqd, ones_register, ones_register, ones_register);
    assembler_.shift(avx2::Shift::right, nan_register, ones_register, 1);
    assembler_.begin_loop();
    RowCache cache(assembler_);
    std::uint32_t next_dead = first == 0 ? 0 : links_[first - 1].end_of_dead;
    for (std::size_t index = first; index < end; ++index) {
        const Operation& operation = operations[index];
        const bool is_real_arithmetic = links_[index].primitive >= Primitive::f32_add;
        std::array<Register, 3> inputs{};
        for (unsigned input = 0; input < links_[index].inputs; ++input) {
            inputs.at(input) = cache.read(operation.first_slots.at(input + 1), is_real_arithmetic);
        }
        assemble(assembler_, links_[index].primitive, static_cast<std::uint32_t>(operation.immediate),
                 cache.write(operation.first_slots[0], is_real_arithmetic), inputs);
        for (; next_dead < links_[index].end_of_dead; ++next_dead) {
            cache.forget(dead_[next_dead]);
        }
    }
    cache.store_all();
    assembler_.end_function();
    return {.entry = plain<run_chain>().entry, .immediate = offset};
}

void ChainBuilder::close_step(Step& step, std::vector<std::uint32_t>& slot_starts) {
    std::uint32_t kept = step.first;
    for (std::size_t first = 0; first < links_.size(); ++kept) {
        std::size_t end = first;
        while (end < links_.size() && links_[end].primitive != Primitive::none) {
            ++end;
        }
        const bool is_chain = end - first >= shortest_chain;
        const std::size_t from = step.first + first;
        code_.operations[kept] =
            is_chain ? build_chain(&code_.operations[step.first], first, end) : code_.operations[from];
        code_.origins[kept] = code_.origins[from];
        slot_starts[kept] = slot_starts[from];
        if (is_chain) {
            chain_operations_.push_back(kept);
        }
        first = is_chain ? end : first + 1;
    }
    step.end = kept;
    code_.operations.resize(kept);
    code_.origins.resize(kept);
    slot_starts.resize(kept);
    links_.clear();
    dead_.clear();
}

void ChainBuilder::finish() {
    if (chain_operations_.empty()) {
        return;
    }
    const auto& mapping = code_.side_data.emplace_back(map_executable(assembler_.bytes()));
    if (!mapping) {
        fail("there is no memory for {} of the kernel's code", byte_count_text(assembler_.bytes().size()));
    }
    for (const std::uint32_t index : chain_operations_) {
        code_.operations[index].immediate += reinterpret_cast<std::uintptr_t>(mapping.get());
    }
}

}  // namespace d4r::cpu
