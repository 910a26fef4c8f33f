// A decoded kernel with the functions that it calls: operations, grouped into the steps that a warp takes.
#pragma once

#include <deque>
#include <memory>
#include <unordered_map>
#include <vector>

#include "ptx/syntax.h"
#include "replay/cpu/access.h"

namespace d4r::cpu {

// What follows a step's operations. Step::target says where, or indexes the table of that kind of site.
enum class Control : std::uint8_t {
    next,
    branch,
    branch_table,
    call,
    return_to_caller,
    exit,
    converge,    // waits for every live lane of the warp
    collective,  // waits for the lanes of a member mask, and runs one operation for them
    barrier,
};

enum class Guarded : std::uint8_t {
    nothing,
    operations,  // and the control is `next`
    control,     // tested after the operations; lanes that fail go to the next step
};

// What a step does to memory, by which the scheduler tells waiting from working.
inline constexpr std::uint8_t effect_polls = 1;
inline constexpr std::uint8_t effect_stores = 2;

// Operations that always run together for one set of lanes. A lane's program counter is the index of a step.
struct Step {
    std::uint32_t first = 0;  // into Code::operations
    std::uint32_t end = 0;
    // Into Code::lasting_rows: those that the step writes and that other steps read. Idle lanes get theirs back.
    std::uint32_t first_lasting = 0;
    std::uint32_t end_lasting = 0;
    std::uint32_t target = 0;
    // Of a warp's lanes, those at the lowest rank run first, which brings them back together where their paths meet.
    std::uint32_t rank = 0;
    std::uint32_t instructions = 0;
    std::uint32_t cost = 0;  // against the warp's time slice
    Slot guard{};
    LaneMask guard_flip = 0;  // all lanes for @!p
    std::uint32_t line = 0;   // of the last instruction
    Control control = Control::next;
    Guarded guarded = Guarded::nothing;
    std::uint8_t effects = 0;
};

struct BranchTable {
    Slot index{};
    std::vector<std::uint32_t> targets;
};

// The operation is at Step::end. Each operand has one row, and the last is the member mask.
struct CollectiveSite {
    std::uint8_t outputs = 0;
    std::uint8_t inputs = 0;
};
inline constexpr unsigned most_collective_operands = 6;

enum class BarrierKind : std::uint8_t { sync, arrive, count, all, any };

struct BarrierSite {
    BarrierKind kind = BarrierKind::sync;
    bool aligned = false;
    bool has_threads = false;
    Slot number{};
    Slot threads{};
    Slot predicate{};  // of a reduction
    Slot result{};
};

// An argument or result of a call: in registers, or in the frame of the function that names it.
struct Place {
    bool in_frame = false;
    Slot slot{};
    std::uint32_t offset = 0;
    std::uint32_t size = 0;
};

struct CallSite {
    std::uint32_t caller = 0;              // into Code::functions
    std::uint32_t callee = ptx::no_index;  // no_index for a call through `pointer`
    Slot pointer{};
    std::vector<Place> arguments;
    std::vector<Place> results;
};

// The functions that the driver supplies.
enum class Builtin : std::uint8_t { none, vprintf, assert_fail, malloc, free };

struct FunctionCode {
    const ptx::Function* source = nullptr;
    Builtin builtin = Builtin::none;
    std::string refusal;  // why a function that only indirect calls can reach cannot run
    std::uint32_t entry = 0;
    Slot frame{};  // holds the local address of the frame
    std::uint32_t frame_bytes = 0;
    std::uint32_t frame_alignment = 16;
    std::vector<Place> parameters;
    std::vector<Place> results;
    std::vector<Slot> rows;            // all that a recursive call must put back
    std::vector<Slot> register_slots;  // by register
};

// A row, or two, that is filled before the kernel starts and never written.
struct Preset {
    enum class Kind : std::uint8_t { literal, special, global };

    Kind kind = Kind::literal;
    std::uint8_t rows = 1;
    Slot slot{};
    std::uint32_t index = 0;  // the special register, or the variable among the program's globals
    std::uint64_t value = 0;  // the bits, the register's number, or an offset from the variable
};

struct ConstantVariable {
    std::uint32_t global = 0;  // among the program's globals
    std::uint64_t size = 0;
};

// Where an operation came from.
struct Origin {
    const ptx::Instruction* instruction = nullptr;
    std::uint32_t function = 0;
};

// A kernel is decoded once for each kind of run, so that a plain one carries no hooks.
struct Instrumentation {
    bool checked = false;
    bool observed = false;
};

struct Code {
    std::vector<Operation> operations;
    std::vector<Origin> origins;  // by operation
    std::vector<Slot> operand_slots;
    std::vector<Step> steps;
    std::vector<Slot> lasting_rows;
    std::vector<BranchTable> branch_tables;
    std::vector<CollectiveSite> collectives;
    std::vector<BarrierSite> barriers;
    std::vector<CallSite> calls;
    std::vector<FunctionCode> functions;  // the kernel is the last
    std::unordered_map<std::uint64_t, std::uint32_t> function_by_address;
    std::vector<Preset> presets;
    std::vector<ConstantVariable> constant_variables;

    std::uint32_t warp_bytes = 0;   // a Warp with its register file
    std::uint32_t local_bytes = 0;  // the most that a thread's frames can take
    std::uint32_t most_lasting_rows = 0;
    std::uint32_t static_shared_end = 0;
    std::uint32_t dynamic_shared_address = 0;
    Slot zero{};     // a row of zeros
    Slot staging{};  // most_collective_operands rows, for lanes that meet from different instructions
    bool may_recurse = false;
    bool uses_reserved_shared = false;
    bool uses_avx2 = false;

    // What the operations and the origins point to.
    std::deque<ptx::Function> fused_functions;
    std::deque<Access> accesses;
    std::vector<std::shared_ptr<const void>> side_data;

    const FunctionCode& kernel() const { return functions.back(); }
    const Origin& origin_of(const Operation& operation) const { return origins[&operation - operations.data()]; }
};

}  // namespace d4r::cpu
