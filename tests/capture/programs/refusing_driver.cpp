// The software driver, except that it refuses the second launch of the scan kernel.
#include <dlfcn.h>

#include "capture/recorder/scan_kernel.h"
#include "formats/driver/cuda_api.h"

CUresult cuLaunchKernel(CUfunction kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream, void** parameters,
                        void** extra) {
    static unsigned scans = 0;
    if (block_x == d4r::capture::scan_threads && ++scans == 2) {
        return CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES;
    }
    // The C library's own dlsym, which a capture has not hooked.
    const auto find = reinterpret_cast<decltype(&dlsym)>(dlvsym(RTLD_DEFAULT, "dlsym", "GLIBC_2.2.5"));
    const auto launch = reinterpret_cast<decltype(&cuLaunchKernel)>(find(RTLD_NEXT, "cuLaunchKernel"));
    return launch(kernel, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream, parameters, extra);
}
