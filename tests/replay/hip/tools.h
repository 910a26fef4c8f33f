// Finding what the HIP tests need, and compiling their kernels.
#pragma once

#include <gmock/gmock.h>

#include "formats/files.h"
#include "replay/hip/compiler.h"
#include "tests/support/gpu.h"
#include "tests/support/paths.h"

namespace d4r::test {

// Each is empty where the thing is there, and else says why the test is skipped.
inline std::string missing_clang() {
    for (const char* name : {"clang++-19", "clang++-20", "clang++-21", "/opt/rocm/llvm/bin/clang++"}) {
        if (run_process({name, "--version"}).status == 0) {
            return "";
        }
    }
    return "no clang that knows gfx1201; ./run test installs one";
}

inline std::string missing_mock() {
    return std::filesystem::exists(build_path("tests/lib/hip/libamdhip64.so"))
               ? missing_clang()
               : "built without HIP's headers; ./run test installs them";
}

inline std::string missing_nvidia_platform() {
    if (!std::filesystem::exists(build_path("lib/d4r/hip/nvidia.so"))) {
        return "built without HIP's NVIDIA platform; ./run gpu-test installs what it needs";
    }
    return has_nvidia_gpu() ? "" : "no NVIDIA GPU";
}

#define D4R_SKIP_IF(missing)                                     \
    if (const std::string reason = (missing); !reason.empty()) { \
        GTEST_SKIP() << reason;                                  \
    }

inline replay::CompileRequest request_for(const std::string& file, const std::string& target) {
    return {.source = source_path("tests/replay/hip/kernels") / file, .target = target};
}

struct LayerVariant {
    std::string globals;  // "d4r_grid_x = 7, d4r_block_z = 2"
    bool has_prep = false;
    unsigned posts = 0;  // as in layer.hip
};

inline Bytes compile_layer(const LayerVariant& variant, const std::string& target) {
    replay::CompileRequest request = request_for("layer.hip", target);
    request.defines.push_back({"POSTS", std::to_string(variant.posts)});
    if (!variant.globals.empty()) {
        request.defines.push_back({"GLOBALS", variant.globals});
    }
    if (variant.has_prep) {
        request.defines.push_back({"PREP", "1"});
    }
    if (target.starts_with("gfx")) {
        request.options = {"-nogpuinc", "-nogpulib"};
    }
    return replay::compile_hip(request).image;
}

// The message of the exception that `work` throws.
template <typename Exception = Error, typename Work>
std::string message_of(const Work& work) {
    try {
        work();
    } catch (const Exception& error) {
        return error.what();
    }
    return "nothing was thrown";
}

// Sets a variable for as long as it lives.
class ScopedVariable {
public:
    ScopedVariable(const char* name, const std::string& value) : name_(name) {
        if (const char* before = std::getenv(name)) {
            before_ = before;
        }
        setenv(name, value.c_str(), 1);
    }
    ScopedVariable(const ScopedVariable&) = delete;
    ScopedVariable& operator=(const ScopedVariable&) = delete;
    ~ScopedVariable() { before_ ? setenv(name_, before_->c_str(), 1) : unsetenv(name_); }

private:
    const char* name_;
    std::optional<std::string> before_;
};

}  // namespace d4r::test
