// import and export, on folders that are written out here as d4r lays them out.
#include "tests/commands/archive/tools.h"

namespace d4r::test {
namespace {

namespace fs = std::filesystem;

constexpr const char* sampling_kernel = R"(.version 8.0
.target sm_89
.address_size 64
.visible .entry sample(.param .u64 target, .param .u64 texture) {
    .reg .b64 %rd<2>;
    .reg .f32 %f<6>;
    ld.param.u64 %rd0, [target];
    ld.param.u64 %rd1, [texture];
    mov.f32 %f4, 1.0;
    mov.f32 %f5, 0.5;
    tex.2d.v4.f32.f32 {%f0, %f1, %f2, %f3}, [%rd1, {%f4, %f5}];
    st.global.f32 [%rd0], %f0;
    ret;
})";

class Dumps : public ArchiveTools {
protected:
    static constexpr const char* add_result = "capture/dump/launch-007-add-arg000-buffer-base0x7f0000+0x10-fmt-1.bin";

    // Launch 7 adds one to the first four words of an allocation, and writes them behind.
    void write_add(const std::string& directory = "capture/replay/replay-000007-add") const {
        write(directory + "/manifest.txt",
              "kernel add\nlaunch 1 1 1 4 1 1 0\nargs 16\nalloc 0 0x7f0000 32\npointer 0 0 16\npointer 8 0 0\n");
        write(directory + "/args.bin", bytes_from<std::uint64_t>({0x7f0010, 0x7f0000}));
        write(directory + "/alloc-0.bin", bytes_from<std::uint32_t>({1, 2, 3, 4, 0, 0, 0, 0}));
    }
    static Bytes sums(std::uint32_t last = 5) { return bytes_from<std::uint32_t>({1, 2, 3, 4, 2, 3, 4, last}); }

