// How two dumps of one stage differ, and what a launch's probes found.
#pragma once

#include "formats/output/json.h"
#include "formats/stage_dump.h"

namespace d4r::compare {

// One element that differs, or that only one side has.
struct StageMismatch {
    Dimensions block;
    std::uint32_t execution = 1;
    std::uint32_t step = 0;
    std::uint32_t thread = 0;  // of the reference; its lane is thread % 32
    std::string register_name;
    std::uint32_t part = 0;  // within a packed register
    ValueType type = ValueType::b32;
    std::optional<std::uint32_t> row;  // both where the stage is a matrix
    std::optional<std::uint32_t> column;
    std::optional<std::uint64_t> expected;  // the element's bits; absent where that side did not come to the stage
    std::optional<std::uint64_t> actual;
    std::optional<std::uint64_t> ulps;  // between two finite numbers
};

enum class StageVerdict {
    dumped,  // there is nothing to compare it with
    identical,
    different,
    not_emitted,  // the other side has no such stage
    not_reached,  // by any chosen thread of either side
};

std::string_view name_of(StageVerdict verdict);

struct StageOutcome {
    std::string name;
    std::string place;
    std::uint32_t line = 0;
    StageVerdict verdict = StageVerdict::dumped;
    std::uint64_t blocks = 0;
    std::uint64_t values = 0;  // elements, so a packed register counts several times
    std::uint64_t differing_values = 0;
    std::uint64_t differing_blocks = 0;
    std::uint64_t largest_ulps = 0;
    std::vector<StageMismatch> mismatches;  // the first few, in the order of their steps, blocks and threads
    std::string misplaced;                  // "the matrix is transposed": how the right values came to the wrong places
    std::vector<std::string> preview;       // for a stage that is only dumped: its first few values, as lines
    // Both sides of the first mismatch, each cut down to that one sample or none.
    std::optional<StageDump> expected_sample;
    std::optional<StageDump> actual_sample;
};

// In ulps, between two elements. Nothing for plain bits, a NaN or an infinity.
std::optional<std::uint64_t> steps_between(const ValueLayout& layout, std::uint64_t left, std::uint64_t right);

// `actual` may have another lane layout if both are matrices; else both have the same registers.
StageOutcome compare_stage(const StageDump& expected, const StageDump& actual);
StageOutcome describe_stage(const StageDump& dump);

struct ProbeReport {
    std::string reference;  // as StageDump::source; empty if the stages are only dumped
    std::string replay;
    std::vector<StageOutcome> stages;  // in the order in which the kernel first reaches them
    std::vector<std::string> notes;
    bool changed_result = false;  // a probed run's outputs were not those of the unprobed run
    bool fails = false;           // the launch is wrong for what is here, whatever its outputs are
    std::string error;            // why the stages that were asked for could not be dumped

    // The stage that differs earliest in execution, which in a loop need not be the first that differs.
    const StageOutcome* first_different() const;
};

// "block (4, 1, 0), thread 101 (warp 3, lane 5), %f212: expected 0.5 (0x3800), got 0.5005 (0x3801), 1 ulp"
std::string mismatch_text(const StageMismatch& mismatch);
// A printable line each, not indented.
std::vector<std::string> probe_lines(const ProbeReport& report);
// The "probes" of a launch in the JSON report.
Json probe_json(const ProbeReport& report);

}  // namespace d4r::compare
