// Resolves the names that several PTX modules share, and finds what each kernel can reach.
#pragma once

#include <unordered_map>

#include "ptx/syntax.h"
#include "replay/cpu/executor.h"

namespace d4r::cpu {

// A definition, or a declaration that nothing defines.
struct LinkedFunction {
    std::uint32_t module = 0;
    const ptx::Function* function = nullptr;
};

struct LinkedVariable {
    std::uint32_t module = 0;
    const ptx::Variable* variable = nullptr;
    std::uint32_t global = ptx::no_index;  // into Linker::globals(), for a defined .global or .const variable
};

// All that one kernel can use.
struct Reach {
    std::vector<std::uint32_t> functions;  // callees before their callers where that is possible; the kernel last
    bool may_recurse = false;
    std::unordered_map<std::uint32_t, std::uint32_t> shared_addresses;  // by variable
    std::uint32_t static_shared_bytes = 0;                              // over most_shared_bytes if they do not fit
    std::uint32_t dynamic_shared_address = 0;
};

// Numbers the functions and variables of all modules together.
class Linker {
public:
    // Throws Error for a module that does not parse, and for a name that two define.
    explicit Linker(const std::vector<std::string>& ptx_modules);

    const ptx::Module& module(std::uint32_t index) const { return modules_[index]; }
    const std::vector<LinkedFunction>& functions() const { return functions_; }
    const std::vector<LinkedVariable>& variables() const { return variables_; }
    std::uint32_t function_id(std::uint32_t module, ptx::FunctionIndex index) const;
    std::uint32_t variable_id(std::uint32_t module, ptx::VariableIndex index) const;

    const std::vector<GlobalVariable>& globals() const { return globals_; }
    const LinkedVariable& variable_of_global(std::uint32_t global) const { return variables_[global_ids_[global]]; }

    // What a pointer to the function holds: an address of the executor's own, unless it has been given another.
    std::uint64_t function_address(std::uint32_t id) const;
    void place_function(std::uint32_t id, std::uint64_t address) { placed_functions_[id] = address; }

    Reach reach(std::uint32_t kernel) const;

private:
    struct Uses {
        std::vector<std::uint32_t> callees;
        std::vector<std::uint32_t> shared_variables;
        bool calls_indirectly = false;
    };

    void list_globals();
    void find_uses();
    void note_use(const LinkedFunction& user, const ptx::Operand& operand, Uses& uses);
    void lay_out_shared(Reach& reach) const;

    std::vector<ptx::Module> modules_;
    std::vector<LinkedFunction> functions_;
    std::vector<LinkedVariable> variables_;
    std::vector<std::vector<std::uint32_t>> function_ids_;  // by module and index
    std::vector<std::vector<std::uint32_t>> variable_ids_;
    std::vector<GlobalVariable> globals_;
    std::vector<std::uint32_t> global_ids_;
    std::vector<Uses> uses_;  // by function
    std::vector<std::uint32_t> address_taken_;
    std::unordered_map<std::uint32_t, std::uint64_t> placed_functions_;
};

}  // namespace d4r::cpu
