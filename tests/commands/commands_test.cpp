// d4r-replay and d4r-archive as a user runs them, on archives with known results.
#include <gmock/gmock.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "formats/files.h"
#include "tests/support/paths.h"
#include "tests/support/process.h"
#include "tests/support/recording.h"

namespace d4r {
namespace {

using nlohmann::json;
using test::bytes_from;
using testing::EndsWith;
using testing::HasSubstr;

constexpr std::string_view code = R"(.version 8.0
.target sm_90a
.address_size 64
.func (.param .b32 result) seven() {
    st.param.b32 [result], 7;
    ret;
}
.global .u32 bias = 1;
.global .u32 hidden = 100;
.global .u64 pointers[2] = {seven, generic(bias)};
.visible .entry scale(.param .u64 target, .param .u64 source) {
    .reg .b64 %rd<2>;
    .reg .f32 %f<2>;
    ld.param.u64 %rd0, [target];
    ld.param.u64 %rd1, [source];
    ld.global.v2.f32 {%f0, %f1}, [%rd1];
    mul.f32 %f0, %f0, %f0;
    add.f32 %f0, %f0, %f1;
    st.global.f32 [%rd0], %f0;
    ret;
}
.visible .entry paint(.param .u64 surface, .param .u64 source) {
    .reg .b64 %rd<2>;
    .reg .b32 %r<3>;
    ld.param.u64 %rd0, [surface];
    ld.param.u64 %rd1, [source];
    ld.global.b32 %r0, [%rd1];
    mov.b32 %r1, 4;
    mov.b32 %r2, 1;
    sust.b.2d.b32.trap [%rd0, {%r1, %r2}], {%r0};
    ret;
}
.visible .entry follow(.param .u64 target) {
    .reg .b64 %rd<3>;
    .reg .b32 %r<3>;
    .param .b32 returned;
    prototype: .callprototype (.param .b32 _) _ ();
    ld.param.u64 %rd0, [target];
    ld.global.u64 %rd1, [pointers];
    ld.global.u64 %rd2, [pointers + 8];
    call (returned), %rd1, (), prototype;
    ld.param.b32 %r0, [returned];
    ld.u32 %r1, [%rd2];
    ld.global.u32 %r2, [hidden];
    mad.lo.u32 %r0, %r0, %r1, %r2;
    st.global.u32 [%rd0], %r0;
    ret;
}
.visible .entry spin(.param .u64 target) {
again:
    bra again;
}
.visible .entry unwritten(.param .u64 target) {
    .reg .b64 %rd;
    .reg .b32 %r;
    .shared .u32 cell;
    ld.param.u64 %rd, [target];
    ld.shared.u32 %r, [cell];
    st.global.u32 [%rd], %r;
    ret;
}
.visible .entry warpgroup(.param .u64 target) {
    wgmma.fence.sync.aligned;
    ret;
}
)";

class Commands : public testing::Test {
protected:
    test::ProcessResult run(const std::string& command, std::vector<std::string> words) const {
        words.insert(words.begin(), test::build_path("bin/" + command));
        return test::run_process(words);
    }

    // Replays on cpu unless the words say otherwise, and reads the JSON report.
    test::ProcessResult replay(std::vector<std::string> words = {}) {
        if (std::find(words.begin(), words.end(), "--driver") == words.end()) {
            words.insert(words.end(), {"--backend", "cpu"});
        }
        words.insert(words.end(), {path, "--json", folder / "report.json"});
        test::ProcessResult result = run("d4r-replay", words);
        report = json::parse(characters_of(read_file(folder / "report.json")));
        return result;
    }

    void record_two_frames(float second_result = 12) {
        recording.launch("scale", {{target, bytes_from<float>({11})}, {source}});
        recording.launch("paint", {{image, bytes_from<float>({0, 0, 0, 3})}, {source}});
        recording.frame = 2;
        recording.overwrite(source, bytes_from<float>({3, 3}));
        recording.launch("scale", {{target, bytes_from<float>({second_result})}, {source}});
        recording.writer.finish();
    }

