// The programs that the Vulkan capture benchmark measures. Each prints its figures on standard output.
#pragma once

#include <string>

#include "examples/kernels/arguments.h"

namespace d4r::benchmarks {

// Plays the example's Vulkan mode, without reading frames back, and exits. Prints the seconds from the first frame
// until a capture has finished its archive. With a folder, it is the baseline, and dumps its resources there.
[[noreturn]] void play_vulkan_frames(example::Size input, unsigned frames, const std::string& dump_folder);

// Under d4r-capture: plays on one device that has the layer and one that has not, in turns. Prints the median seconds
// of a frame, and of the host's work for it, without and then with the layer.
void time_waiting_layer(example::Size input, unsigned frames);

}  // namespace d4r::benchmarks
