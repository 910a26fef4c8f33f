// Running another program, and a folder for the files that it takes and makes.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace d4r {

struct ProcessResult {
    int status = 0;  // the exit status, or 128 plus the signal
    std::string output;
    std::string errors;
};

// `environment` holds NAME=VALUE entries to add. The program is looked up on PATH unless it has a slash; one that does
// not start gives status 126 or 127, as in a shell.
ProcessResult run_process(const std::vector<std::string>& command, const std::vector<std::string>& environment = {});

// An empty folder that is removed with this object, or when a signal ends the command.
class ScratchFolder {
public:
    ScratchFolder();
    ~ScratchFolder();
    ScratchFolder(const ScratchFolder&) = delete;
    ScratchFolder& operator=(const ScratchFolder&) = delete;

    const std::filesystem::path& path() const { return path_; }
    std::string operator/(const std::string& name) const { return path_ / name; }

private:
    std::filesystem::path path_;
};

}  // namespace d4r
