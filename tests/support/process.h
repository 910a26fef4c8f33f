// Runs a program as a user would, and collects what it prints.
#pragma once

#include <string>
#include <vector>

namespace d4r::test {

struct ProcessResult {
    int status = 0;  // the exit status, or 128 plus the signal
    std::string output;
    std::string errors;
};

// `environment` holds NAME=VALUE entries to add. The program is looked up on PATH unless it has a slash.
ProcessResult run_process(const std::vector<std::string>& command, const std::vector<std::string>& environment = {});

}  // namespace d4r::test
