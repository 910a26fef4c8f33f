// The fields by which a launch's probe report travels in a message.
#pragma once

#include "compare/stage_difference.h"
#include "formats/archive/fields.h"

namespace d4r::archive {

template <typename Io>
void describe(Io& io, Described<Io, StageDump> dump) {
    if constexpr (std::is_same_v<Io, FieldWriter>) {
        io(1, encode_stage_dump(dump));
    } else {
        Bytes encoded;
        io(1, encoded);
        dump = decode_stage_dump(encoded);
    }
}

template <typename Io>
void describe(Io& io, Described<Io, compare::StageMismatch> mismatch) {
    io(1, mismatch.block.x);
    io(2, mismatch.block.y);
    io(3, mismatch.block.z);
    io(4, mismatch.execution);
    io(5, mismatch.step);
    io(6, mismatch.thread);
    io(7, mismatch.register_name);
    io(8, mismatch.part);
    io(9, mismatch.type);
    io(10, mismatch.row);
    io(11, mismatch.column);
    io(12, mismatch.expected);
    io(13, mismatch.actual);
    io(14, mismatch.ulps);
}

template <typename Io>
void describe(Io& io, Described<Io, compare::StageOutcome> stage) {
    io(1, stage.name);
    io(2, stage.place);
    io(3, stage.line);
    io(4, stage.verdict);
    io(5, stage.blocks);
    io(6, stage.values);
    io(7, stage.differing_values);
    io(8, stage.differing_blocks);
    io(9, stage.largest_ulps);
    io(10, stage.mismatches);
    io(11, stage.misplaced);
    io(12, stage.preview);
    io(13, stage.expected_sample);
    io(14, stage.actual_sample);
}

template <typename Io>
void describe(Io& io, Described<Io, compare::ProbeReport> report) {
    io(1, report.reference);
    io(2, report.replay);
    io(3, report.stages);
    io(4, report.notes);
    io(5, report.changed_result);
    io(6, report.fails);
    io(7, report.error);
}

}  // namespace d4r::archive
