// A byte or a pixel as --explain names it: "7:1024", "7:0x400", "7:12,34", "7:12,34,g", "7:12,34,5,a".
#pragma once

#include "formats/archive/reader.h"
#include "replay/bisect/trace.h"

namespace d4r::replay {

// Throws Error, with the forms that are allowed and what the resource has.
bisect::Location find_byte(const ArchiveReader& archive, std::string_view description);

}  // namespace d4r::replay
