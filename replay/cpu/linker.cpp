// Symbol resolution, the call graph and the layout of shared memory.
#include "replay/cpu/linker.h"

#include <algorithm>

#include "ptx/parser.h"
#include "replay/cpu/windows.h"

namespace d4r::cpu {
namespace {

// A stronger declaration replaces a weaker one of the same name.
enum class Strength { private_to_module, declared, weak, strong };

Strength strength_of(ptx::Linkage linkage, bool is_defined) {
    if (!is_defined) {
        return Strength::declared;
    }
    if (linkage == ptx::Linkage::internal) {
        return Strength::private_to_module;
    }
    return linkage == ptx::Linkage::weak || linkage == ptx::Linkage::common ? Strength::weak : Strength::strong;
}

template <typename Symbol>
class SymbolTable {
public:
    explicit SymbolTable(std::vector<Symbol>& symbols) : symbols_(symbols) {}

    std::uint32_t add(std::string_view name, Strength strength, const Symbol& symbol) {
        const auto next = static_cast<std::uint32_t>(symbols_.size());
        if (strength == Strength::private_to_module) {
            symbols_.push_back(symbol);
            return next;
        }
        const auto [found, is_new] = names_.try_emplace(name, next, strength);
        auto& [id, best] = found->second;
        if (is_new) {
            symbols_.push_back(symbol);
        } else if (strength == Strength::strong && best == Strength::strong) {
            fail("{} is defined in two of the linked modules; make one .weak or .extern", name);
        } else if (strength > best) {
            symbols_[id] = symbol;
            best = strength;
        }
        return id;
    }

private:
    std::vector<Symbol>& symbols_;
    std::unordered_map<std::string_view, std::pair<std::uint32_t, Strength>> names_;
};

void sort_and_deduplicate(std::vector<std::uint32_t>& ids) {
    std::sort(ids.begin(), ids.end());
    ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
}

}  // namespace

std::uint64_t Linker::function_address(std::uint32_t id) const {
    if (const auto placed = placed_functions_.find(id); placed != placed_functions_.end()) {
        return placed->second;
    }
    return window_start(WindowTag::function) + (std::uint64_t{id} + 1) * function_address_step;
}

Linker::Linker(const std::vector<std::string>& ptx_modules) {
    modules_.reserve(ptx_modules.size());
    SymbolTable function_table(functions_);
    SymbolTable variable_table(variables_);
    for (const std::string& source : ptx_modules) {
        const auto index = static_cast<std::uint32_t>(modules_.size());
        const ptx::Module& parsed = modules_.emplace_back(ptx::parse_module(source));
        std::vector<std::uint32_t>& function_ids = function_ids_.emplace_back();
        for (const ptx::Function& function : parsed.functions) {
            const Strength strength = strength_of(function.linkage, function.is_defined);
            function_ids.push_back(function_table.add(function.name, strength, {index, &function}));
        }
        std::vector<std::uint32_t>& variable_ids = variable_ids_.emplace_back();
        for (const ptx::Variable& variable : parsed.variables) {
            const Strength strength = strength_of(variable.linkage, variable.linkage != ptx::Linkage::external);
            variable_ids.push_back(variable_table.add(variable.name, strength, {index, &variable}));
        }
    }
    list_globals();
    find_uses();
}

std::uint32_t Linker::function_id(std::uint32_t module, ptx::FunctionIndex index) const {
    return function_ids_[module][index];
}

std::uint32_t Linker::variable_id(std::uint32_t module, ptx::VariableIndex index) const {
    return variable_ids_[module][index];
}

void Linker::list_globals() {
    std::vector<std::uint32_t> ids;
    for (std::uint32_t id = 0; id < variables_.size(); ++id) {
        const ptx::Variable& variable = *variables_[id].variable;
        if ((variable.space == ptx::Space::global || variable.space == ptx::Space::constant) &&
            !ptx::is_opaque(variable.type) && variable.linkage != ptx::Linkage::external) {
            ids.push_back(id);
        }
    }
    // A name that the host can look up must go to the variable that is visible to it.
    std::unordered_map<std::string_view, unsigned> times_named;
    const auto is_private = [&](std::uint32_t id) {
        return variables_[id].variable->linkage == ptx::Linkage::internal;
    };
    for (const std::uint32_t id : ids) {
        times_named[variables_[id].variable->name] += is_private(id) ? 0 : 1;
    }
    for (const std::uint32_t id : ids) {
        const ptx::Variable& variable = *variables_[id].variable;
        const unsigned number = is_private(id) ? ++times_named[variable.name] : 1;
        variables_[id].global = static_cast<std::uint32_t>(globals_.size());
        globals_.push_back({number == 1 ? std::string(variable.name) : text("{}#{}", variable.name, number),
                            variable.size, variable.alignment,
                            std::any_of(variable.addresses.begin(), variable.addresses.end(),
                                        [](const ptx::AddressInitializer& address) { return address.is_function; })});
    }
    global_ids_ = std::move(ids);
}

void Linker::note_use(const LinkedFunction& user, const ptx::Operand& operand, Uses& uses) {
    if (operand.kind == ptx::OperandKind::function) {
        address_taken_.push_back(function_id(user.module, operand.index));
    } else if (operand.kind == ptx::OperandKind::variable &&
               modules_[user.module].variables[operand.index].space == ptx::Space::shared) {
        uses.shared_variables.push_back(variable_id(user.module, operand.index));
    }
    for (const ptx::Operand& element : operand.elements) {
        note_use(user, element, uses);
    }
}

void Linker::find_uses() {
    for (const LinkedFunction& linked : functions_) {
        Uses& uses = uses_.emplace_back();
        for (const ptx::Instruction& instruction : linked.function->instructions) {
            const bool is_call = instruction.opcode == ptx::Opcode::call;
            for (const ptx::Operand& operand : instruction.operands) {
                if (is_call && operand.kind == ptx::OperandKind::function) {
                    uses.callees.push_back(function_id(linked.module, operand.index));
                } else {
                    uses.calls_indirectly |= is_call && operand.is_register();
                    note_use(linked, operand, uses);
                }
            }
        }
        sort_and_deduplicate(uses.callees);
        sort_and_deduplicate(uses.shared_variables);
    }
    for (const LinkedVariable& linked : variables_) {
        for (const ptx::AddressInitializer& address : linked.variable->addresses) {
            if (address.is_function) {
                address_taken_.push_back(function_id(linked.module, address.target));
            }
        }
    }
    sort_and_deduplicate(address_taken_);
    std::erase_if(address_taken_, [&](std::uint32_t id) { return functions_[id].function->is_kernel; });
}

Reach Linker::reach(std::uint32_t kernel) const {
    Reach reach;
    // Indirect calls all lead through this, so that their possible callees are gone through once.
    const auto any_function = static_cast<std::uint32_t>(functions_.size());
    const Uses uses_of_any{.callees = address_taken_};
    std::vector<bool> is_met(any_function + 1);
    std::vector<bool> is_open(any_function + 1);
    is_met[kernel] = is_open[kernel] = true;
    std::vector<std::pair<std::uint32_t, std::size_t>> path = {{kernel, 0}};
    while (!path.empty()) {
        const std::uint32_t caller = path.back().first;
        const std::size_t position = path.back().second++;
        const Uses& uses = caller == any_function ? uses_of_any : uses_[caller];
        const std::size_t direct = uses.callees.size();
        if (position == direct + (uses.calls_indirectly ? 1 : 0)) {
            if (caller != any_function) {
                reach.functions.push_back(caller);
            }
            is_open[caller] = false;
            path.pop_back();
            continue;
        }
        const std::uint32_t callee = position < direct ? uses.callees[position] : any_function;
        if (!is_met[callee]) {
            is_met[callee] = is_open[callee] = true;
            path.emplace_back(callee, 0);
        } else {
            reach.may_recurse |= is_open[callee];
        }
    }
    lay_out_shared(reach);
    return reach;
}

void Linker::lay_out_shared(Reach& reach) const {
    std::vector<std::uint32_t> ids;
    for (const std::uint32_t function : reach.functions) {
        ids.insert(ids.end(), uses_[function].shared_variables.begin(), uses_[function].shared_variables.end());
    }
    sort_and_deduplicate(ids);

    constexpr std::uint64_t too_far = reserved_shared_bytes + most_shared_bytes + 1;
    const auto is_dynamic = [&](std::uint32_t id) {
        return variables_[id].variable->linkage == ptx::Linkage::external;
    };
    std::uint64_t end = reserved_shared_bytes;
    std::uint64_t dynamic_alignment = 16;
    for (const std::uint32_t id : ids) {
        const ptx::Variable& variable = *variables_[id].variable;
        if (is_dynamic(id)) {
            dynamic_alignment = std::max<std::uint64_t>(dynamic_alignment, variable.alignment);
            continue;
        }
        const std::uint64_t address = std::min(round_up(end, variable.alignment), too_far);
        reach.shared_addresses[id] = address;
        end = std::min(address + std::min(variable.size, too_far), too_far);
    }
    reach.static_shared_bytes = end - reserved_shared_bytes;
    reach.dynamic_shared_address = std::min(round_up(end, dynamic_alignment), too_far);
    for (const std::uint32_t id : ids) {
        if (is_dynamic(id)) {
            reach.shared_addresses[id] = reach.dynamic_shared_address;
        }
    }
}

}  // namespace d4r::cpu
