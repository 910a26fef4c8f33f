// A program that links libcuda and runs the scenario that its argument names.
#include <cstdio>

#include "tests/capture/programs/scenario.h"

namespace program {

CUcontext start() {
    CUcontext context = nullptr;
    CHECK(cuInit(0));
    CHECK(cuDevicePrimaryCtxRetain(&context, 0));
    CHECK(cuCtxSetCurrent(context));
    return context;
}

CUfunction load_kernel(const char* name, const char* file) {
    CUmodule module = nullptr;
    CUfunction kernel = nullptr;
    CHECK(cuModuleLoadData(&module, read_text(file).c_str()));
    CHECK(cuModuleGetFunction(&kernel, module, name));
    return kernel;
}

CUdeviceptr upload(const void* bytes, std::size_t size) {
    CUdeviceptr address = 0;
    CHECK(cuMemAlloc(&address, size));
    CHECK(cuMemcpyHtoD(address, bytes, size));
    CHECK(cuStreamSynchronize(nullptr));
    return address;
}

CUdeviceptr buffer(std::uint32_t seed) {
    return upload(words(seed).data(), buffer_bytes);
}

void print_buffer(CUdeviceptr address, std::size_t size) {
    std::vector<char> bytes(size);
    CHECK(cuCtxSynchronize());
    CHECK(cuMemcpyDtoH(bytes.data(), address, size));
    print_digest(bytes.data(), size);
}

}  // namespace program

int main(int argument_count, char** arguments) {
    using namespace program;
    for (const auto group : {launch_scenarios, process_scenarios, resource_scenarios, stream_scenarios}) {
        const Scenarios scenarios = group();
        if (argument_count == 2 && scenarios.contains(arguments[1])) {
            scenarios.at(arguments[1])();
            return 0;
        }
    }
    std::fprintf(stderr, "usage: %s SCENARIO\n", arguments[0]);
    return 2;
}
