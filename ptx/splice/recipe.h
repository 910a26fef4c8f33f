// What a splice is to do, as plain data. docs/splice.md describes the file that it is read from.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "formats/slot_layout.h"

namespace d4r::ptx::splice {

struct Bounds {
    std::uint64_t least = 0;
    std::uint64_t most = UINT64_MAX;
};

// How many of something a kernel must have for the recipe to fit it.
struct Expectation {
    std::string what;  // a kind of instruction as places name it, or one of the words that the step offers
    Bounds count;
};

enum class ResultRoute { value, shared, none };

// Replaces code by a call.
struct CutStep {
    enum class Extent { tail, range, body };

    Extent extent = Extent::range;
    std::string where;  // a tail's place, or the range
    ResultRoute results = ResultRoute::value;
    std::uint32_t threads = 0;      // in a block, for results in shared memory; 0: as the kernel declares
    bool is_block_barrier = false;  // whether a thread's results may be written by another warp
};

// Replaces each instruction of a kind.
struct RewriteStep {
    enum class Kind { surface_stores, fp8_conversions, rounding };

    Kind kind = Kind::surface_stores;
    std::string only;  // if not empty: a kind of instruction, such as "sust.p"
};

// Stores registers where d4r's debug builds do.
struct DumpStep {
    std::string where;
    std::vector<std::string> registers;  // for RegisterFinder; none: as suits the place
    SlotLayout slots;
};

struct Step {
    std::string name;  // for messages: "steps[2]"
    std::variant<CutStep, RewriteStep, DumpStep> action;
    std::string callee;  // may hold {kernel} and {form}
    std::vector<Expectation> expectations;
};

struct LinkedCode {
    std::string name;  // for messages
    std::string ptx;
};

struct Recipe {
    std::vector<Expectation> expectations;
    std::vector<Step> steps;
    std::vector<LinkedCode> linked;
    bool keeps_originals = false;  // a callee that nothing defines is made of the code that it replaces, not .extern
    bool keeps_fusions = true;     // the multiply-adds that ptxas fuses in the whole kernel are written out
};

}  // namespace d4r::ptx::splice
