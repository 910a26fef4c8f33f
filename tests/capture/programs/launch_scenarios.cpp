// Scenarios for the ways of loading and launching a kernel.
#include <dlfcn.h>

#include <cstdio>

#include "tests/capture/programs/scenario.h"

namespace program {
namespace {

// Five frames of "advance" and "scale", with a copy and a clear between them, after one launch to set up.
void frames() {
    start();
    CUfunction advance = load_kernel("advance");
    CUfunction scale = load_kernel("scale");
    const CUdeviceptr state = buffer(1);
    const CUdeviceptr weights = buffer(0x01010101);
    const CUdeviceptr output = buffer(0);
    launch(scale, every_word, nullptr, state, 1U, state, state);
    for (unsigned frame = 1; frame <= 5; ++frame) {
        launch(advance, every_word, nullptr, state);
        launch(scale, every_word, nullptr, output, frame, state, weights);
        CHECK(cuMemcpyDtoDAsync(state + 16, output + 32, 64, nullptr));
        CHECK(cuMemsetD16Async(output + 2, 0xBEEF, 7, nullptr));
    }
    print_buffer(state);
}

void launch_styles() {
    start();
    CUfunction scale = load_kernel("scale");
    struct {
        CUdeviceptr output = buffer(0);
        std::uint32_t bias = 7;
        std::uint32_t padding = 0;
        CUdeviceptr input = output;
        CUdeviceptr weights = buffer(3);
    } block;
    std::array<void*, 4> pointers{&block.output, &block.bias, &block.input, &block.weights};
    std::size_t size = sizeof block;
    std::array<void*, 5> extra{CU_LAUNCH_PARAM_BUFFER_POINTER, &block, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                               CU_LAUNCH_PARAM_END};

    CHECK(cuFuncSetAttribute(scale, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 60000));
    CHECK(cuLaunchKernel(scale, 2, 1, 1, 32, 1, 1, 60000, nullptr, pointers.data(), nullptr));
    CHECK(cuLaunchKernel(scale, 2, 1, 1, 32, 1, 1, 0, nullptr, nullptr, extra.data()));
    // The driver refuses this one, so it is no launch.
    std::printf("%d\n", cuLaunchKernel(scale, 1, 1, 1, 4096, 1, 1, 0, nullptr, pointers.data(), nullptr));
    CUlaunchAttribute priority{.id = CU_LAUNCH_ATTRIBUTE_PRIORITY};
    priority.value.priority = -1;
    const CUlaunchConfig config{2, 1, 1, 32, 1, 1, 0, nullptr, &priority, 1};
    CHECK(cuLaunchKernelEx(&config, scale, pointers.data(), nullptr));
    CHECK(cuLaunchCooperativeKernel(scale, 2, 1, 1, 32, 1, 1, 0, nullptr, pointers.data()));
    print_buffer(block.output);
}

void empty_extra() {
    start();
    CUdeviceptr values = buffer(1);
    void* pointer = &values;
    void* end = CU_LAUNCH_PARAM_END;
    CHECK(cuLaunchKernel(load_kernel("advance"), 1, 1, 1, word_count, 1, 1, 0, nullptr, &pointer, &end));
    print_buffer(values);
}

void advance_in(CUmodule module, CUdeviceptr values, const char* name = "advance") {
    CUfunction kernel = nullptr;
    CHECK(cuModuleGetFunction(&kernel, module, name));
    launch(kernel, every_word, nullptr, values);
}

// From a file; from memory that is overwritten after the load, with a JIT option; and from a JIT link.
void modules() {
    start();
    const CUdeviceptr values = buffer(2);
    CUmodule module = nullptr;
    CHECK(cuModuleLoad(&module, path_of("kernels.ptx").c_str()));
    advance_in(module, values);
    CHECK(cuCtxSynchronize());
    CHECK(cuModuleUnload(module));

    std::string text = read_text("kernels.ptx");
    CUjit_option option = CU_JIT_OPTIMIZATION_LEVEL;
    void* level = nullptr;
    CHECK(cuModuleLoadDataEx(&module, text.c_str(), 1, &option, &level));
    text.assign(text.size(), '?');
    advance_in(module, values);

    CUlinkState link = nullptr;
    void* image = nullptr;
    std::size_t size = 0;
    text = read_text("link_caller.ptx");
    CHECK(cuLinkCreate(0, nullptr, nullptr, &link));
    CHECK(cuLinkAddData(link, CU_JIT_INPUT_PTX, text.data(), text.size() + 1, "caller", 0, nullptr, nullptr));
    CHECK(cuLinkAddFile(link, CU_JIT_INPUT_PTX, path_of("link_callee.ptx").c_str(), 0, nullptr, nullptr));
    CHECK(cuLinkComplete(link, &image, &size));
    const std::string linked(static_cast<const char*>(image), size);
    CHECK(cuLinkDestroy(link));
    CHECK(cuModuleLoadData(&module, linked.c_str()));
    advance_in(module, values, "linked");
    print_buffer(values);
}

// These two files exist only where the build found nvcc.
void compiled_module(const char* file) {
    start();
    const CUdeviceptr values = buffer(2);
    launch(load_kernel("advance", file), every_word, nullptr, values);
    print_buffer(values);
}

#if CUDA_VERSION >= 12000
// A library's kernel as a CUkernel, as its CUfunction, and through the library's module.
void library() {
    start();
    const CUdeviceptr values = buffer(4);
    CUlibrary loaded = nullptr;
    CUkernel kernel = nullptr;
    CUfunction function = nullptr;
    CUmodule module = nullptr;
    CHECK(cuLibraryLoadData(&loaded, read_text("kernels.ptx").c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0));
    CHECK(cuLibraryGetKernel(&kernel, loaded, "advance"));
    launch(reinterpret_cast<CUfunction>(kernel), every_word, nullptr, values);
    CHECK(cuKernelGetFunction(&function, kernel));
    launch(function, every_word, nullptr, values);
    CHECK(cuLibraryGetModule(&module, loaded));
    advance_in(module, values);
    print_buffer(values);
    CHECK(cuLibraryUnload(loaded));
}
#endif

// The second launch writes through a null pointer.
void faulting() {
    start();
    CUfunction scale = load_kernel("scale");
    const CUdeviceptr values = buffer(2);
    launch(scale, every_word, nullptr, values, 1U, values, values);
    launch(scale, every_word, nullptr, CUdeviceptr{0}, 1U, values, values);
    std::printf("%d\n", cuCtxSynchronize());
}

// An entry point that launches and cannot be recorded, between two launches that can.
void unrecordable() {
    start();
    CUfunction advance = load_kernel("advance");
    const CUdeviceptr values = buffer(2);
    launch(advance, every_word, nullptr, values);
    // Deprecated, so it is looked up. The call fails, but the interposer cannot know that.
    reinterpret_cast<CUresult (*)(CUfunction)>(dlsym(RTLD_DEFAULT, "cuLaunch"))(nullptr);
    launch(advance, every_word, nullptr, values);
    print_buffer(values);
}

}  // namespace

Scenarios launch_scenarios() {
    return {
        {"frames", frames}, {"empty_extra", empty_extra}, {"launch_styles", launch_styles}, {"modules", modules},
            {"fatbin", [] { compiled_module("kernels.fatbin"); }}, {"cubin", [] { compiled_module("kernels.cubin"); }},
#if CUDA_VERSION >= 12000
            {"library", library},
#endif
            {"faulting", faulting}, {"unrecordable", unrecordable},
    };
}

}  // namespace program
