// Compiled native kernels: AMD code objects, their offload bundles, and SPIR-V.
#include "formats/module/code_object.h"

#include <zstd.h>

#include "formats/files.h"
#include "formats/process.h"
#include "replay/backend.h"
#include "replay/vulkan/shader.h"
#include "tests/fuzz/mutation.h"
#include "tests/fuzz/seeds.h"
#include "tests/support/paths.h"

namespace d4r::fuzz {
namespace {

template <typename Number>
std::string little_endian(Number number) {
    return std::string(reinterpret_cast<const char*>(&number), sizeof number);
}

std::string bundle_of(const std::string& object) {
    const std::string id = "hipv4-amdgcn-amd-amdhsa--gfx1101:xnack-";
    std::string bundle = "__CLANG_OFFLOAD_BUNDLE__";
    for (const std::uint64_t number : {std::size_t{1}, 56 + id.size(), object.size(), id.size()}) {
        bundle += little_endian(number);
    }
    return bundle + id + object;
}

std::string compressed_bundle_of(std::string_view bundle) {
    std::string frame(ZSTD_compressBound(bundle.size()), '\0');
    frame.resize(ZSTD_compress(frame.data(), frame.size(), bundle.data(), bundle.size(), 1));
    return "CCOB" + little_endian<std::uint16_t>(1) + little_endian<std::uint16_t>(1) +
           little_endian<std::uint32_t>(bundle.size()) + std::string(8, '\0') + frame;
}

void run_code_object(std::string_view input) {
    if (replay::vulkan::SpirvModule::is_spirv(bytes_of(input))) {
        // Not validated: a module with a newer extension than SPIRV-Tools knows gets this far as it is.
        const replay::vulkan::SpirvModule module(bytes_of(input));
        describe_shader(module, "main", {});
        return;
    }
    const std::string image = input.ends_with('z') ? compressed_bundle_of(input) : std::string(input);
    is_amd_code(bytes_of(image));
    attempt([&] { unbundle(bytes_of(image), "gfx1201"); });
    const CodeObject object = read_code_object(unbundle(bytes_of(image)));
    for (const AmdKernel& kernel : object.kernels) {
        waves_per_simd(kernel, object.target, kernel.largest_workgroup, kernel.scratch_bytes);
    }
}

// Nothing, and a message, if the compiler is missing.
void add_compiled(Inputs& seeds, std::vector<std::string> command) {
    const std::string output = fresh_folder() / "compiled";
    command.insert(command.end(), {"-o", output});
    if (const ProcessResult result = run_process(command); result.status == 0) {
        seeds.push_back(contents_of(output));
    } else {
        std::fprintf(stderr, "d4r_fuzz: skipped a seed: %s: %s%s\n", command[0].c_str(), result.output.c_str(),
                     result.errors.c_str());
    }
}

Inputs code_object_seeds() {
    Inputs seeds;
    add_compiled(seeds, {"clang-19", "--target=amdgcn-amd-amdhsa", "-mcpu=gfx1101", "-nogpulib", "-O1", "-s",
                         "-cl-std=CL2.0", "-fvisibility=protected", test::source_path("tests/fuzz/seeds/kernel.cl")});
    if (!seeds.empty()) {
        const std::string bundle = bundle_of(seeds.front());
        seeds.insert(seeds.end(), {bundle, bundle + 'z', compressed_bundle_of(bundle)});
    }
    add_compiled(
        seeds, {"glslangValidator", "--target-env", "vulkan1.3", test::source_path("tests/fuzz/seeds/bindings.comp")});
    for (const std::string& shader : files_under("tests", ".spv")) {
        seeds.push_back(shader);
    }
    return seeds;
}

}  // namespace

const Target code_object_target{"code_object", run_code_object, code_object_seeds, mutate_bytes};

}  // namespace d4r::fuzz
