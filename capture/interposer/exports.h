// The driver symbols that the interposer exports, and where each one leads.
#pragma once

#include "formats/driver/entry_points.h"

namespace d4r::capture {

// The interposer's own exported function.
void* exported_address(EntryPoint entry_point);

}  // namespace d4r::capture
