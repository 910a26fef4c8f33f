// What the process that runs the kernels tells the one that keeps the report.
#pragma once

#include "compare/report.h"
#include "replay/backend.h"
#include "replay/replayed_archive.h"

namespace d4r::replay {

struct Message {
    enum class Kind {
        started,  // one back end, in the order in which they were asked for
        unavailable,
        restart_wanted,
        kernels_started,
        kernels_ended,
        chunk,
        states,      // of one step
        stage_dump,  // encoded, in `chunk`
        result,
        last_result,  // after which the process is of no more use
    };

    Kind kind = Kind::started;
    Capabilities capabilities;                   // started
    std::string reason;                          // unavailable, restart_wanted
    unsigned runs = 0;                           // kernels_started
    Bytes chunk;                                 // chunk
    std::vector<StateChange> changes;            // states
    std::vector<compare::LaunchResult> results;  // result, last_result: of one stage
    std::vector<std::string> files;              // likewise: those that the engines have read since the last
};

Bytes encode_message(const Message& message);
Message decode_message(ByteView bytes);

}  // namespace d4r::replay