    std::string import(int status = 0, const std::string& code = scripted_kernels()) const {
        return expect(status, {"archive", "import", "capture", "--ptx", code, "-o", "in.d4r"});
    }
};

TEST_F(Dumps, AWholeDumpReplaysAndAWrongResultInItFails) {
    write_add();
    write(add_result, sums());
    EXPECT_THAT(import(), HasSubstr("1 launch (0 marked as flawed)"));
    EXPECT_EQ(verdicts(0, "in.d4r"), "identical");
    EXPECT_EQ(report["launches"][0]["index"], 7);
    EXPECT_THAT(expect(0, {"archive", "info", "in.d4r"}), HasSubstr("source lacks = the copies between launches"));
    expect(0, {"archive", "verify", "in.d4r"});

    write(add_result, sums(6));
    import();
    EXPECT_EQ(verdicts(1, "in.d4r"), "different");
}

TEST_F(Dumps, TheWindowsDialectCountsEachKernelsLaunches) {
    for (const std::string name : {"replay-000001-add", "replay-000002-add"}) {
        write_add("capture/" + name);
        write("capture/" + name + "/gpu-output/alloc-0.bin", sums());
    }
    write_add("capture/replay-000001-move");
    write("capture/replay-000001-move/manifest.txt",
          "\xef\xbb\xbfKernel move\r\nlaunch 1 1 1 4 1 1 0 # edited\r\nargs 16\r\n\r\nalloc 0 7F0000 32\r\npointer 0 0 "
          "16\r\n");
    write("capture/replay-000001-move/gpu-output/alloc-0.bin", bytes_from<std::uint32_t>({1, 2, 3, 4, 1, 2, 3, 4}));
    EXPECT_THAT(import(), HasSubstr("the order of launches"));
    EXPECT_EQ(verdicts(0, "in.d4r", {"--frames", "1"}), "identical identical");
    EXPECT_EQ(verdicts(0, "in.d4r", {"--frames", "2"}), "identical");
}

TEST_F(Dumps, ALaunchWithNoResultsPassesOnlyAgainstAComputedReference) {
    write_add();
    EXPECT_THAT(import(), HasSubstr("for 1 launch, results"));
    EXPECT_EQ(verdicts(2, "in.d4r"), "skipped");
    EXPECT_EQ(verdicts(2, "in.d4r", {"--allow-flawed"}), "skipped");
    EXPECT_EQ(verdicts(0, "in.d4r", {"--allow-flawed", "--reference", "cpu"}), "identical");
    expect(0, {"archive", "extract", "in.d4r", "-o", "out"});
    EXPECT_FALSE(fs::exists(folder / "out/launch-000007-add/buffer-1-after.bin"));

    expect(0, {"archive", "rewrite", "in.d4r", "--allow-flawed", "-o", "computed.d4r"});
    EXPECT_EQ(state("computed.d4r", 0, 0, &ResourceUse::after), sums());
    EXPECT_EQ(verdicts(0, "computed.d4r"), "identical");
}

TEST_F(Dumps, EachThingThatIsMissingOrDamagedIsNamedAndStopsThePass) {
    write_add();
    write(add_result, ByteView(sums()).first(16));
    import();
    EXPECT_THAT(expect(0, {"archive", "info", "in.d4r"}), HasSubstr("fmt-1.bin has 16 bytes, not 32"));
    EXPECT_EQ(verdicts(2, "in.d4r", {"--allow-flawed"}), "skipped");

    write(add_result, sums());
    EXPECT_THAT(expect(0, {"archive", "import", "capture", "-o", "in.d4r"}), HasSubstr("the kernel's PTX"));
    EXPECT_EQ(verdicts(2, "in.d4r", {"--allow-flawed"}), "skipped");

    write("code/one.PTX", read_file(scripted_kernels()));
    write("code/more/two.ptx", text_of("code/one.PTX") + "// another build\n");
    EXPECT_THAT(import(0, "code"), HasSubstr("which of several PTX files ran"));
    EXPECT_EQ(verdicts(2, "in.d4r"), "skipped");

    write("capture/replay/replay-000008-add/manifest.txt", "kernel add\nlaunch 1 1\n");
    EXPECT_THAT(import(1), HasSubstr("line 2 of manifest.txt"));
    EXPECT_EQ(verdicts(2, "in.d4r"), "identical");

    fs::remove_all(folder / "capture/replay");
    EXPECT_THAT(import(), HasSubstr("compared, but not replayed"));
    EXPECT_EQ(state("in.d4r", 0, 0, &ResourceUse::after), sums());
    EXPECT_EQ(verdicts(2, "in.d4r", {"--allow-flawed"}), "skipped");

    EXPECT_THAT(expect(2, {"archive", "import", "capture", "-o", add_result}), HasSubstr("not an archive"));
    EXPECT_THAT(expect(2, {"archive", "import", "code", "-o", "in.d4r"}), HasSubstr("holds no"));
    EXPECT_EQ(launches_of("in.d4r").size(), 1U);
}

TEST_F(Dumps, ATextureTakesItsSamplerFromItsLastCreationBeforeTheLaunch) {
    write("sample.ptx", sampling_kernel);
    const std::string directory = "capture/replay/replay-001234-sample";
    write(directory + "/manifest.txt",
          "kernel sample\nlaunch 1 1 1 1 1 1 0\nargs 16\nalloc 0 0x7f0000 4\npointer 0 0 0\ntexture 8\n");
    write(directory + "/args.bin", bytes_from<std::uint64_t>({0x7f0000, 0xb0}));
    write(directory + "/alloc-0.bin", bytes_from<float>({0}));
    write("capture/dump/launch-1234-sample-arg000-buffer-base0x7f0000+0x0-fmt-1.bin", bytes_from<float>({3}));
    write("capture/dump/launch-1234-sample-arg008-texture-2x1x1-fmt32.bin", bytes_from<float>({2, 4}));
    EXPECT_THAT(import(0, "sample.ptx"), HasSubstr("samplers"));
    EXPECT_EQ(verdicts(2, "in.d4r"), "skipped");

    const auto creation = [](int filter) {
        return text(
            "[d4r nvcuda] cuTexObjectCreate resource=0x1 type=0 array=0xa0 texture=0x2 addr=1,1 filter={} flags=0x0 "
            "aniso=0 mipfilter=0 view=(nil) result=0 object=0xb0\n",
            filter);
    };
    write("capture/run/run.log",
          creation(0) + creation(1) + "[d4r nvcuda] launch[1234] sample synchronize result=0\n" + creation(0));
    import(0, "sample.ptx");
    EXPECT_EQ(verdicts(0, "in.d4r"), "identical");

    write("capture/run/run.log", creation(1) + creation(0));
    import(0, "sample.ptx");
    EXPECT_EQ(verdicts(2, "in.d4r"), "skipped");
}

TEST_F(Dumps, ExportWritesD4rsNamesAndManifests) {
    write_add();
    write(add_result, sums());
    import();
    expect(0, {"archive", "export", "in.d4r", "-o", "out"});
    for (const std::string name : {"replay/replay-000007-add/manifest.txt", "replay/replay-000007-add/args.bin",
                                   "replay/replay-000007-add/alloc-0.bin", add_result + std::strlen("capture/")}) {
        EXPECT_EQ(text_of("out/" + name), text_of("capture/" + name)) << name;
    }
    EXPECT_EQ(text_of("out/run/run.log"), "[d4r nvcuda] launch[7] add synchronize result=0\n");
    EXPECT_THAT(expect(2, {"archive", "export", "in.d4r", "-o", "out"}), HasSubstr("not an empty folder"));

    expect(0, {"archive", "export", "in.d4r", "--dialect", "windows", "-o", "windows"});
    EXPECT_EQ(read_file(folder / "windows/replay/replay-000001-add/gpu-output/alloc-0.bin"), sums());
}

TEST_F(Dumps, AKernelsNameNeverLeadsOutOfTheExport) {
    {
        Recording recording(folder / "run.d4r", "");
        recording.launch("../../up\nkernel other", {{recording.buffer(sums()), sums(9)}});
        recording.writer.finish();
    }
    expect(0, {"archive", "export", "run.d4r", "-o", "a/b/out"});
    EXPECT_EQ(std::distance(fs::directory_iterator(folder / "a/b"), fs::directory_iterator()), 1);
    expect(0, {"archive", "import", "a/b/out", "-o", "in.d4r"});
    EXPECT_EQ(launches_of("in.d4r"), launches_of("run.d4r"));
}

TEST_F(Dumps, TheExampleRoundTripsInBothDialectsAndItsPlainDumpsReplay) {
    record_example(2);
    for (const std::string dialect : {"windows", "bridge"}) {
        expect(0, {"archive", "export", "run.d4r", "--dialect", dialect, "-o", dialect});
        expect(0, {"archive", "import", dialect, "-o", "in.d4r"});
        EXPECT_TRUE(launches_of("in.d4r") == launches_of("run.d4r")) << dialect;
        expect(0, {"archive", "verify", "in.d4r"});
    }
    verdicts(0, "in.d4r", {"--chained"});

    // Without the supplement, only what d4r itself would have dumped is left.
    fs::remove(folder / "bridge/supplement.d4r");
    const std::string lacks = expect(0, {"archive", "import", "bridge", "-o", "in.d4r"});
    EXPECT_THAT(lacks, HasSubstr("what surfaces held before the launch"));
    EXPECT_THAT(lacks, HasSubstr("the values of the module's variables"));
    const std::string words = verdicts(2, "in.d4r", {"--numerics", "hopper"});
    EXPECT_THAT(words, Not(HasSubstr("different")));
    EXPECT_EQ(report["launches"][17]["frame"], 2);
    EXPECT_EQ(report["launches"][17]["verdict"], "identical") << words;

    expect(0, {"archive", "export", "run.d4r", "--harness", "sharpen", "-o", "frames"});
    EXPECT_EQ(text_of("frames/output.raw.frame1"), text_of("shot.raw.frame1"));
    EXPECT_EQ(text_of("frames/output.raw"), text_of("shot.raw.frame2"));
}

TEST_F(Dumps, FramesRoundTripAndNeverReplay) {
    const std::map<std::string, std::string> files = {
        {"output.raw.frame1", "0123456789abcdef"}, {"output.raw.frame10", "ghijklmnopqrstuv"},
        {"output.raw", "ghijklmnopqrstuv"},        {"output.raw.alpha1", "ABCDEFGH"},
        {"frame-000001-depth.r32f", "IJKLMNOP"},   {"frame-000001-params.txt", "jitter 0 1\n"}};
    for (const auto& [name, contents] : files) {
        write("frames/" + name, contents);
    }
    EXPECT_THAT(expect(2, {"archive", "import", "frames", "-o", "in.d4r"}), HasSubstr("--size"));
    EXPECT_THAT(expect(2, {"archive", "import", "frames", "--size", "3x1", "-o", "in.d4r"}), HasSubstr("image has"));
    EXPECT_FALSE(fs::exists(folder / "in.d4r"));
    expect(0, {"archive", "import", "frames", "--size", "2x1", "-o", "in.d4r"});
    EXPECT_EQ(launches_of("in.d4r").back().frame, 10U);
    EXPECT_THAT(verdicts(2, "in.d4r", {"--allow-flawed", "--allow-skipped"}), Not(HasSubstr("identical")));
    expect(0, {"archive", "export", "in.d4r", "-o", "out"});
    for (const auto& [name, contents] : files) {
        EXPECT_EQ(text_of("out/" + name), contents);
    }
    expect(0, {"archive", "import", "frames/output.raw", "--size", "2x1", "-o", "in.d4r"});
    EXPECT_EQ(launches_of("in.d4r").size(), 3U);
}

}  // namespace
}  // namespace d4r::test
