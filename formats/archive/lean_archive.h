// What every command needs to know of lean archives, short of regenerating them.
#pragma once

#include "formats/archive/reader.h"

namespace d4r {

// Reads a launch or two, since a capture is lean from its start.
bool is_lean(const ArchiveReader& archive);

// Marks a launch whose states could not be regenerated. Unlike other flaws, no option lets it pass.
Flaw regeneration_flaw(std::string_view reason);
bool is_regeneration_flaw(const Flaw& flaw);

}  // namespace d4r
