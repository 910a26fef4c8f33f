// The instructions and registers of a kernel and of all that it may call, numbered together and as they were written.
#pragma once

#include <deque>

#include "compare/first_divergence.h"
#include "ptx/syntax.h"

namespace d4r::replay::bisect {

using ptx::no_index;
using SiteIndex = std::uint32_t;
using RegisterId = std::uint32_t;

enum class Role : std::uint8_t { data, address, guard };

struct SiteInput {
    RegisterId reg = 0;
    Role role = Role::data;
    std::uint8_t operand = 0;
    std::uint8_t element = 0;  // of a vector, or of a call's list
};

struct SiteOutput {
    RegisterId reg = 0;
    std::uint8_t element = 0;
    std::uint8_t row = 0;  // the first of its one or two rows of 32 words, among those of the site
    std::uint8_t bits = 0;
};

// An instruction. A call that passes registers is two sites: it gives them to the callee, and later takes the results.
struct Site {
    const ptx::Instruction* instruction = nullptr;
    std::uint32_t routine = 0;
    std::vector<SiteInput> inputs;
    std::vector<SiteOutput> outputs;
    std::uint32_t rows = 0;
    SiteIndex entry = no_index;  // the first of a call's two sites
};

// A function, with the numbers of its first instruction and its first register.
struct Routine {
    const ptx::Module* module = nullptr;
    const ptx::Function* function = nullptr;
    SiteIndex first_site = 0;
    RegisterId first_register = 0;
};

class Listing {
public:
    // Throws Error if the modules do not parse, or lack the kernel.
    Listing(const std::vector<std::string>& modules, std::string_view kernel);
    Listing(const Listing&) = delete;
    Listing& operator=(const Listing&) = delete;

    // The kernel is the first.
    const std::vector<Routine>& routines() const { return routines_; }
    const std::vector<Site>& sites() const { return sites_; }
    const Site& operator[](SiteIndex site) const { return sites_[site]; }
    const Routine& routine_of(SiteIndex site) const { return routines_[sites_[site].routine]; }
    std::uint32_t register_count() const { return register_count_; }

    // For a function as it runs, with its multiply-adds fused: each instruction's site, or no_index for an added one.
    std::vector<SiteIndex> sites_as_run(const ptx::Function& function) const;
    // Whether blocks may wait for each other, or see each other's writes by design.
    bool blocks_communicate() const;
    bool has_same_text(const Listing& other) const;

    std::string name_of(RegisterId reg) const;
    ValueType type_of(RegisterId reg) const;
    compare::PtxLine line_of(SiteIndex site) const;
    std::vector<compare::PtxLine> lines_around(SiteIndex site, std::uint32_t reach) const;
    compare::SourcePlace source_of(SiteIndex site) const;

private:
    void add_routine(const ptx::Module& module, const ptx::Function& function);
    void add_operands(Site& site) const;
    void add_call(SiteIndex index);
    const Routine& routine_with(RegisterId reg) const;

    std::deque<ptx::Module> modules_;
    std::vector<Routine> routines_;
    std::vector<Site> sites_;
    std::uint32_t register_count_ = 0;
    mutable std::vector<std::vector<ValueType>> types_;  // by routine, worked out when first asked for
};

// Whether ptxas may fuse its result, unrounded, into a sum.
bool is_fusable_product(const ptx::Instruction& instruction);
bool is_fusable_sum(const ptx::Instruction& instruction);

}  // namespace d4r::replay::bisect
