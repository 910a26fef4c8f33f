// Finds the cache by the XDG convention.
#include "commands/cache_folder.h"

#include <cstdlib>

namespace d4r {

std::filesystem::path cache_folder() {
    if (const char* own = std::getenv("D4R_CACHE")) {
        return own;
    }
    for (const auto& [variable, rest] : {std::pair("XDG_CACHE_HOME", "d4r"), std::pair("HOME", ".cache/d4r")}) {
        if (const char* folder = std::getenv(variable); folder != nullptr && *folder != '\0') {
            return std::filesystem::path(folder) / rest;
        }
    }
    return {};
}

}  // namespace d4r
