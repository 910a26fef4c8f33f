// A program that does not link libcuda. It finds the driver at run time, in the way that its arguments say:
//
//   loader dlsym LIBRARY            every function through dlsym
//   loader proc LIBRARY VERSION     as the CUDA runtime does: cuGetProcAddress, resolved through itself before cuInit
//   loader others                   only look-ups that have nothing to do with the driver
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <functional>

#include "tests/capture/programs/program.h"

extern "C" void* next_puts_of_library();

namespace program {
namespace {

using Finder = std::function<void*(const char* plain_name, const char* symbol)>;

void require(bool holds, const char* claim) {
    check(holds ? CUDA_SUCCESS : CUDA_ERROR_UNKNOWN, claim);
}

template <typename... Arguments>
void call(const Finder& find, const char* plain_name, const char* symbol, Arguments... arguments) {
    auto* function = reinterpret_cast<CUresult (*)(Arguments...)>(find(plain_name, symbol));
    require(function != nullptr, plain_name);
    check(function(arguments...), plain_name);
}

void launch_twice(const Finder& find, int version) {
    CUcontext context = nullptr;
    CUmodule module = nullptr;
    CUfunction kernel = nullptr;
    CUdeviceptr address = 0;
    std::vector<std::uint32_t> values = words(3);
    const std::string ptx = read_text("kernels.ptx");
    void* const null = nullptr;
    call(find, "cuInit", "cuInit", 0U);
    // One name, three signatures. A wrong variant would take the flags for a pointer.
    const unsigned flags = CU_CTX_SCHED_YIELD;
    if (version >= 12050) {
        call(find, "cuCtxCreate", "", &context, null, flags, 0);
    } else if (version >= 11040) {
        call(find, "cuCtxCreate", "", &context, null, 0, flags, 0);
    } else {
        call(find, "cuCtxCreate", "cuCtxCreate_v2", &context, flags, 0);
    }
    call(find, "cuModuleLoadData", "cuModuleLoadData", &module, ptx.c_str());
    call(find, "cuModuleGetFunction", "cuModuleGetFunction", &kernel, module, "advance");
    call(find, "cuMemAlloc", "cuMemAlloc_v2", &address, buffer_bytes);
    call(find, "cuMemcpyHtoD", "cuMemcpyHtoD_v2", address, values.data(), buffer_bytes);
    void* pointer = &address;
    for (int round = 0; round < 2; ++round) {
        call(find, "cuLaunchKernel", "cuLaunchKernel", kernel, 1U, 1U, 1U, word_count, 1U, 1U, 0U, null, &pointer,
             null);
    }
    call(find, "cuMemcpyDtoH", "cuMemcpyDtoH_v2", values.data(), address, buffer_bytes);
    print_digest(values.data(), buffer_bytes);
}

void through_dlsym(void* library) {
    launch_twice([library](const char* /*plain_name*/, const char* symbol) { return dlsym(library, symbol); }, 0);
    // Programs choose their code paths by which symbols exist.
    const bool has_queries = dlsym(library, "cuFuncGetParamInfo") != nullptr;
    std::printf("parameter queries: %d, error: %d\n", has_queries, dlerror() != nullptr);
}

void through_proc_address(void* library, int version) {
    using First = CUresult(const char*, void**, int, cuuint64_t);
    using Second = CUresult(const char*, void**, int, cuuint64_t, int*);
    void* resolver = nullptr;
    CHECK(reinterpret_cast<First*>(dlsym(library, "cuGetProcAddress"))("cuGetProcAddress", &resolver, version, 0));
    launch_twice(
        [&](const char* plain_name, const char* /*symbol*/) {
            void* function = nullptr;
            const cuuint64_t flags = CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
            if (version < 12000) {
                CHECK(reinterpret_cast<First*>(resolver)(plain_name, &function, version, flags));
                return function;
            }
            int status = -1;
            CHECK(reinterpret_cast<Second*>(resolver)(plain_name, &function, version, flags, &status));
            require(status == 0, "the fifth argument arrives");
            return function;
        },
        version);
}

const char* library_of(void* address) {
    Dl_info origin{};
    return address != nullptr && dladdr(address, &origin) != 0 ? origin.dli_fname : "nothing";
}

void other_lookups() {
    void* resolver = dlopen("libresolv.so.2", RTLD_NOW);
    for (void* scope : {RTLD_DEFAULT, RTLD_NEXT, resolver}) {
        for (const char* symbol : {"puts", "ns_get16", "ZSTD_compress", "cuserid", "cuNoSuchThing", "curl_easy_init"}) {
            void* const address = dlsym(scope, symbol);
            std::printf("%s: %s, error: %d\n", symbol, library_of(address), dlerror() != nullptr);
        }
    }
    std::printf("cuInit in libresolv: %s\n", library_of(dlsym(resolver, "cuInit")));
    std::printf("after the library's own puts: %s\n", library_of(next_puts_of_library()));
}

}  // namespace
}  // namespace program

int main(int argument_count, char** arguments) {
    if (argument_count < 3) {
        program::other_lookups();
        return 0;
    }
    void* library = dlopen(arguments[2], RTLD_NOW | RTLD_LOCAL);
    program::require(library != nullptr, "dlopen");
    if (std::string_view(arguments[1]) == "second") {
        program::through_dlsym(library);
        program::require(dlsym(dlopen(arguments[3], RTLD_NOW | RTLD_LOCAL), "cuLaunchKernel") != nullptr,
                         "a second driver");
    } else if (argument_count == 3) {
        program::through_dlsym(library);
    } else {
        program::through_proc_address(library, std::atoi(arguments[3]));
    }
    return 0;
}
