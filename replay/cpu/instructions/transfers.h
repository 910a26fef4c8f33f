// The handlers that move 1 to 16 bytes a lane between memory and rows.
#pragma once

#include "replay/cpu/operation.h"

namespace d4r::cpu {

// The side data is an Access. A load's outputs are one row for every four bytes, with zeros above a narrow value, and
// its input is the base. A store's inputs are the base and then the rows.
Handler load_handler(unsigned size);
Handler store_handler(unsigned size);

}  // namespace d4r::cpu
