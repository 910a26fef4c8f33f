// What needs no HIP runtime: compilers, code objects, bundles, and folders of kernels.
#include "formats/module/code_object.h"
#include "replay/hip/figures.h"
#include "replay/hip/kernel_folder.h"
#include "tests/replay/hip/tools.h"

namespace d4r::test {
namespace {

using testing::HasSubstr;

void append(Bytes& bytes, ByteView more) {
    bytes.insert(bytes.end(), more.begin(), more.end());
}

template <typename Value>
void append_values(Bytes& bytes, std::initializer_list<Value> values) {
    append(bytes, std::as_bytes(std::span(values)));
}

Bytes bundle_of(const std::vector<std::pair<std::string, Bytes>>& entries) {
    constexpr std::uint64_t header_bytes = 4096;
    Bytes header = copy_of(bytes_of("__CLANG_OFFLOAD_BUNDLE__"));
    Bytes body;
    append_values(header, {entries.size()});
    for (const auto& [id, code] : entries) {
        append_values(header, {header_bytes + body.size(), code.size(), id.size()});
        append(header, bytes_of(id));
        append(body, code);
    }
    header.resize(header_bytes);
    append(header, body);
    return header;
}

// From the remarks of -Rpass-analysis=kernel-resource-usage.
std::uint64_t remarked(const std::string& remarks, const std::string& kernel, const std::string& figure) {
    const std::size_t start = remarks.find(figure + ": ", remarks.find("Function Name: " + kernel + " "));
    return std::stoull(remarks.substr(start + figure.size() + 2, 20));
}

TEST(AmdCodeObject, FiguresAreThoseThatTheCompilerReports) {
    D4R_SKIP_IF(missing_clang());
    const std::vector<std::pair<std::string, std::string>> builds{
        {"gfx1101", "-mno-cumode"}, {"gfx1101", "-mwavefrontsize64"}, {"gfx1102", "-mcode-object-version=4"},
        {"gfx1201", "-mno-cumode"}, {"gfx1201", "-mcumode"},          {"gfx1030", "-mwavefrontsize64"}};
    for (const auto& [target, option] : builds) {
        replay::CompileRequest request = request_for("hungry.hip", target);
        request.options = {"-nogpuinc", "-nogpulib", "-Rpass-analysis=kernel-resource-usage", option};
        const replay::CompiledKernel compiled = replay::compile_hip(request);
        const CodeObject object = read_code_object(compiled.image);
        EXPECT_EQ(object.target, target);
        EXPECT_EQ(object.kernels.size(), 10U);
        for (const AmdKernel& kernel : object.kernels) {
            SCOPED_TRACE(text("{} {} {}", target, option, kernel.name));
            const auto said = [&](const char* figure) { return remarked(compiled.warnings, kernel.name, figure); };
            const replay::KernelFigures figures = replay::hip_figures(compiled.image, kernel.name).at(0).figures;
            EXPECT_EQ(figures.registers, said(" VGPRs"));
            EXPECT_EQ(figures.scalar_registers, said("SGPRs"));
            EXPECT_EQ(figures.shared_bytes, said("LDS Size [bytes/block]"));
            EXPECT_EQ(figures.spill_bytes, said("ScratchSize [bytes/lane]"));
            EXPECT_EQ(figures.waves_per_simd, said("Occupancy [waves/SIMD]"));
            EXPECT_EQ(kernel.spilled_vgprs, said("VGPRs Spill"));
            EXPECT_EQ(kernel.wave_size, option == "-mwavefrontsize64" ? 64U : 32U);
            EXPECT_EQ(kernel.argument_bytes, 8U);
        }
        EXPECT_GT(object.find_kernel("with_scratch")->scratch_bytes, 512U);
        // 32 KiB of LDS for each wave.
        const LaunchShape shape{.block = {32}, .dynamic_shared_bytes = (32 << 10) - 256};
        EXPECT_EQ(replay::hip_figures(compiled.image, "light", shape).at(0).figures.waves_per_simd, 1U);
    }
}

TEST(AmdCodeObject, HasTheContractsKernelsAndGlobals) {
    D4R_SKIP_IF(missing_clang());
    const Bytes image = compile_layer({"d4r_prep_blocks = 9, d4r_grid_x = 0, table[3] = {1}", true, 2}, "gfx1201");
    const CodeObject object = read_code_object(image);
    EXPECT_EQ(object.words.at("d4r_prep_blocks"), 9U);
    EXPECT_EQ(object.words.at("d4r_grid_x"), 0U);
    EXPECT_EQ(object.variables.at("table"), 12U);
    EXPECT_FALSE(object.words.contains("table"));
    std::string kernels;
    for (const replay::HipKernelFigures& each : replay::hip_figures(image, "layer")) {
        kernels += each.kernel + " ";
    }
    EXPECT_EQ(kernels, "layer layer_prep layer_post1 ");
    EXPECT_THAT(message_of([&] { replay::hip_figures(image, "lair"); }), HasSubstr("no kernel lair (it has layer, "));
}

TEST(AmdCodeObject, BundlesGiveTheCodeForATarget) {
    D4R_SKIP_IF(missing_clang());
    const Bytes older = compile_layer({}, "gfx1101");
    const Bytes newer = compile_layer({}, "gfx1201");
    const Bytes bundle = bundle_of({{"host-x86_64-unknown-linux--", {}},
                                    {"hipv4-amdgcn-amd-amdhsa--gfx1101", older},
                                    {"hipv4-amdgcn-amd-amdhsa--gfx1201:xnack-", newer}});
    EXPECT_EQ(unbundle(bundle), older);
    EXPECT_EQ(unbundle(bundle, "gfx1201"), newer);
    EXPECT_THAT(message_of([&] { unbundle(bundle, "gfx1100"); }), HasSubstr("only for gfx1101 and gfx1201"));
    const Bytes generic =
        bundle_of({{"hipv4-amdgcn-amd-amdhsa--gfx11-generic", older}, {"hipv4-amdgcn-amd-amdhsa--gfx1102", newer}});
    EXPECT_EQ(unbundle(generic, "gfx1100"), older);
    EXPECT_EQ(unbundle(generic, "gfx1102"), newer);
    EXPECT_THAT(message_of([&] { unbundle(generic, "gfx1201"); }), HasSubstr("only for gfx11-generic"));
    const Bytes vega = bundle_of({{"hipv4-amdgcn-amd-amdhsa--gfx9-generic", older}});
    EXPECT_EQ(unbundle(vega, "gfx90c"), older);
    for (const char* target : {"gfx908", "gfx90a", "gfx942"}) {
        EXPECT_THAT(message_of([&] { unbundle(vega, target); }), HasSubstr("only for gfx9-generic"));
    }
    EXPECT_EQ(unbundle(bundle_of({{"hipv4-amdgcn-amd-amdhsa--gfx9-4-generic", newer}}), "gfx950"), newer);

    for (const char* option : {"--no-offload-compress", "--offload-compress"}) {
        replay::CompileRequest request = request_for("layer.hip", "gfx1101");
        request.options = {"-nogpuinc", "-nogpulib", "--offload-arch=gfx1201", "--gpu-bundle-output", option};
        const Bytes made_by_clang = replay::compile_hip(request).image;
        EXPECT_TRUE(is_amd_code(made_by_clang));
        EXPECT_EQ(read_code_object(unbundle(made_by_clang, "gfx1201")).target, "gfx1201") << option;
    }
}

TEST(AmdCodeObject, DamageIsAnErrorAndNeverACrash) {
    D4R_SKIP_IF(missing_clang());
    const Bytes code = compile_layer({"d4r_block_z = 2"}, "gfx1101");
    const Bytes bundle = bundle_of({{"hipv4-amdgcn-amd-amdhsa--gfx1101", code}});
    std::uint64_t errors = 0;
    const auto read = [&](ByteView image) {
        errors += message_of([&] { replay::hip_figures(image, "layer"); }) == "nothing was thrown" ? 0 : 1;
    };
    for (std::size_t offset = 0; offset < bundle.size(); offset += offset < 100 ? 1 : 3) {
        Bytes damaged = bundle;
        damaged[offset] ^= std::byte{0xff};
        if (offset < 100 || offset >= bundle.size() - code.size()) {
            read(damaged);
        }
    }
    EXPECT_GT(std::exchange(errors, 0), 100U);
    for (std::size_t part = 0; part < 50; ++part) {
        read(ByteView(code).first(part * code.size() / 50));
    }
    EXPECT_EQ(errors, 50U);

    // Lists within lists, for as long as the note goes.
    Bytes nested = code;
    const std::size_t note = characters_of(code).find(std::string_view("AMDGPU\0\0", 8)) + 8;
    std::fill_n(nested.data() + note, read_at<std::uint32_t>(code, note - 16), std::byte{0x91});
    EXPECT_THAT(message_of([&] { read_code_object(nested); }), HasSubstr("its metadata note is damaged"));
}

class HipExample : public testing::TestWithParam<std::string> {};
INSTANTIATE_TEST_SUITE_P(Targets, HipExample, testing::Values("gfx1101", "gfx1201"));

TEST_P(HipExample, EveryStageCompilesAndFitsTheGpu) {
    D4R_SKIP_IF(missing_mock());
    std::size_t stages = 0;
    for (const auto& entry : std::filesystem::directory_iterator(source_path("examples/engines/hip"))) {
        if (entry.path().extension() == ".hip") {
            const Bytes image = replay::compile_hip({.source = entry.path(),
                                                     .include_folders = {source_path("replay/probe/include")},
                                                     .options = {"-ffp-contract=off"},
                                                     .target = GetParam()})
                                    .image;
            EXPECT_EQ(read_code_object(image).target, GetParam());
            const replay::KernelFigures figures = replay::hip_figures(image, entry.path().stem()).at(0).figures;
            EXPECT_LE(figures.shared_bytes, 65536U) << entry.path();
            EXPECT_GT(figures.waves_per_simd, 0U) << entry.path();
            ++stages;
        }
    }
    EXPECT_EQ(stages, 13U);
}

// A source with an include, a define and a mistake that one define switches on.
void expect_working_compiler() {
    const ScratchFolder folder;
    std::filesystem::create_directory(folder / "shared");
    write_file(folder / "shared/size.h", bytes_of("#define SIZE (2 * HALF)\n"));
    write_file(folder / "own.h", bytes_of("#include <hip/hip_runtime.h>\n#include <size.h>\n"));
    write_file(folder / "a kernel.hip", bytes_of(R"(#include "own.h"
extern "C" { __device__ unsigned d4r_grid_x = SIZE; }
extern "C" __global__ void read(hipTextureObject_t texture, float* out) { *out = tex2D<float>(texture, 0, HALF); }
)"));
    replay::CompileRequest request{folder / "a kernel.hip", {{"HALF", "21"}}, {folder / "shared"}, {}, "gfx1201"};
    const replay::CompiledKernel compiled = replay::compile_hip(request);
    EXPECT_EQ(read_code_object(compiled.image).words.at("d4r_grid_x"), 42U);
    EXPECT_EQ(compiled.files_read.size(), 3U);
    request.defines = {{"HALF", "unknown"}};
    EXPECT_THAT(message_of([&] { replay::compile_hip(request); }), HasSubstr("a kernel.hip:2:"));
}

TEST(HipCompiler, ClangTakesIncludesAndDefinesAndNamesTheLine) {
    D4R_SKIP_IF(missing_mock());
    // A hiprtc that does not work gives way to clang.
    const ScratchFolder broken;
    write_file(broken / "libhiprtc.so.7", bytes_of("not a library"));
    const std::string identity = replay::hip_compiler_identity("gfx1201");
    const ScopedVariable libraries("LD_LIBRARY_PATH", broken.path());
    EXPECT_NE(replay::hip_compiler_identity("gfx1201"), identity);
    expect_working_compiler();
}

TEST(HipCompiler, HiprtcTakesIncludesAndDefinesAndNamesTheLine) {
    for (const std::filesystem::path& folder : {source_path(".cache/hiprtc/lib"), {"/opt/rocm/lib"}}) {
        if (std::filesystem::exists(folder / "libhiprtc.so")) {
            const ScopedVariable library("D4R_HIPRTC", folder / "libhiprtc.so");
            expect_working_compiler();
            EXPECT_THAT(message_of([] { replay::compile_hip(request_for("images.hip", "gfx1999")); }),
                        HasSubstr("cannot compile for gfx1999"));
            return;
        }
    }
    GTEST_SKIP() << "no hiprtc; ./run test installs it where there is a conda";
}

TEST(HipCompiler, SaysWhatIsMissing) {
    EXPECT_THAT(message_of([] { replay::compile_hip(request_for("images.hip", "")); }), HasSubstr("name a target"));
    const ScopedVariable library("D4R_HIPRTC", "/nowhere/libhiprtc.so");
    EXPECT_THAT(message_of([] { replay::compile_hip(request_for("images.hip", "gfx1101")); }),
                testing::AllOf(HasSubstr("/nowhere/libhiprtc.so"), HasSubstr("install ROCm, or clang-19 and lld-19")));
}

TEST(KernelFolder, HashesAreFnv1aOfTheTextWithoutTrailingNuls) {
    EXPECT_EQ(replay::ptx_hash(""), 0xcbf29ce484222325);
    EXPECT_EQ(replay::ptx_hash(std::string_view("foobar\0\0", 8)), 0x85944171f73967e8);
}

TEST(KernelFolder, ChoosesByNameTargetAndHash) {
    const ScratchFolder folder;
    EXPECT_FALSE(replay::KernelFolder::is_one(folder.path()));
    for (const char* file : {"gfx1101/a.hsaco", "gfx1101/b.hsaco", "gfx1201/a.hsaco"}) {
        std::filesystem::create_directories((folder.path() / file).parent_path());
        write_file(folder / file, {});
    }
    write_file(folder / "gfx1101/d4r-kernels.txt",
               bytes_of("# two versions\r\n\r\na 0000000000000001\r\na 85944171F73967e8 # foobar\r\n"));
    EXPECT_TRUE(replay::KernelFolder::is_one(folder.path()));
    const replay::KernelFolder kernels(folder.path());
    EXPECT_EQ(kernels.files().size(), 4U);
    EXPECT_EQ(kernels.choose("a", bytes_of("foobar"), "gfx1101").file, folder / "gfx1101/a.hsaco");
    EXPECT_THAT(kernels.choose("a", bytes_of(""), "gfx1101").reason, HasSubstr("\"a cbf29ce484222325\""));
    EXPECT_THAT(kernels.choose("b", bytes_of("foobar")).reason, HasSubstr("does not list the recorded PTX"));
    EXPECT_EQ(kernels.choose("a", bytes_of("")).file, folder / "gfx1201/a.hsaco");
    EXPECT_THAT(kernels.choose("b", {}, "gfx1201").reason, HasSubstr("has no b.hsaco"));
    EXPECT_THAT(kernels.choose("a", {}, "gfx1030").reason, HasSubstr("no code objects for gfx1030"));

    write_file(folder / "gfx1201/d4r-kernels.txt", bytes_of("\na 0x944171f73967e8\n"));
    EXPECT_THAT(message_of([&] { return replay::KernelFolder(folder.path()); }), HasSubstr("d4r-kernels.txt:2: "));
}

}  // namespace
}  // namespace d4r::test
