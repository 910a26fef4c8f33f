// A program that links libcuda and then ends, forks or calls it at an awkward moment, as its argument says.
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "formats/driver/cuda_api.h"

namespace {

constexpr const char* endless_ptx = R"(
.version 7.8
.target sm_80
.address_size 64
.visible .entry spin(.param .u64 counter)
{
    .reg .b64 %counter;
    ld.param.u64 %counter, [counter];
again:
    red.global.add.u32 [%counter], 1;
    bra again;
}
)";

void check(CUresult result) {
    if (result != CUDA_SUCCESS) {
        std::printf("failed with %d\n", result);
        std::exit(1);
    }
}

// Leaves one stream in an endless kernel and another in a wait that nothing releases.
void keep_streams_busy() {
    void* memory = nullptr;
    check(cuMemAllocHost_v2(&memory, 8));
    CUmodule module = nullptr;
    CUfunction spin = nullptr;
    check(cuModuleLoadData(&module, endless_ptx));
    check(cuModuleGetFunction(&spin, module, "spin"));
    std::array<CUstream, 2> streams{};
    for (CUstream& stream : streams) {
        check(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    }
    void* arguments[] = {&memory};
    check(cuLaunchKernel(spin, 8, 1, 1, 32, 1, 1, 0, streams[0], arguments, nullptr));
    check(cuStreamWaitValue32_v2(streams[1], reinterpret_cast<CUdeviceptr>(memory) + 4, 1, CU_STREAM_WAIT_VALUE_EQ));
    while (__atomic_load_n(static_cast<unsigned*>(memory), __ATOMIC_RELAXED) == 0) {
        usleep(100);
    }
}

void describe_device() {
    std::array<char, 100> name{};
    check(cuDeviceGetName(name.data(), name.size(), 0));
    CUdeviceptr address = 0;
    check(cuMemAlloc_v2(&address, 4));
    check(cuMemsetD32_v2(address, 42, 1));
    unsigned value = 0;
    check(cuMemcpyDtoH_v2(&value, address, sizeof value));
    std::printf("%s, %u at %#llx\n", name.data(), value, address);
}

}  // namespace

int main(int argument_count, char** arguments) {
    const std::string_view mode = argument_count > 1 ? arguments[1] : "";
    if (mode == "at-exit") {
        std::atexit(describe_device);
    }
    check(cuInit(0));
    CUcontext context = nullptr;
    check(cuCtxCreate_v2(&context, 0, 0));
    if (mode == "describe") {
        describe_device();
    } else if (mode == "exit-busy") {
        keep_streams_busy();
    } else if (mode == "fork-busy") {
        keep_streams_busy();
        if (fork() == 0) {
            std::printf("child: %d\n", cuCtxSynchronize());
            return 0;
        }
        int status = 0;
        wait(&status);
        std::printf("parent: %d, %d\n", status, cuStreamQuery(nullptr));
    } else if (mode == "unsupported") {
        CUipcMemHandle shared{};
        const void* table = nullptr;
        for (int round = 0; round < 2; ++round) {
            std::printf("%d ", cuIpcGetMemHandle(&shared, 0));
            std::printf("%d ", cuGraphicsMapResources_ptsz(0, nullptr, nullptr));
            std::printf("%d ", cuGetExportTable(&table, nullptr));
        }
    }
    return 0;
}
