// Finds libnvrtc and drives it. Its few functions are declared here, so that the build needs no toolkit.
#include "replay/nvrtc/nvrtc.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>

#include "formats/text_files.h"
#include "replay/nvrtc/includes.h"

namespace d4r::replay {
namespace {

// NVRTC has no standard library, and nearly every header that a host shares includes one of these.
constexpr const char* integer_header = R"(#ifndef D4R_INTEGER_TYPES
#define D4R_INTEGER_TYPES
typedef signed char int8_t; typedef short int16_t; typedef int int32_t; typedef long int64_t;
typedef unsigned char uint8_t; typedef unsigned short uint16_t; typedef unsigned uint32_t;
typedef unsigned long uint64_t; typedef long intptr_t; typedef unsigned long uintptr_t;
namespace std {
using ::int8_t; using ::int16_t; using ::int32_t; using ::int64_t; using ::intptr_t; using ::ptrdiff_t;
using ::uint8_t; using ::uint16_t; using ::uint32_t; using ::uint64_t; using ::uintptr_t; using ::size_t;
}
#endif
)";
constexpr std::array<const char*, 4> integer_header_names = {"cstdint", "stdint.h", "cstddef", "stddef.h"};

void* open_nvrtc() {
    if (const char* named = std::getenv("D4R_NVRTC"); named != nullptr && *named != 0) {
        void* library = dlopen(named, RTLD_NOW | RTLD_LOCAL);
        if (library == nullptr) {
            fail("D4R_NVRTC={} does not load: {}", named, dlerror());
        }
        return library;
    }
    std::vector<std::string> folders = {""};
    const std::array<const char*, 5> roots = {std::getenv("CUDA_HOME"), std::getenv("CUDA_PATH"),
                                              std::getenv("CONDA_PREFIX"), "/usr/local/cuda", "/opt/cuda"};
    for (const char* root : roots) {
        if (root != nullptr && *root != 0) {
            folders.push_back(text("{}/lib64/", root));
            folders.push_back(text("{}/lib/", root));
        }
    }
    for (const std::string& folder : folders) {
        for (const char* name : {"libnvrtc.so", "libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so.11.2"}) {
            if (void* library = dlopen((folder + name).c_str(), RTLD_NOW | RTLD_LOCAL)) {
                return library;
            }
        }
    }
    fail(
        "CUDA source needs NVRTC, and libnvrtc.so was not found; install the CUDA toolkit, or name the library in "
        "D4R_NVRTC, or compile the file to .ptx");
}

struct Nvrtc {
    using Program = struct OpaqueProgram*;

    template <typename Signature>
    Signature* function(const char* name) const {
        void* address = dlsym(library, name);
        if (address == nullptr) {
            fail("this NVRTC has no {}; name one of CUDA 11.2 or later in D4R_NVRTC", name);
        }
        return reinterpret_cast<Signature*>(address);
    }

    std::filesystem::path path() const {
        Dl_info found{};
        dladdr(reinterpret_cast<void*>(function<int(int*, int*)>("nvrtcVersion")), &found);
        std::error_code ignored;
        return std::filesystem::weakly_canonical(found.dli_fname, ignored);
    }

    // `what` is "PTX" or "ProgramLog".
    std::string output(Program program, const std::string& what) const {
        std::size_t size = 0;
        function<int(Program, std::size_t*)>(("nvrtcGet" + what + "Size").c_str())(program, &size);
        std::string result(size + 1, '\0');
        function<int(Program, char*)>(("nvrtcGet" + what).c_str())(program, result.data());
        result.resize(result.find('\0'));
        return result;
    }

