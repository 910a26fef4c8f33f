// What the process that runs the kernels tells the one that keeps the report.
#pragma once

#include "compare/report.h"
#include "replay/backend.h"

namespace d4r::replay {

struct Message {
    enum class Kind { ready, unavailable, restart_wanted, kernel_started, kernel_ended, result, last_result };

    Kind kind = Kind::ready;
    Capabilities capabilities;     // ready
    std::string reason;            // unavailable, restart_wanted
    compare::LaunchResult result;  // result; last_result, after which the process is of no more use
};

Bytes encode_message(const Message& message);
Message decode_message(ByteView bytes);

}  // namespace d4r::replay
