// The fields in which the outcome of --bisect travels from the process that ran the kernels.
#pragma once

#include "compare/first_divergence.h"
#include "formats/archive/fields.h"

namespace d4r::archive {

template <typename Io>
void describe(Io& io, Described<Io, compare::PtxLine> line) {
    io(1, line.line);
    io(2, line.text);
}

template <typename Io>
void describe(Io& io, Described<Io, compare::SidedValue> value) {
    io(1, value.name);
    io(2, value.type);
    io(3, value.expected);
    io(4, value.actual);
    io(5, value.is_element);
}

template <typename Io>
void describe(Io& io, Described<Io, compare::FirstDivergence> found) {
    io(1, found.depth);
    io(2, found.expected_from);
    io(3, found.actual_from);
    io(4, found.symptom);
    io(5, found.block.x);
    io(6, found.block.y);
    io(7, found.block.z);
    io(8, found.thread.x);
    io(9, found.thread.y);
    io(10, found.thread.z);
    io(11, found.thread_number);
    io(12, found.stage);
    io(13, found.cause);
    io(14, found.function);
    io(15, found.instruction);
    io(16, found.source.file);
    io(17, found.source.line);
    io(18, found.source.column);
    io(19, found.execution);
    io(20, found.context);
    io(21, found.edited_file);
    io(22, found.edited);
    io(23, found.register_name);
    io(24, found.result);
    io(25, found.operands);
    io(26, found.confirmed);
    io(27, found.notes);
    io(28, found.seconds);
    io(29, found.compile_seconds);
}

}  // namespace d4r::archive