    // PTX for an older device runs on a newer one, so a target that is too new becomes the newest that is known.
    std::string architecture(const std::string& target) const {
        const std::string suffix = target.substr(target.find('_') + 1);
        int count = 0;
        function<int(int*)>("nvrtcGetNumSupportedArchs")(&count);
        std::vector<int> known(static_cast<std::size_t>(std::max(count, 1)));
        function<int(int*)>("nvrtcGetSupportedArchs")(known.data());
        const int wanted = std::atoi(suffix.c_str());
        const auto above = std::upper_bound(known.begin(), known.end(), wanted);
        const int nearest = above == known.begin() ? known.front() : *(above - 1);
        return nearest == wanted ? suffix : std::to_string(nearest);
    }

    void* library = open_nvrtc();
};

const Nvrtc& loaded_nvrtc() {
    static const Nvrtc nvrtc;
    return nvrtc;
}

std::vector<std::string> nvrtc_options(const Nvrtc& nvrtc, const CompileRequest& request) {
    std::vector<std::string> options = request.options;
    const auto is_given = [&](std::string_view short_form, std::string_view long_form) {
        return std::any_of(request.options.begin(), request.options.end(), [&](const std::string& option) {
            return option.starts_with(short_form) || option.starts_with(long_form);
        });
    };
    if (!is_given("-arch", "--gpu-architecture")) {
        options.push_back("--gpu-architecture=compute_" + nvrtc.architecture(request.target));
    }
    if (!is_given("-std", "--std")) {
        options.emplace_back("--std=c++17");
    }
    for (const Define& define : request.defines) {
        options.push_back(text("-D{}={}", define.name, define.value));
    }
    for (const std::filesystem::path& folder : request.include_folders) {
        options.push_back("-I" + folder.string());
    }
    // The second is where pip puts the runtime's headers.
    const std::filesystem::path root = nvrtc.path().parent_path().parent_path();
    for (const char* relative : {"include", "../cuda_runtime/include", "targets/x86_64-linux/include"}) {
        std::error_code ignored;
        if (std::filesystem::exists(root / relative / "cuda_fp16.h", ignored)) {
            options.push_back("-I" + (root / relative).string());
        }
    }
    return options;
}

}  // namespace

CompiledKernel compile_cuda(const CompileRequest& request) {
    const Nvrtc& nvrtc = loaded_nvrtc();
    const std::string source = read_text_file(request.source);
    const std::vector<std::string> options = nvrtc_options(nvrtc, request);
    std::vector<const char*> option_pointers;
    option_pointers.reserve(options.size());
    for (const std::string& option : options) {
        option_pointers.push_back(option.c_str());
    }
    std::array<const char*, integer_header_names.size()> headers{};
    headers.fill(integer_header);

    using Names = const char* const*;
    const auto destroy = nvrtc.function<int(Nvrtc::Program*)>("nvrtcDestroyProgram");
    Nvrtc::Program program = nullptr;
    int status = nvrtc.function<int(Nvrtc::Program*, const char*, const char*, int, Names, Names)>(
        "nvrtcCreateProgram")(&program, source.c_str(), request.source.c_str(), static_cast<int>(headers.size()),
                              headers.data(), integer_header_names.data());
    const std::unique_ptr<Nvrtc::Program, int (*)(Nvrtc::Program*)> owner(&program, destroy);
    std::string log;
    if (status == 0) {
        status = nvrtc.function<int(Nvrtc::Program, int, Names)>("nvrtcCompileProgram")(
            program, static_cast<int>(option_pointers.size()), option_pointers.data());
        log = nvrtc.output(program, "ProgramLog");
        log.erase(log.find_last_not_of("\n ") + 1);
    }
    if (status != 0) {
        fail("{} does not compile: {}", request.source.string(),
             log.empty() ? nvrtc.function<const char*(int)>("nvrtcGetErrorString")(status) : log);
    }
    return {copy_of(bytes_of(nvrtc.output(program, "PTX"))), included_files(request), log};
}

std::string cuda_compiler_identity() {
    int major = 0;
    int minor = 0;
    loaded_nvrtc().function<int(int*, int*)>("nvrtcVersion")(&major, &minor);
    return text("NVRTC {}.{} ({})", major, minor, loaded_nvrtc().path().string());
}

}  // namespace d4r::replay
