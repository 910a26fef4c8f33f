// Finds hiprtc or clang, and runs it as a program.
#include "replay/hip/compiler.h"

#include <algorithm>

#include "formats/files.h"
#include "formats/process.h"
#include "replay/nvrtc/includes.h"
#include "replay/nvrtc/nvrtc.h"

namespace d4r::replay {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

std::string environment_value(const char* name) {
    const char* value = std::getenv(name);
    return value == nullptr ? "" : value;
}

bool is_present(const fs::path& path) {
    std::error_code ignored;
    return fs::exists(path, ignored);
}

std::vector<fs::path> folders_in(const char* variable) {
    std::vector<fs::path> folders;
    const std::string list = environment_value(variable);
    for (std::size_t start = 0, end = 0; start < list.size(); start = end + 1) {
        end = std::min(list.find(':', start), list.size());
        if (end != start) {
            folders.emplace_back(list.substr(start, end - start));
        }
    }
    return folders;
}

std::vector<fs::path> rocm_roots() {
    std::vector<fs::path> roots = folders_in("ROCM_PATH");
    roots.emplace_back("/opt/rocm");
    const std::vector<fs::path> conda = folders_in("CONDA_PREFIX");
    roots.insert(roots.end(), conda.begin(), conda.end());
    roots.emplace_back("/usr");
    return roots;
}

// The first of the names that exists in the first folder that has one; else an empty path.
fs::path first_present(const std::vector<fs::path>& folders, const Words& names) {
    for (const fs::path& folder : folders) {
        for (const std::string& name : names) {
            if (is_present(folder / name)) {
                return folder / name;
            }
        }
    }
    return {};
}

// Either may be empty. Naming one in the environment rules the other out.
struct HipCompilers {
    fs::path hiprtc = environment_value("D4R_HIPRTC");
    fs::path clang = environment_value("D4R_HIP_CLANG");

    HipCompilers() {
        if (!hiprtc.empty() || !clang.empty()) {
            return;
        }
        std::vector<fs::path> libraries = folders_in("LD_LIBRARY_PATH");
        for (const fs::path& root : rocm_roots()) {
            libraries.insert(libraries.end(), {root / "lib", root / "lib64", root / "lib/x86_64-linux-gnu"});
        }
        hiprtc = first_present(libraries, {"libhiprtc.so.7", "libhiprtc.so.6", "libhiprtc.so.5"});
        clang = first_present(rocm_roots(), {"llvm/bin/clang++"});
        // A distribution's plain clang++ is often too old for today's GPUs.
        Words names;
        for (int version = 26; version >= 17; --version) {
            names.push_back(text("clang++-{}", version));
        }
        names.emplace_back("clang++");
        for (auto name = names.begin(); clang.empty() && name != names.end(); ++name) {
            clang = first_present(folders_in("PATH"), {*name});
        }
    }
};

bool has_option(const CompileRequest& request, std::string_view start) {
    return std::any_of(request.options.begin(), request.options.end(),
                       [start](const std::string& option) { return option.starts_with(start); });
}

// The request's own options come last, so that they win.
void add_common_options(Words& command, const CompileRequest& request) {
    command.insert(command.end(), {"--offload-arch=" + request.target, "-O3", "-std=c++17",
                                   "-I" + fs::absolute(request.source).parent_path().string()});
    for (const Define& define : request.defines) {
        command.push_back(text("-D{}={}", define.name, define.value));
    }
    for (const fs::path& folder : request.include_folders) {
        command.push_back("-I" + fs::absolute(folder).string());
    }
    command.insert(command.end(), request.options.begin(), request.options.end());
}

ProcessResult run_hiprtc(const fs::path& library, const CompileRequest& request, const fs::path& output) {
    // hiprtc has HIP's declarations built in, and some releases have no files by the names that sources include.
    const fs::path stand_ins = output.parent_path() / "include";
    fs::create_directories(stand_ins / "hip");
    for (const char* name : {"hip/hip_runtime.h", "hip/hip_fp16.h"}) {
        write_file(stand_ins / name, {});
    }
    Words command{support_folder() / "hip/d4r-hiprtc", library, request.source, output, "-I" + stand_ins.string()};
    add_common_options(command, request);
    return run_process(command);
}

bool hiprtc_knows(const fs::path& library, const std::string& target, const fs::path& folder) {
    write_file(folder / "probe.hip", bytes_of("extern \"C\" __global__ void probe() {}\n"));
    return run_hiprtc(library, {.source = folder / "probe.hip", .target = target}, folder / "probe").status == 0;
}

fs::path find_device_libraries() {
    std::vector<fs::path> folders = folders_in("HIP_DEVICE_LIB_PATH");
    for (const fs::path& root : rocm_roots()) {
        folders.insert(folders.end(), {root / "amdgcn/bitcode", root / "lib/amdgcn/bitcode"});
    }
    for (int version = 26; version >= 17; --version) {
        folders.emplace_back(text("/usr/lib/llvm-{0}/lib/clang/{0}/amdgcn/bitcode", version));
    }
    folders.emplace_back("/usr/lib/x86_64-linux-gnu/amdgcn/bitcode");
    return first_present(folders, {"ocml.bc"}).parent_path();
}

// The libraries are the same for all targets but for one file that holds the target's number, and they only ask
// whether that reaches a generation that they know. So for a newer target, their newest one's file serves.
fs::path extend_device_libraries(const fs::path& libraries, const std::string& wanted_file, const fs::path& folder) {
    fs::create_directories(folder);
    fs::path newest;
    for (const fs::directory_entry& entry : fs::directory_iterator(libraries)) {
        const std::string name = entry.path().filename();
        fs::create_symlink(fs::absolute(entry.path()), folder / name);
        if (name.starts_with("oclc_isa_version_") && name.size() == wanted_file.size() && name < wanted_file) {
            newest = std::max(newest, entry.path().filename());
        }
    }
    if (!newest.empty()) {
        fs::create_symlink(newest, folder / wanted_file);
    }
    return folder;
}

ProcessResult run_clang(const fs::path& clang, const CompileRequest& request, const fs::path& output) {
    Words command{clang, "-x", "hip", "--cuda-device-only", "--no-gpu-bundle-output", "-o", output};
    std::string remark;
    const fs::path version_header = first_present(rocm_roots(), {"include/hip/hip_version.h"});
    fs::path libraries = find_device_libraries();
    if (has_option(request, "-nogpulib") || has_option(request, "--rocm")) {
        // The request has made its own choice.
    } else if (version_header.empty() || libraries.empty()) {
        command.insert(command.end(), {"-nogpuinc", "-nogpulib"});
        remark =
            "only clang's built-in functions can be used, since HIP's headers or device libraries were not found; "
            "install ROCm, or libamdhip64-dev and rocm-device-libs\n";
    } else {
        const std::string processor = request.target.substr(0, request.target.find(':'));
        if (const std::string file = text("oclc_isa_version_{}.bc", processor.substr(3));
            !is_present(libraries / file)) {
            remark = text(
                "the device libraries in {} are older than {}; build the kernels that you ship with a ROCm "
                "that knows it\n",
                libraries.string(), processor);
            libraries = extend_device_libraries(libraries, file, output.parent_path() / "bitcode");
        }
        command.push_back("--rocm-path=" + version_header.parent_path().parent_path().parent_path().string());
        command.push_back("--rocm-device-lib-path=" + libraries.string());
    }
    add_common_options(command, request);
    command.push_back(fs::absolute(request.source));
    ProcessResult result = run_process(command);
    result.errors += remark;
    return result;
}

CompiledKernel compile_for_nvidia(CompileRequest request) {
    request.include_folders.push_back(support_folder() / "hip/nvidia_headers");
    request.defines.push_back({"__HIP_PLATFORM_NVIDIA__", "1"});
    // One manifest serves both platforms: clang's options are translated where NVRTC has their like, and dropped where
    // they only tune AMD's code.
    Words options;
    for (auto option = request.options.begin(); option != request.options.end(); ++option) {
        if (option->starts_with("-ffp-contract=")) {
            options.emplace_back(*option == "-ffp-contract=off" ? "--fmad=false" : "--fmad=true");
        } else if (*option == "-ffast-math") {
            options.emplace_back("--use_fast_math");
        } else if (*option == "-fgpu-flush-denormals-to-zero") {
            options.emplace_back("--ftz=true");
        } else if (*option == "-mllvm" && option + 1 != request.options.end()) {
            ++option;
        } else if (!option->starts_with("-O") && !option->starts_with("-m") && !option->starts_with("-W")) {
            options.push_back(*option);
        }
    }
    request.options = options;
    return compile_cuda(request);
}

std::string file_identity(const fs::path& path) {
    std::error_code ignored;
    return text("{} {} {};", fs::weakly_canonical(path, ignored).string(), fs::file_size(path, ignored),
                fs::last_write_time(path, ignored).time_since_epoch().count());
}

}  // namespace

