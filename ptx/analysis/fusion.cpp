// Chooses the multiply-adds that ptxas fuses, and writes them out. docs/ptx.md states the rules.
#include "ptx/analysis/fusion.h"

#include <algorithm>
#include <bit>

#include "ptx/analysis/loop_heads.h"
#include "ptx/analysis/rewriter.h"

namespace d4r::ptx {
namespace {

bool is_unrounded(const Instruction& instruction) {
    return is_float(instruction.type()) && instruction.rounding() == Modifier::none;
}

bool is_unrounded_product(const Instruction& instruction) {
    return instruction.opcode == Opcode::mul && is_unrounded(instruction) && !instruction.has(Modifier::sat);
}

bool is_unrounded_sum(const Instruction& instruction) {
    return (instruction.opcode == Opcode::add || instruction.opcode == Opcode::sub) && is_unrounded(instruction);
}

bool is_packed(Type type) {
    return type == Type::f16x2 || type == Type::bf16x2;
}

Type register_type_for(Type type) {
    return bits_of(type) == 64 ? Type::b64 : (bits_of(type) == 32 ? Type::b32 : Type::b16);
}

class Fuser {
public:
    explicit Fuser(const Function& function)
        : function_(function),
          flow_(build_control_flow(function)),
          values_(function, flow_),
          facts_(function, flow_, values_),
          kept_(find_kept_code(function, flow_, values_, facts_)),
          is_in_copied_head_(find_copied_heads(function, flow_, facts_, kept_)),
          product_of_(values_.size(), no_index),
          rewriter_(function) {}

    Function run() {
        list_writes();
        find_products();
        find_sums();
        choose(true);
        choose(false);
        for (const Sum& sum : sums_) {
            if (sum.fused_term) {
                write_fused(sum, *sum.fused_term);
            }
        }
        for (std::uint32_t index = 0; index < function_.instructions.size(); ++index) {
            fold_scale(index);
        }
        return rewriter_.finish();
    }

private:
    struct Product {
        std::uint32_t instruction = 0;
        std::uint32_t uses = 0;
        std::uint32_t fusable_uses = 0;  // it is fused only while all of its uses can be
        bool crosses_regions = false;
        std::uint32_t fused_uses = 0;
        bool is_scaled = false;
        std::array<RegisterIndex, 2> saved{no_index, no_index};
        RegisterIndex negated_factor = no_index;
    };

    struct Sum {
        std::uint32_t instruction = 0;
        std::array<std::uint32_t, 2> products{no_index, no_index};  // for each term, if it could be fused
        std::optional<std::size_t> fused_term;
    };

    Fact fact_of(std::uint32_t index, std::size_t position) const {
        return facts_.of_operand(index, function_.instructions[index].operands[position]);
    }

    void list_writes() {
        write_starts_.resize(function_.registers.size() + 2);
        for (ValueIndex value = 0; value < values_.size(); ++value) {
            write_starts_[values_[value].reg + 2] += values_[value].kind == Value::Kind::result ? 1 : 0;
        }
        for (std::size_t reg = 2; reg < write_starts_.size(); ++reg) {
            write_starts_[reg] += write_starts_[reg - 1];
        }
        writes_.resize(write_starts_.back());
        for (ValueIndex value = 0; value < values_.size(); ++value) {
            if (values_[value].kind == Value::Kind::result) {
                writes_[write_starts_[values_[value].reg + 1]++] = values_[value].instruction;
            }
        }
    }

    // A product of two registers is fused only within its region, one with a fixed factor anywhere
    // that a single copy of it reaches.
    bool crosses_regions(std::uint32_t index) const {
        return !is_in_copied_head_[index] &&
               (fact_of(index, 1).kind != Fact::Kind::varying || fact_of(index, 2).kind != Fact::Kind::varying);
    }

    void find_products() {
        for (std::uint32_t index = 0; index < function_.instructions.size(); ++index) {
            const Instruction& instruction = function_.instructions[index];
            if (!is_unrounded_product(instruction) || values_.writes_of(index).empty()) {
                continue;
            }
            drop_factor_of_one(index);
            if (kept_.instructions[index] && facts_.executes(index) == true) {
                const ValueIndex value = values_.writes_of(index)[0];
                product_of_[value] = static_cast<std::uint32_t>(products_.size());
                products_.push_back({index, kept_.use_counts[value], 0, crosses_regions(index)});
            }
        }
    }

    // x * 1 becomes a copy, which keeps a NaN's bits where a multiplication would not.
    void drop_factor_of_one(std::uint32_t index) {
        const Instruction& product = function_.instructions[index];
        for (const std::size_t position : {2, 1}) {
            if (!product.has(Modifier::ftz) && !fact_of(index, 3 - position).is_constant() &&
                Propagation::unit_sign(fact_of(index, position), product.type()) > 0) {
                const Type type = register_type_for(product.type());
                Operand source = product.operands[3 - position];
                source.type = type;
                rewriter_.replace(index, text("mov.{}", name_of(type)),
                                  {written_operand(product.operands[0].index, type), source});
                return;
            }
        }
    }

