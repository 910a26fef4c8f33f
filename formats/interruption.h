// Removes unfinished files and scratch folders when a signal ends the command, since no destructor runs then.
#pragma once

#include <filesystem>

namespace d4r {

// For a command's own code, never for a library in another program. Takes SIGINT, SIGTERM and SIGHUP unless they are
// ignored; they still end the process.
void clean_up_on_interruption();

// Any thread may call these. `owner` stands for one file or folder, from the first call to the second.
void remove_on_interruption(const void* owner, const std::filesystem::path& file);
void forget_on_interruption(const void* owner);

}  // namespace d4r
