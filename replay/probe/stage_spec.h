// Stages, blocks and debug slots as people ask for them, on the command line or in a stage file.
#pragma once

#include <filesystem>

#include "formats/slot_layout.h"
#include "formats/stage_dump.h"
#include "formats/words.h"
#include "ptx/instrument.h"

namespace d4r::replay::probe {

using words::lower_case;
using words::split_list;
using words::trimmed;

struct MatrixSpec {
    std::optional<MatrixForm> tile;  // if absent, that of the mma that has the registers as operands
    std::uint32_t columns = 0;       // 0: all tiles side by side
    std::optional<Fragment> native;  // the layout of what D4R_PROBE emits, if it is not the recorded kernel's
};

struct StageSpec {
    std::string name;
    std::string kernel;                  // a regular expression over the whole name; empty: every selected kernel
    std::string place;                   // for ptx::find_place
    std::vector<std::string> registers;  // "%r1", "%f1-%f8 as f32", "live", "results", "operands"; none: as suits
    std::optional<ValueType> type;
    ptx::Executions executions;
    std::optional<MatrixSpec> matrix;
};

// Both corners are included.
struct BlockRange {
    Dimensions first{0, 0, 0};
    Dimensions last{0, 0, 0};
};

struct StageSet {
    std::vector<StageSpec> stages;
    std::vector<BlockRange> blocks;  // none: as many as fit
    std::optional<SlotLayout> slots;
};

// All of these throw Error.

// "[NAME=]PLACE[:REGISTERS[:EXECUTIONS]]". `number` names a stage that has no name.
StageSpec parse_probe(std::string_view argument, std::size_t number);
// "3", "2-5", "2-", "last" or "all".
ptx::Executions parse_executions(std::string_view given);
// "all", or ranges such as "4,1" and "0-3,2,0", with spaces or semicolons between them.
std::vector<BlockRange> parse_blocks(std::string_view given);
ValueType parse_value_type(std::string_view word);
void check_stage_name(std::string_view name);

// Those within the grid, x fastest.
std::vector<Dimensions> blocks_in(std::span<const BlockRange> ranges, Dimensions grid);

}  // namespace d4r::replay::probe
