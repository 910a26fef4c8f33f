// The bottleneck of the large configuration: four layers in one straight run of code, as long as a stage of DLSS.
#include "examples/kernels/swin.cuh"

using namespace example;

extern "C" __global__ void large_bottleneck(SwinArguments arguments) {
    swin_stage<LargeBottleneck>(arguments);
}
