// A driver-API program that does what its arguments say: scripted_program KERNELS.ptx "add b a" "copy c 4 b 0 8" ...
//
// Its buffers hold eight words each, from 10 in a, 20 in b, 30 in c and 40 in h, which is mapped host memory.
#include <cuda.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <numeric>
#include <sstream>
#include <string>
#include <vector>

// CUDA 13 headers declare only the newest form.
extern "C" CUresult cuCtxCreate_v2(CUcontext* context, unsigned flags, CUdevice device);

namespace {

constexpr std::size_t buffer_words = 8;
constexpr std::size_t buffer_bytes = buffer_words * sizeof(std::uint32_t);

void check(CUresult result) {
    if (result != CUDA_SUCCESS) {
        std::fprintf(stderr, "the driver answered %d\n", static_cast<int>(result));
        std::exit(1);
    }
}

class Program {
public:
    explicit Program(const char* kernels) {
        CUcontext context = nullptr;
        check(cuInit(0));
        check(cuCtxCreate_v2(&context, 0, 0));
        check(cuModuleLoad(&module_, kernels));
        std::vector<std::uint32_t> words(buffer_words);
        for (const char name : {'a', 'b', 'c'}) {
            std::iota(words.begin(), words.end(), 10 * (name - 'a' + 1));
            check(cuMemAlloc(&buffers_[name], buffer_bytes));
            check(cuMemcpyHtoD(buffers_[name], words.data(), buffer_bytes));
        }
        check(cuMemHostAlloc(&host_, buffer_bytes, CU_MEMHOSTALLOC_DEVICEMAP));
        std::iota(static_cast<std::uint32_t*>(host_), static_cast<std::uint32_t*>(host_) + buffer_words, 40);
        check(cuMemHostGetDevicePointer(&buffers_['h'], host_, 0));
    }

    void perform(const std::string& line) {
        words_ = std::istringstream(line);
        const auto verb = next<std::string>();
        if (verb == "copy" || verb == "copy_alternate_words") {
            const CUdeviceptr target = next_place();
            const CUdeviceptr source = next_place();
            copy(target, source, next<std::size_t>(), verb != "copy");
        } else if (verb == "clear") {
            const CUdeviceptr target = next_place();
            check(cuMemsetD32(target, next<unsigned>(), 1));
        } else if (verb == "upload") {
            const CUdeviceptr target = next_place();
            const auto value = next<std::uint32_t>();
            check(cuMemcpyHtoD(target, &value, sizeof value));
        } else if (verb == "poke") {
            const auto offset = next<std::size_t>();
            static_cast<std::uint8_t*>(host_)[offset] = next<unsigned>();
        } else {
            launch(verb);
        }
        check(cuCtxSynchronize());
    }

private:
    template <typename Value>
    Value next() {
        Value value{};
        words_ >> value;
        return value;
    }

    CUdeviceptr next_place() {
        const CUdeviceptr buffer = buffers_.at(next<char>());
        return buffer + next<std::size_t>();
    }

    // Alternate words of the source go side by side.
    static void copy(CUdeviceptr target, CUdeviceptr source, std::size_t bytes, bool alternates) {
        CUDA_MEMCPY2D box{};
        box.srcMemoryType = box.dstMemoryType = CU_MEMORYTYPE_DEVICE;
        box.srcDevice = source;
        box.dstDevice = target;
        box.WidthInBytes = box.dstPitch = sizeof(std::uint32_t);
        box.srcPitch = 2 * box.dstPitch;
        box.Height = bytes / box.dstPitch;
        check(alternates ? cuMemcpy2DUnaligned(&box) : cuMemcpyDtoD(target, source, bytes));
    }

    void launch(const std::string& kernel) {
        CUfunction function = nullptr;
        check(cuModuleGetFunction(&function, module_, kernel.c_str()));
        void* arguments[] = {&buffers_.at(next<char>()), &buffers_.at(next<char>())};
        check(cuLaunchKernel(function, 1, 1, 1, 4, 1, 1, 0, nullptr, arguments, nullptr));
    }

    CUmodule module_ = nullptr;
    std::map<char, CUdeviceptr> buffers_;
    void* host_ = nullptr;
    std::istringstream words_;
};

}  // namespace

int main(int count, char** arguments) {
    Program program(arguments[1]);
    for (int index = 2; index < count; ++index) {
        program.perform(arguments[index]);
    }
}