    std::uint32_t fusable_product(std::uint32_t index, const Fact& term) const {
        if (term.origin == no_index || product_of_[term.origin] == no_index) {
            return no_index;
        }
        const Product& product = products_[product_of_[term.origin]];
        const Instruction& multiplication = function_.instructions[product.instruction];
        const Instruction& addition = function_.instructions[index];
        const bool flushes = multiplication.has(Modifier::ftz);
        const bool agrees = addition.type() == multiplication.type() && addition.has(Modifier::ftz) == flushes &&
                            (flushes || !term.flushed) &&
                            (term.float_type == Type::none || term.float_type == addition.type());
        const bool is_near = product.crosses_regions || kept_.regions[index] == kept_.regions[product.instruction];
        return agrees && is_near ? product_of_[term.origin] : no_index;
    }

    void find_sums() {
        for (std::uint32_t index = 0; index < function_.instructions.size(); ++index) {
            if (!kept_.instructions[index] || !is_unrounded_sum(function_.instructions[index])) {
                continue;
            }
            const Sum sum{index,
                          {fusable_product(index, fact_of(index, 1)), fusable_product(index, fact_of(index, 2))}};
            if (sum.products[0] == sum.products[1]) {
                continue;
            }
            for (const std::uint32_t product : sum.products) {
                if (product != no_index) {
                    ++products_[product].fusable_uses;
                }
            }
            sums_.push_back(sum);
        }
    }

    // Of two products the one with fewer uses wins, then the first. The loser is now needed rounded. Scalar products
    // with a single use get a round of their own before the rest.
    void choose(bool only_single_uses) {
        const auto rank = [&](std::uint32_t index) {
            if (index == no_index) {
                return UINT32_MAX;
            }
            const Product& product = products_[index];
            const bool waits =
                only_single_uses && (product.uses > 1 || is_packed(function_.instructions[product.instruction].type()));
            return product.fusable_uses == product.uses && !waits ? product.uses : UINT32_MAX;
        };
        for (Sum& sum : sums_) {
            const std::size_t term = rank(sum.products[1]) < rank(sum.products[0]) ? 1 : 0;
            if (sum.fused_term || rank(sum.products[term]) == UINT32_MAX) {
                continue;
            }
            sum.fused_term = term;
            ++products_[sum.products[term]].fused_uses;
            if (const std::uint32_t loser = sum.products[1 - term]; loser != no_index) {
                --products_[loser].fusable_uses;
            }
        }
    }

    // Whether the register still holds at the sum what the product read from it.
    bool survives(RegisterIndex reg, std::uint32_t product, std::uint32_t sum) const {
        const std::span<const std::uint32_t> writes(writes_.data() + write_starts_[reg],
                                                    writes_.data() + write_starts_[reg + 1]);
        if (flow_.block_of[product] == flow_.block_of[sum]) {
            const auto next = std::lower_bound(writes.begin(), writes.end(), product);
            return next == writes.end() || *next >= sum;
        }
        return writes.empty() ||
               (writes.size() == 1 && values_[values_.read_by(product, reg)].kind == Value::Kind::result);
    }

    RegisterIndex insert_copy(std::uint32_t before, Operand source, bool negates) {
        source.type = negates ? source.type : register_type_for(source.type);
        const RegisterIndex copy = rewriter_.add_register("%fused", register_type_for(source.type));
        rewriter_.insert_unguarded_before(before, text("{}.{}", negates ? "neg" : "mov", name_of(source.type)),
                                          {written_operand(copy, source.type), source});
        return copy;
    }

    static Operand negated_immediate(Operand immediate) {
        immediate.value ^= is_packed(immediate.type) ? 0x80008000 : std::uint64_t{1} << (bits_of(immediate.type) - 1);
        return immediate;
    }

    std::array<Operand, 2> factors_at(Product& product, std::uint32_t sum, bool negated) {
        const Instruction& multiplication = function_.instructions[product.instruction];
        std::array<Operand, 2> factors{multiplication.operands[1], multiplication.operands[2]};
        const std::size_t signed_factor = factors[1].is_immediate() ? 1 : 0;
        for (std::size_t position = 0; position < 2; ++position) {
            Operand& factor = factors[position];
            const bool negates = negated && position == signed_factor;
            if (factor.is_immediate()) {
                factor = negates ? negated_immediate(factor) : factor;
            } else if (negates || !factor.is_register() || !survives(factor.index, product.instruction, sum)) {
                RegisterIndex& copy = negates ? product.negated_factor : product.saved[position];
                copy = copy != no_index ? copy : insert_copy(product.instruction, factor, negates);
                factor = read_operand(copy, factor.type);
            }
        }
        return factors;
    }

