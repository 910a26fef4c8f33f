// Builds static single assignment: merges every live register where paths meet, then drops the needless merges.
#include "ptx/analysis/values.h"

#include <algorithm>
#include <numeric>

#include "formats/error.h"
#include "ptx/analysis/liveness.h"

namespace d4r::ptx {

class ValueNumbering {
public:
    ValueNumbering(const Function& function, const ControlFlow& flow, Values& result)
        : function_(function),
          flow_(flow),
          result_(result),
          values_(result.values_),
          live_in_(compute_liveness(function, flow).live_in),
          entering_(flow.blocks.size()),
          current_(function.registers.size()),
          current_block_(function.registers.size(), no_index) {}

    void run() {
        for (RegisterIndex reg = 0; reg < function_.registers.size(); ++reg) {
            values_.push_back({Value::Kind::initial, reg});
        }
        lay_out_accesses();
        const std::vector<BlockIndex> order = reverse_postorder(flow_);
        std::vector<std::uint32_t> rank(flow_.blocks.size(), no_index);
        for (std::uint32_t position = 0; position < order.size(); ++position) {
            rank[order[position]] = position;
        }
        entering_[0] = live_in_[0];
        for (const BlockIndex block : order) {
            const std::vector<BlockIndex>& predecessors = flow_.blocks[block].predecessors;
            if (std::any_of(predecessors.begin(), predecessors.end(),
                            [&](BlockIndex from) { return rank[from] != no_index && rank[from] >= rank[block]; })) {
                // What comes around a loop is not known yet.
                for (ValueIndex& value : entering_[block]) {
                    value = merge_at(block, value);
                }
            }
            number_block(block);
        }
        result_.returned_ = entering_.back();
        drop_needless_merges();
    }

private:
    // Gives every write its value, and lets every read see an initial value for now.
    void lay_out_accesses() {
        std::vector<ValueIndex>& accesses = result_.accesses_;
        for (std::uint32_t index = 0; index < function_.instructions.size(); ++index) {
            result_.starts_.push_back(static_cast<std::uint32_t>(accesses.size()));
            for_each_read(function_.instructions[index], [&](RegisterIndex reg) { accesses.push_back(reg); });
            result_.starts_.push_back(static_cast<std::uint32_t>(accesses.size()));
            for_each_write(function_.instructions[index], [&](RegisterIndex reg) {
                accesses.push_back(static_cast<ValueIndex>(values_.size()));
                values_.push_back({Value::Kind::result, reg, index});
            });
        }
        result_.starts_.push_back(static_cast<std::uint32_t>(accesses.size()));
        first_merge_ = static_cast<ValueIndex>(values_.size());
    }

    ValueIndex merge_at(BlockIndex block, ValueIndex value) {
        if (value >= first_merge_ && values_[value].instruction == flow_.blocks[block].begin) {
            return value;
        }
        // Each loop merges every register that is live across it, and a merge is far larger than an entry of liveness.
        if (constexpr std::size_t most_merges = 1 << 22; values_.size() - first_merge_ == most_merges) {
            fail("line {}: {} keeps too many registers live across too many loops", function_.line, function_.name);
        }
        values_.push_back({Value::Kind::merge, values_[value].reg, flow_.blocks[block].begin, no_index, {value}});
        return static_cast<ValueIndex>(values_.size() - 1);
    }

    void number_block(BlockIndex block) {
        for (const ValueIndex value : entering_[block]) {
            current_[values_[value].reg] = value;
            current_block_[values_[value].reg] = block;
        }
        for (std::uint32_t index = flow_.blocks[block].begin; index < flow_.blocks[block].end; ++index) {
            for (std::uint32_t at = result_.starts_[2 * index]; at < result_.starts_[2 * index + 1]; ++at) {
                result_.accesses_[at] = current_[result_.accesses_[at]];
            }
            for (const ValueIndex value : result_.writes_of(index)) {
                const RegisterIndex reg = values_[value].reg;
                if (function_.instructions[index].is_guarded() && current_block_[reg] == block) {
                    values_[value].previous = current_[reg];
                }
                current_[reg] = value;
                current_block_[reg] = block;
            }
        }
        for (const BlockIndex successor : flow_.blocks[block].successors) {
            pass_values_to(successor);
        }
    }

