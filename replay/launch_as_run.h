// A recorded launch with the block that the device ran, which may not be the one that the program named.
#pragma once

#include "formats/archive/reader.h"

namespace d4r::replay {

// NVIDIA's driver takes a block of one thread to mean the one that the kernel's .reqntid requires.
Launch launch_as_run(const ArchiveReader& archive, const LaunchEntry& entry);

}  // namespace d4r::replay
