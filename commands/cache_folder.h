// Where the commands keep compiled kernels.
#pragma once

#include <filesystem>

namespace d4r {

// $D4R_CACHE, else d4r under $XDG_CACHE_HOME or ~/.cache. Empty, for no cache, if D4R_CACHE is or there is no home.
std::filesystem::path cache_folder();

}  // namespace d4r