    void write_fused(const Sum& sum, std::size_t term) {
        const Instruction& addition = function_.instructions[sum.instruction];
        const bool subtracts = addition.opcode == Opcode::sub;
        const bool negated = fact_of(sum.instruction, 1 + term).negated != (subtracts && term == 1);
        const std::array<Operand, 2> factors = factors_at(products_[sum.products[term]], sum.instruction, negated);
        Operand addend = addition.operands[2 - term];
        if (subtracts && term == 0) {
            addend = addend.is_immediate() ? negated_immediate(addend)
                                           : read_operand(insert_copy(sum.instruction, addend, true), addend.type);
        }
        rewriter_.replace(sum.instruction,
                          text("fma.rn{}{}.{}", addition.has(Modifier::ftz) ? ".ftz" : "",
                               addition.has(Modifier::sat) ? ".sat" : "", name_of(addition.type())),
                          {addition.operands[0], factors[0], factors[1], addend});
    }

    static bool is_small_power_of_two(const Fact& fact) {
        constexpr std::uint64_t eighth = 0x3E000000;
        constexpr std::uint64_t one = 0x3F800000;
        constexpr std::uint64_t eight = 0x41000000;
        return fact.kind == Fact::Kind::known && fact.bits >= eighth && fact.bits <= eight && fact.bits != one &&
               fact.bits % (1 << 23) == 0;
    }

    // The f32 multiplier can scale by 1/8 to 8 before it rounds, and ptxas uses that for (a * b) * 2^k. The result
    // differs where a * b alone would overflow or be subnormal.
    void fold_scale(std::uint32_t index) {
        const Instruction& scaling = function_.instructions[index];
        if (scaling.opcode != Opcode::mul || scaling.type() != Type::f32 || !kept_.instructions[index] ||
            (scaling.rounding() != Modifier::none && scaling.rounding() != Modifier::rn)) {
            return;
        }
        const std::size_t position = is_small_power_of_two(fact_of(index, 2)) ? 2 : 1;
        const Fact scale = fact_of(index, position);
        const Fact scaled = fact_of(index, 3 - position);
        if (!is_small_power_of_two(scale) || scaled.origin == no_index || scaled.float_type != Type::none ||
            product_of_[scaled.origin] == no_index) {
            return;
        }
        Product& inner = products_[product_of_[scaled.origin]];
        const std::uint32_t outer = product_of_[values_.writes_of(index)[0]];
        if (inner.uses != 1 || inner.is_scaled || function_.instructions[inner.instruction].type() != Type::f32 ||
            (outer != no_index && products_[outer].fused_uses == products_[outer].uses)) {
            return;
        }
        if (outer != no_index) {
            products_[outer].is_scaled = true;
        }
        write_scaled(index, factors_at(inner, index, false), static_cast<std::uint32_t>(scale.bits));
    }

    // In f64 the whole product is exact.
    void write_scaled(std::uint32_t index, const std::array<Operand, 2>& factors, std::uint32_t scale) {
        const Instruction& scaling = function_.instructions[index];
        const std::string_view ftz = scaling.has(Modifier::ftz) ? ".ftz" : "";
        Operand product =
            immediate_operand(std::bit_cast<std::uint64_t>(double{std::bit_cast<float>(scale)}), Type::f64);
        for (const Operand& factor : factors) {
            const RegisterIndex wide = rewriter_.add_register("%scaled", Type::f64);
            const Operand written = written_operand(wide, Type::f64);
            rewriter_.insert_unguarded_before(index, text("cvt{}.f64.f32", ftz), {written, factor});
            rewriter_.insert_unguarded_before(index, "mul.rn.f64", {written, read_operand(wide, Type::f64), product});
            product = read_operand(wide, Type::f64);
        }
        // The last multiplication by one gives a NaN the multiplier's bits, and applies .sat.
        const RegisterIndex rounded = rewriter_.add_register("%scaled", Type::f32);
        rewriter_.insert_unguarded_before(index, text("cvt.rn{}.f32.f64", ftz),
                                          {written_operand(rounded, Type::f32), product});
        rewriter_.replace(index, text("mul.rn{}{}.f32", ftz, scaling.has(Modifier::sat) ? ".sat" : ""),
                          {scaling.operands[0], read_operand(rounded, Type::f32),
                           immediate_operand(std::bit_cast<std::uint32_t>(1.0F), Type::f32)});
    }

    const Function& function_;
    ControlFlow flow_;
    Values values_;
    Propagation facts_;
    KeptCode kept_;
    std::vector<bool> is_in_copied_head_;      // by instruction
    std::vector<std::uint32_t> writes_;        // the instructions that write each register, ascending
    std::vector<std::uint32_t> write_starts_;  // by register, into writes_
    std::vector<std::uint32_t> product_of_;    // by value, into products_
    std::vector<Product> products_;
    std::vector<Sum> sums_;
    Rewriter rewriter_;
};

}  // namespace

Function fuse_multiply_adds(const Module& module, const Function& function) {
    if (module.is_debug ||
        std::none_of(function.instructions.begin(), function.instructions.end(), is_unrounded_product)) {
        return function;
    }
    return Fuser(function).run();
}

}  // namespace d4r::ptx
