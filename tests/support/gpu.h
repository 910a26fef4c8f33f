// Tells whether this machine can run the tests that need an NVIDIA GPU.
#pragma once

namespace d4r::test {

// Does not initialise the driver in this process, whose forked children could not use it then.
bool has_nvidia_gpu();

}  // namespace d4r::test
