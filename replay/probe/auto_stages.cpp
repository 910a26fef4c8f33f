// A stage for each phase's sums, for what each barrier publishes, and for the last stores.
#include "replay/probe/auto_stages.h"

#include <algorithm>
#include <map>

#include "ptx/analysis/phases.h"
#include "replay/probe/registers.h"

namespace d4r::replay::probe {
namespace {

using ptx::Opcode;
using RegisterList = std::vector<ptx::RegisterIndex>;

RegisterList registers_within(const ptx::Operand& operand) {
    RegisterList registers;
    ptx::for_each_register(operand, [&](const ptx::Operand& found) { registers.push_back(found.index); });
    return registers;
}

// "%r1, %r2, %r3" becomes "%r1-%r3".
std::vector<std::string> as_ranges(const std::vector<std::string_view>& names) {
    const auto successor = [](std::string_view name) {
        const std::size_t digits = name.find_last_not_of("0123456789") + 1;
        const bool is_numbered = digits < name.size() && name.size() - digits < 9 && name[digits] != '0';
        return is_numbered ? text("{}{}", name.substr(0, digits), std::stoul(std::string(name.substr(digits))) + 1)
                           : "";
    };
    std::vector<std::string> items;
    for (std::size_t first = 0, last = 0; first < names.size(); first = ++last) {
        while (last + 1 < names.size() && names[last + 1] == successor(names[last])) {
            ++last;
        }
        items.push_back(first == last ? std::string(names[first]) : text("{}-{}", names[first], names[last]));
    }
    return items;
}

class StageProposer {
public:
    explicit StageProposer(const ptx::Function& kernel) : kernel_(kernel), types_(register_types(kernel)) {}

    std::vector<StageSpec> run() {
        constexpr std::size_t most_stores = 4;
        std::size_t phases = 0;
        for (const ptx::MatrixPhase& phase : ptx::find_matrix_phases(kernel_)) {
            add(text("phase{}", ++phases), {phase.back(), true}, sums_of(phase));
        }
        for (std::uint32_t index = 0; index < kernel_.instructions.size(); ++index) {
            take(index, kernel_.instructions[index]);
        }
        for (std::size_t store = stores_.size() - std::min(stores_.size(), most_stores); store < stores_.size();
             ++store) {
            const ptx::Operand& values = kernel_.instructions[stores_[store]].operands.back();
            add(text("store{}", store + 1), {stores_[store], false}, registers_within(values));
        }
        std::vector<StageSpec> stages;
        for (auto& [place, stage] : stages_) {
            stages.push_back(std::move(stage));
        }
        return stages;
    }

private:
    void take(std::uint32_t index, const ptx::Instruction& instruction) {
        const Opcode opcode = instruction.opcode;
        if (ptx::is_thread_barrier(instruction)) {
            add(text("barrier{}", ++barriers_), {index, true}, std::exchange(shared_, {}));
        } else if (opcode == Opcode::stmatrix || (opcode == Opcode::st && instruction.space() == ptx::Space::shared)) {
            const RegisterList stored = registers_within(instruction.operands[1]);
            shared_.insert(shared_.end(), stored.begin(), stored.end());
        } else if (opcode == Opcode::sust ||
                   (opcode == Opcode::st && instruction.operands.size() == 2 &&
                    (instruction.space() == ptx::Space::global || instruction.space() == ptx::Space::generic))) {
            stores_.push_back(index);
        }
    }

    RegisterList sums_of(const ptx::MatrixPhase& phase) const {
        std::vector<RegisterList> sums;
        for (const std::uint32_t index : phase) {
            // A sum that goes on takes the place of its beginning.
            const std::span<const ptx::Operand> operands = kernel_.instructions[index].operands;
            const RegisterList result = registers_within(operands[0]);
            const auto begun = std::ranges::find_if(
                sums, [&](const RegisterList& sum) { return sum == result || sum == registers_within(operands[3]); });
            (begun != sums.end() ? *begun : sums.emplace_back()) = result;
        }
        RegisterList registers;
        for (const RegisterList& sum : sums) {
            registers.insert(registers.end(), sum.begin(), sum.end());
        }
        return registers;
    }

    // More would crowd the kernel's own values out of a GPU's registers.
    void add(std::string name, ptx::Place place, const RegisterList& registers) {
        constexpr std::size_t most_registers = 128;
        std::vector<std::string_view> names;
        for (const ptx::RegisterIndex index : std::span(registers).last(std::min(registers.size(), most_registers))) {
            const ptx::Register& each = kernel_.registers[index];
            if (layout_of(types_[index]).kind != ValueLayout::Kind::address && ptx::bits_of(each.type) <= 64 &&
                std::ranges::find(names, each.name) == names.end()) {
                names.push_back(each.name);
            }
        }
        if (!names.empty()) {
            stages_[place] = {
                .name = std::move(name), .place = ptx::describe_place(kernel_, place), .registers = as_ranges(names)};
        }
    }

    const ptx::Function& kernel_;
    std::vector<ValueType> types_;
    std::map<ptx::Place, StageSpec> stages_;
    RegisterList shared_;
    std::vector<std::uint32_t> stores_;
    unsigned barriers_ = 0;
};

}  // namespace

std::vector<StageSpec> propose_stages(const ptx::Function& kernel) {
    return StageProposer(kernel).run();
}

}  // namespace d4r::replay::probe