CompiledKernel compile_hip(const CompileRequest& request) {
    if (request.target.starts_with("sm_")) {
        return compile_for_nvidia(request);
    }
    if (!request.target.starts_with("gfx") || request.target.find('/') != std::string::npos) {
        fail("{} cannot be compiled for \"{}\"; name a target such as gfx1101", request.source.string(),
             request.target);
    }
    read_file(request.source);  // for its message
    const HipCompilers compilers;
    const ScratchFolder folder;
    const fs::path output = folder.path() / "kernel.hsaco";
    std::optional<ProcessResult> result;
    std::string reason = "neither hiprtc nor clang was found";
    // hiprtc cannot leave HIP's declarations out, and they clash with those of a source that brings its own.
    if (!compilers.hiprtc.empty() && !has_option(request, "-nogpuinc")) {
        result = run_hiprtc(compilers.hiprtc, request, output);
        if (result->status != 0 && !hiprtc_knows(compilers.hiprtc, request.target, folder.path())) {
            reason = text("{} cannot compile for {} ({}), and there is no clang to use instead",
                          compilers.hiprtc.string(), request.target,
                          result->status > 128 ? "it crashed" : result->errors.substr(0, result->errors.find('\n')));
            result.reset();
        }
    }
    if (!result && !compilers.clang.empty()) {
        result = run_clang(compilers.clang, request, output);
    }
    if (!result) {
        fail(
            "{} needs a HIP compiler: {}; install ROCm, or clang-19 and lld-19, or name one in D4R_HIPRTC or "
            "D4R_HIP_CLANG, or compile the file to .hsaco elsewhere",
            request.source.string(), reason);
    }
    result->errors.erase(result->errors.find_last_not_of(std::string_view("\n \0", 3)) + 1);
    if (result->status != 0) {
        fail("{} does not compile for {}: {}", request.source.string(), request.target,
             result->errors.empty() ? text("the compiler ended with status {}", result->status) : result->errors);
    }
    return {read_file(output), included_files(request), result->errors};
}

std::string hip_compiler_identity(const std::string& target) {
    if (target.starts_with("sm_")) {
        return "HIP through " + cuda_compiler_identity();
    }
    const HipCompilers compilers;
    std::string identity;
    for (const fs::path& path : {compilers.hiprtc, compilers.clang, find_device_libraries() / "ocml.bc",
                                 first_present(rocm_roots(), {"include/hip/hip_version.h"})}) {
        identity += file_identity(path);
    }
    return identity;
}

}  // namespace d4r::replay