    void pass_values_to(BlockIndex successor) {
        std::vector<ValueIndex>& entering = entering_[successor];
        const std::vector<RegisterIndex>& live = live_in_[successor];
        if (entering.empty()) {
            for (const RegisterIndex reg : live) {
                entering.push_back(current_[reg]);
            }
            return;
        }
        for (std::size_t index = 0; index < live.size(); ++index) {
            if (const ValueIndex arriving = current_[live[index]]; arriving != entering[index]) {
                entering[index] = merge_at(successor, entering[index]);
                if (std::vector<ValueIndex>& inputs = values_[entering[index]].inputs; inputs.back() != arriving) {
                    inputs.push_back(arriving);
                }
            }
        }
    }

    ValueIndex resolve(ValueIndex value) {
        while (stands_for_[value] != value) {
            stands_for_[value] = stands_for_[stands_for_[value]];
            value = stands_for_[value];
        }
        return value;
    }

    // A merge of one value with itself is that value. Each round settles one more level of nested loops.
    void drop_needless_merges() {
        constexpr int most_rounds = 64;
        stands_for_.resize(values_.size());
        std::iota(stands_for_.begin(), stands_for_.end(), 0);
        bool changed = true;
        for (int round = 0; changed && round < most_rounds; ++round) {
            changed = false;
            for (ValueIndex merge = first_merge_; merge < values_.size(); ++merge) {
                std::vector<ValueIndex>& inputs = values_[merge].inputs;
                for (ValueIndex& input : inputs) {
                    input = resolve(input);
                }
                std::erase(inputs, merge);
                inputs.erase(std::unique(inputs.begin(), inputs.end()), inputs.end());
                if (inputs.size() == 1) {
                    stands_for_[merge] = inputs[0];
                    inputs.clear();
                    changed = true;
                }
            }
        }
        for (Value& value : values_) {
            value.previous = value.previous == no_index ? no_index : resolve(value.previous);
            for (ValueIndex& input : value.inputs) {
                input = resolve(input);
            }
        }
        for (std::vector<ValueIndex>* const list : {&result_.accesses_, &result_.returned_}) {
            for (ValueIndex& value : *list) {
                value = resolve(value);
            }
        }
    }

    const Function& function_;
    const ControlFlow& flow_;
    Values& result_;
    std::vector<Value>& values_;
    std::vector<std::vector<RegisterIndex>> live_in_;
    std::vector<std::vector<ValueIndex>> entering_;  // by block, parallel to live_in_
    std::vector<ValueIndex> current_;                // by register
    std::vector<BlockIndex> current_block_;          // where current_ was last set
    std::vector<ValueIndex> stands_for_;
    ValueIndex first_merge_ = 0;
};

Values::Values(const Function& function, const ControlFlow& flow) {
    ValueNumbering(function, flow, *this).run();
}

std::span<const ValueIndex> Values::reads_of(std::uint32_t instruction) const {
    return {accesses_.data() + starts_[2 * instruction], accesses_.data() + starts_[2 * instruction + 1]};
}

std::span<const ValueIndex> Values::writes_of(std::uint32_t instruction) const {
    return {accesses_.data() + starts_[2 * instruction + 1], accesses_.data() + starts_[2 * instruction + 2]};
}

ValueIndex Values::read_by(std::uint32_t instruction, RegisterIndex reg) const {
    const std::span<const ValueIndex> reads = reads_of(instruction);
    return *std::find_if(reads.begin(), reads.end(), [&](ValueIndex value) { return values_[value].reg == reg; });
}

ValueIndex Values::written_by(std::uint32_t instruction, RegisterIndex reg) const {
    const std::span<const ValueIndex> writes = writes_of(instruction);
    return *std::find_if(writes.rbegin(), writes.rend(), [&](ValueIndex value) { return values_[value].reg == reg; });
}

}  // namespace d4r::ptx
