// Finds the files that a source includes, for compilers that do not say which ones they read.
#pragma once

#include "replay/native.h"

namespace d4r::replay {

// The source first, then every file that it may include from its own folder or from the request's. Conditions are not
// evaluated, and a file name in a macro counts as included, so the list errs towards too many. Never throws.
std::vector<std::filesystem::path> included_files(const CompileRequest& request);

}  // namespace d4r::replay
