// d4r-hiprtc LIBRARY SOURCE OUTPUT [OPTION...]: compiles one file with hiprtc, and prints its log.
//
// It is a program of its own because hiprtc crashes on a target that it does not know, and brings an LLVM that must not
// meet a Vulkan driver's.
#include <dlfcn.h>

#include <cstdio>

#include <iomanip>
#include <sstream>
#include "formats/files.h"
#include "formats/text_files.h"

namespace d4r {
namespace {

// These few functions have not changed since ROCm 3, so no header is needed. They return 0 for success.
template <typename... Arguments>
int call(void* library, const char* name, Arguments... arguments) {
    void* function = dlsym(library, name);
    if (function == nullptr) {
        fail("the hiprtc library has no {}", name);
    }
    return reinterpret_cast<int (*)(Arguments...)>(function)(arguments...);
}

std::string fetch(void* library, void* program, const char* size_function, const char* function) {
    std::size_t size = 0;
    if (call(library, size_function, program, &size) != 0) {
        fail("{} failed", size_function);
    }
    std::string contents(size, '\0');
    if (size != 0 && call(library, function, program, contents.data()) != 0) {
        fail("{} failed", function);
    }
    return contents;
}

int compile(std::span<char*> arguments) {
    if (arguments.size() < 4) {
        fail("usage: d4r-hiprtc LIBRARY SOURCE OUTPUT [OPTION...]");
    }
    void* library = dlopen(arguments[1], RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr) {
        fail("{}", dlerror());
    }
    // The line directive makes messages name the user's file, and not hiprtc's copy of it.
    std::ostringstream directive;
    directive << "#line 1 " << std::quoted(arguments[2]) << '\n';
    const std::string source = directive.str() + read_text_file(arguments[2]);
    const std::span<char*> options = arguments.subspan(4);
    void* program = nullptr;
    if (call(library, "hiprtcCreateProgram", &program, source.c_str(), "kernel.hip", 0, nullptr, nullptr) != 0) {
        fail("hiprtcCreateProgram failed");
    }
    const int result = call(library, "hiprtcCompileProgram", program, static_cast<int>(options.size()), options.data());
    std::fputs(fetch(library, program, "hiprtcGetProgramLogSize", "hiprtcGetProgramLog").c_str(), stderr);
    if (result != 0) {
        return 1;
    }
    write_file(arguments[3], bytes_of(fetch(library, program, "hiprtcGetCodeSize", "hiprtcGetCode")));
    return 0;
}

}  // namespace
}  // namespace d4r

int main(int count, char** arguments) {
    try {
        return d4r::compile({arguments, static_cast<std::size_t>(count)});
    } catch (const std::exception& error) {
        std::fprintf(stderr, "%s\n", error.what());
        return 2;
    }
}
