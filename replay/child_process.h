// A forked child that sends messages to its parent, and that may crash or hang without harm to it.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <optional>
#include <string>

#include "formats/bytes.h"

namespace d4r::replay {

class ChildProcess {
public:
    using Send = std::function<void(ByteView message)>;

    // The parent must have one thread. The child ends when `body` does or when the parent dies, and runs no exit
    // handlers. What it prints goes to standard error, so that a kernel's printf cannot spoil a report.
    explicit ChildProcess(const std::function<void(const Send&)>& body);
    // Kills the child.
    ~ChildProcess();
    ChildProcess(const ChildProcess&) = delete;
    ChildProcess& operator=(const ChildProcess&) = delete;

    // Whether a message, or the child's end, arrives within the limit.
    bool wait_for(std::chrono::milliseconds limit) const;
    // Nothing once the child has ended.
    std::optional<Bytes> receive() const;
    // After that: "was killed by signal 11 (Segmentation fault)".
    std::string cause_of_end();

private:
    pid_t id_ = -1;
    int pipe_ = -1;
};

// A function that replaces this process with a new run of its command, whose memory is laid out differently. It throws
// Error if it cannot. Empty once that has been done a few times.
std::function<void()> restarter(char** arguments);

}  // namespace d4r::replay
