// What --bisect found: where a wrong launch first parts from its reference.
#pragma once

#include "formats/output/json.h"
#include "formats/stage_dump.h"

namespace d4r::compare {

// How far down the search got.
enum class BisectDepth { launch, block, stage, instruction };

// What is wrong at the instruction.
enum class DivergenceCause {
    unknown,
    result,    // its operands agree, and its result does not
    changed,   // the edited copy has another constant, modifier or operation
    operand,   // it reads another value, which is itself the same on both sides
    guard,     // it runs on one side only
    branch,    // the thread goes another way
    address,   // it reads or writes another place
    fusion,    // one side fuses this sum with a product, and the other rounds twice
    removed,   // the edited copy lacks it
    inserted,  // only the edited copy has it
    order,     // it reads memory before a write that comes first on the other side
    fault,     // it ends the launch
};

std::string_view name_of(BisectDepth depth);
std::string_view name_of(DivergenceCause cause);

struct PtxLine {
    std::uint32_t line = 0;
    std::string text;
};

// From a .loc directive. The line is 0 where there is none.
struct SourcePlace {
    std::string file;
    std::uint32_t line = 0;
    std::uint32_t column = 0;
};

// One value as each side has it; absent where a side has none.
struct SidedValue {
    std::string name;  // "%f12", "address"
    ValueType type = ValueType::b32;
    std::optional<std::uint64_t> expected;
    std::optional<std::uint64_t> actual;
    bool is_element = false;  // the bits are one element of the packed type
};

struct FirstDivergence {
    BisectDepth depth = BisectDepth::launch;
    std::string expected_from;  // for people: "cpu (hopper numerics), which reproduces the recording"
    std::string actual_from;
    std::string symptom;  // what was followed back: "offset 96 of resource 3"

    Dimensions block;                 // from BisectDepth::block on
    Dimensions thread;                // from BisectDepth::stage on
    std::uint32_t thread_number = 0;  // within its block, x fastest
    std::string stage;

    DivergenceCause cause = DivergenceCause::unknown;
    std::string function;
    PtxLine instruction;  // in the captured PTX; for an inserted instruction, the one that takes its result
    SourcePlace source;
    std::uint32_t execution = 0;   // by that thread, from 1
    std::vector<PtxLine> context;  // the captured lines around it, itself included
    std::string edited_file;       // if the replay ran an edited copy
    PtxLine edited;                // the same instruction there; line 0 if it has none
    std::string register_name;     // empty where the result is a write, an address or a decision
    SidedValue result;
    std::vector<SidedValue> operands;
    // Whether the symptom goes away when this instruction's results are replaced with the reference's.
    std::optional<bool> confirmed;

    std::vector<std::string> notes;
    double seconds = 0;          // without compiling
    double compile_seconds = 0;  // for probes on a GPU
};

// The most steps between two finite elements; nothing for other values.
std::optional<std::uint64_t> ulps_between(const SidedValue& value);

// "offset 96 of resource 3", "pixel (12, 34), channel g, of resource 7"
std::string place_text(const Resource& resource, std::uint64_t offset);
// "(4, 1, 0)"
std::string position_text(const Dimensions& position);
// "0.5 (0x3f000000)"
std::string value_with_bits(ValueType type, std::uint64_t bits, bool is_element = false);
Json value_json(ValueType type, std::optional<std::uint64_t> bits, bool is_element = false);
Json source_json(const SourcePlace& source);

struct LaunchResult;
struct Report;

// The launch whose divergence the report shows: the first that failed, or that drifted in a chain. Null if none has
// one.
const LaunchResult* bisected_launch(const Report& report);
// Lines for the text report; empty if nothing was bisected.
std::string divergence_text(const Report& report);
// The report's "first_divergence", or null.
Json divergence_json(const Report& report);

}  // namespace d4r::compare
