// A scratch file that goes with its descriptor, even if the process is killed.
#pragma once

#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include <fcntl.h>

namespace d4r {

// Open for reading and writing. Gives -1 and sets errno if the folder takes no file.
inline int open_nameless_file(const std::filesystem::path& folder) {
    std::string name = folder / ".d4r-XXXXXX";
    const int descriptor = mkostemp(name.data(), O_CLOEXEC);
    if (descriptor >= 0) {
        unlink(name.c_str());
    }
    return descriptor;
}

}  // namespace d4r