    test::ScratchFolder folder;
    std::string path = folder / "run.d4r";
    test::Recording recording{path, code};
    ResourceId target = recording.buffer(bytes_from<float>({-1}));
    ResourceId source = recording.buffer(bytes_from<float>({3, 2}));
    ResourceId image = recording.image({{ChannelFormat::float32, 1}, 2, 2, 0, 0, ImageShape::surface_access});
    json report;
};

TEST_F(Commands, ReplayPassesOnBothBackends) {
    record_two_frames();
    const test::ProcessResult result = replay();
    EXPECT_EQ(result.status, 0) << result.output;
    EXPECT_EQ(result.errors, "");
    EXPECT_THAT(result.output, EndsWith("PASS: 3 launches are byte-identical with the recording\n"));
    EXPECT_EQ(report["schema"], 1);
    EXPECT_EQ(report["verdict"], "pass");
    EXPECT_EQ(report["numerics"], "hopper");
    json& launch = report["launches"][1];
    EXPECT_EQ(json({launch["index"], launch["frame"], launch["kernel"], launch["backend"], launch["verdict"]}),
              json({2, 1, "paint", "cpu", "identical"}));
    EXPECT_TRUE(launch["resources"][0].at("psnr").is_null());

    EXPECT_EQ(replay({"--driver", "cpu"}).status, 0) << report;
    EXPECT_EQ(report["launches"][2]["backend"], "cuda");
}

TEST_F(Commands, ReplayNamesTheFirstWrongLaunch) {
    record_two_frames(13);
    const test::ProcessResult result = replay();
    EXPECT_EQ(result.status, 1);
    EXPECT_THAT(result.output,
                HasSubstr("1 of 1 written byte differs, first at offset 2: recorded 0x50, replayed 0x40"));
    EXPECT_THAT(result.output, EndsWith("FAIL: launch 3 (scale, frame 2) differs from the recording\n"));
    EXPECT_EQ(report["first_wrong_launch"], 3);
    EXPECT_EQ(replay({"--min-psnr", "0"}).status, 1);
    EXPECT_EQ(replay({"--frames", "1"}).status, 0);
    EXPECT_EQ(replay({"--kernel", "pai"}).status, 0);
    EXPECT_EQ(replay({"--launch", "3"}).status, 1);
    EXPECT_EQ(report["launches"].size(), 1);
    EXPECT_EQ(replay({"--frames", "2", "--kernel", "paint"}).status, 2);
    EXPECT_EQ(report["verdict"], "error");
}

TEST_F(Commands, ReplayGatesImagesByPsnrButNeverPassesANan) {
    recording.launch("paint", {{image, bytes_from<float>({0, 0, 0, 3.02F})}, {source}});
    recording.launch("paint", {{image, bytes_from<float>({0, 0, 0, NAN})}, {source}});
    recording.writer.finish();
    EXPECT_EQ(replay({"--launch", "1", "--min-psnr", "40.1"}).status, 1);
    EXPECT_EQ(replay({"--launch", "1", "--min-psnr", "39.9"}).status, 0);
    EXPECT_EQ(report["launches"][0]["verdict"], "within");
    EXPECT_NEAR(report["launches"][0]["resources"][0]["psnr"].get<double>(), 40, 0.001);
    const test::ProcessResult result = replay({"--launch", "2", "--min-psnr", "0"});
    EXPECT_EQ(result.status, 1);
    EXPECT_THAT(result.output, HasSubstr("NaN or infinite on one side, first at pixel (1, 1)"));
}

TEST_F(Commands, ReplayNamesWhatItRefusesAndGoesOn) {
    recording.launch("warpgroup", {{target}});
    record_two_frames();
    const test::ProcessResult result = replay();
    EXPECT_EQ(result.status, 2);
    EXPECT_THAT(result.output, testing::ContainsRegex("line 63.*wgmma"));
    EXPECT_EQ(report["counts"]["identical"], 3);
    EXPECT_EQ(replay({"--allow-skipped"}).status, 0);
}

TEST_F(Commands, ReplayMapsOnlyWhatALaunchReachesAndBoundsEndlessKernels) {
    record_two_frames();
    Launch wild = recording.next("scale", {{target}, {source}});
    wild.resources.pop_back();
    recording.writer.write(wild);
    recording.launch("spin", {{target}});
    recording.launch("scale", {{target}, {source}});
    EXPECT_EQ(replay({"--timeout", "0.3"}).status, 1);
    EXPECT_THAT(report["launches"][3]["message"].get<std::string>(), HasSubstr("line 16"));
    EXPECT_EQ(report["launches"][4]["faulted"], true);
    EXPECT_EQ(report["launches"][5]["verdict"], "identical");
    EXPECT_EQ(report["launches"][5]["changed_nothing"], true);
}

TEST_F(Commands, ReplayFailsOnAFindingOfCheck) {
    recording.launch("unwritten", {{target, Bytes(4)}});
    recording.writer.finish();
    const test::ProcessResult result = replay({"--check"});
    EXPECT_EQ(result.status, 1);
    EXPECT_THAT(result.output, HasSubstr("line 58: block (0, 0, 0), thread (0, 0, 0): "));
    EXPECT_EQ(report["launches"][0]["findings"][0]["kind"], "unwritten_shared");
    EXPECT_EQ(report["launches"][0]["findings"][0]["line"], 58);
}

TEST_F(Commands, ReplayKeepsTheLoadersAddressesAndTheRecordedGlobals) {
    const ResourceId bias = recording.global("bias", bytes_from<int>({6}));
    const ResourceId pointers =
        recording.global("pointers", bytes_from<std::uint64_t>({0x7fff1230, raw(recording.address(bias))}));
    recording.launch("follow", {{target, bytes_from<int>({7 * 6 + 100})}, {bias}, {pointers}});
    recording.writer.finish();
    EXPECT_EQ(replay().status, 0) << report;
    EXPECT_EQ(replay({"--driver", "cpu"}).status, 0) << report;
}

TEST_F(Commands, ReplayUsesALinksInputsAndItsOptimisationLevel) {
    // An ELF file that has a header, one empty section, and no more.
    Bytes cubin(128);
    write_at<std::uint64_t>(cubin, 0, 0x010102464c457f);
    write_at<std::uint64_t>(cubin, 40, 64);
    write_at<std::uint32_t>(cubin, 58, 1 << 16 | 64);
    const Content machine_code = recording.writer.store(cubin);
    constexpr std::uint32_t ptx_input = 1;
    constexpr std::uint32_t optimization_level = 7;
    recording.writer.write(Module{
        ModuleId{2}, machine_code, {{ptx_input, recording.writer.store(bytes_of(code))}}, {{optimization_level, 0}}});
    recording.writer.write(Module{ModuleId{3}, machine_code});
    recording.overwrite(source, bytes_from<float>({1 + 0x1p-12F, -1}));
    for (const auto& [module, result] : {std::pair{1U, 0x1p-11F + 0x1p-24F}, {2U, 0x1p-11F}, {3U, 0.0F}}) {
        Launch launch = recording.next("scale", {{target, bytes_from<float>({result})}, {source}});
        launch.module = ModuleId{module};
        recording.writer.write(launch);
    }
    replay();
    EXPECT_EQ(report["counts"]["identical"], 2) << report;
    EXPECT_THAT(report["launches"][2]["message"].get<std::string>(), HasSubstr("no PTX"));
    replay({"--numerics", "ieee"});
    EXPECT_EQ(report["first_wrong_launch"], 1);
}

TEST_F(Commands, AnIncompleteArchivePassesOnlyByName) {
    record_two_frames();
    std::filesystem::resize_file(path, std::filesystem::file_size(path) - 1);
    EXPECT_EQ(replay().status, 2);
    EXPECT_EQ(replay({"--allow-incomplete"}).status, 0);
    EXPECT_EQ(run("d4r-archive", {"verify", path}).status, 1);
    EXPECT_EQ(run("d4r-archive", {"verify", path, "--allow-incomplete"}).status, 0);
    EXPECT_EQ(json::parse(run("d4r-archive", {"info", "--json", path}).output)["complete"], false);
}

TEST_F(Commands, BadUsageAndBadInputExitWithTwo) {
    record_two_frames();
    const std::vector<std::vector<std::string>> misuses = {{},
                                                           {path, "--backend", "gpu"},
                                                           {path, "--frames", "0"},
                                                           {path, "--kernel", "("},
                                                           {path, "--min-psnr", "nan"},
                                                           {path, "--threads", "-1"},
                                                           {path, "--check", "--backend", "cuda"},
                                                           {path, "--driver", folder / "absent.so"},
                                                           {path, "--json", path},
                                                           {folder / "absent.d4r"}};
    for (const std::vector<std::string>& words : misuses) {
        const test::ProcessResult result = run("d4r-replay", words);
        EXPECT_EQ(result.status, 2) << json(words);
        EXPECT_EQ(result.output, "");
        EXPECT_THAT(result.errors, testing::StartsWith("d4r-replay: "));
    }
    write_file(path, bytes_of("not an archive"));
    EXPECT_EQ(replay().status, 2);
    EXPECT_EQ(report["verdict"], "error");
    EXPECT_EQ(run("d4r-archive", {"verify", path}).status, 2);
}

TEST_F(Commands, EveryHelpHasAnExample) {
    EXPECT_THAT(run("d4r-replay", {"--help"}).output, HasSubstr("  d4r-replay run.d4r"));
    for (const std::string subcommand : {"info", "verify", "extract"}) {
        const test::ProcessResult result = run("d4r-archive", {subcommand, "--help"});
        EXPECT_EQ(result.status, 0);
        EXPECT_THAT(result.output, HasSubstr(text("  d4r-archive {} run.d4r", subcommand)));
    }
}

TEST_F(Commands, InfoCountsAndDescribes) {
    record_two_frames();
    json info = json::parse(run("d4r-archive", {"info", "--json", path, "--frames", "2"}).output);
    EXPECT_EQ(json({info["frames"], info["launches"], info["complete"]}), json({2, 3, true}));
    EXPECT_EQ(info["kernels"][0], json({{"name", "scale"}, {"launches", 2}}));
    EXPECT_EQ(info["launch_list"][0]["index"], 3);
    EXPECT_THAT(run("d4r-archive", {"info", path}).output, HasSubstr("3 launches in 2 frames, complete"));
    EXPECT_THAT(run("d4r-archive", {"info", path, "--launch", "2"}).output, HasSubstr("surface over resource 3"));
    EXPECT_EQ(run("d4r-archive", {"verify", path}).status, 0);

    Launch flawed = recording.next("not \xff UTF-8", {});
    flawed.flaws = {{FlawKind::incomplete, "too much reach"}};
    recording.writer.write(flawed);
    recording.writer.finish();
    EXPECT_EQ(json::parse(run("d4r-archive", {"info", "--json", path}).output)["complete"], false);
}

TEST_F(Commands, ExtractWritesEveryPartInsideItsFolder) {
    record_two_frames();
    recording.launch("../../escape", {{target}});
    recording.writer.finish();
    ASSERT_EQ(run("d4r-archive", {"extract", path, "-o", folder / "out", "--launch", "2,4"}).status, 0);
    std::vector<std::string> files;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(folder.path())) {
        if (entry.is_regular_file()) {
            files.push_back(entry.path().lexically_relative(folder.path()));
        }
    }
    const std::string paint = "out/launch-000002-paint/";
    const std::string escape = "out/launch-000004-______escape/";
    EXPECT_THAT(files, testing::UnorderedElementsAreArray<std::string>(
                           {"run.d4r", "out/modules/module-1.ptx", paint + "launch.json", paint + "arguments.bin",
                            paint + "buffer-2-before.bin", paint + "image-3-before.r32f", paint + "image-3-after.r32f",
                            escape + "launch.json", escape + "arguments.bin", escape + "buffer-1-before.bin"}));
    EXPECT_EQ(characters_of(read_file(folder / "out/modules/module-1.ptx")), code);
    json launch = json::parse(characters_of(read_file(folder / (paint + "launch.json"))));
    const auto state = [&](const char* key) {
        return read_file(folder / (paint + launch["resources"][0][key].get<std::string>()));
    };
    EXPECT_TRUE(state("before_file") == Bytes(16));
    EXPECT_TRUE(state("after_file") == bytes_from<float>({0, 0, 0, 3}));
    EXPECT_EQ(launch["objects"][0]["image"]["width"], 2);
}

}  // namespace
}  // namespace d4r
