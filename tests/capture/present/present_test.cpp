// Programs that present through Vulkan, captured on lavapipe under the validation layer.
#include <gmock/gmock.h>

#include "formats/archive/reader.h"
#include "formats/files/picture.h"
#include "formats/presented.h"
#include "tests/capture/present/virtual_display.h"
#include "tests/support/paths.h"
#include "tests/support/process.h"
#include "tests/support/vulkan/environment.h"

namespace d4r::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Words = std::vector<std::string>;

class Presenting : public testing::Test {
protected:
    void SetUp() override {
        if (display_.name().empty()) {
            GTEST_SKIP() << "no Xvfb";
        }
    }

    // The validation layer prints to standard output.
    ProcessResult run(const Words& command) const {
        Words environment = vulkan::nvx_environment(vulkan::Validation::on);
        environment.push_back("DISPLAY=" + display_.name());
        return run_process(command, environment);
    }

    ProcessResult capture(Words options, const Words& program) const {
        options.insert(options.begin(), {build_path("bin/d4r-capture"), "-o", archive, "--driver", "cpu"});
        options.emplace_back("--");
        options.insert(options.end(), program.begin(), program.end());
        return run(options);
    }

    ScratchFolder folder;
    const std::string archive = folder / "run.d4r";

private:
    VirtualDisplay display_;
};

TEST_F(Presenting, VkcubeRunsUnharmedAndNothingIsRecorded) {
    const Words cube = {"vkcube", "--c", "5", "--width", "64", "--height", "64"};
    const ProcessResult plain = run(cube);
    if (plain.status == 127) {
        GTEST_SKIP() << "no vkcube";
    }
    for (const Words& options : {Words{}, Words{"--keep-presented", "--frames-by", "present"}}) {
        const ProcessResult captured = capture(options, cube);
        EXPECT_EQ(captured.status, 0) << captured.errors;
        EXPECT_EQ(captured.output, plain.output);
        EXPECT_THAT(captured.errors, HasSubstr("no kernel launch was recorded"));
        EXPECT_FALSE(std::filesystem::exists(archive));
    }
}

TEST_F(Presenting, AnInterposerThatTheProgramOpensItselfHearsOfPresents) {
    const ProcessResult result =
        run({"env", "D4R_CAPTURE_VULKAN_LAYER=1", "XDG_DATA_DIRS=" + build_path("lib/d4r/share").string(),
             "D4R_CAPTURE_DRIVER=" + build_path("lib/d4r/cpu/libcuda.so.1").string(), "D4R_CAPTURE_OUTPUT=" + archive,
             "D4R_CAPTURE_FRAMES_BY=present", "D4R_CAPTURE_FRAMES=2", "D4R_CAPTURE_KEEP_PRESENTED=1",
             build_path("bin/d4r-example"), "--window", "--input", "16x9", "--frames", "3", "--driver",
             build_path("lib/d4r/libd4r-capture.so")});
    ASSERT_EQ(result.status, 0) << result.errors;
    const ArchiveReader reader(archive);
    EXPECT_EQ(reader.launch_count(), 13U);
    EXPECT_THAT(reader.presented_frames(), ElementsAre(2));
}

// The parameter is the API that the example launches through.
class PresentingExample : public Presenting, public testing::WithParamInterface<std::string> {
protected:
    Words example(int frames) const {
        return {build_path("bin/d4r-example"), "--api", GetParam(),         "--window", "--input", "24x14", "--frames",
                std::to_string(frames),        "--png", folder / "last.png"};
    }

    void expect_captured(const Words& options, const Words& program) const {
        const ProcessResult result = capture(options, program);
        EXPECT_EQ(result.status, 0) << result.errors;
        EXPECT_THAT(result.output, testing::MatchesRegex("(frame [0-9] [0-9a-f]{16}\n)+"));
    }

    // The example's picture is tone-mapped on the host, and its window by a shader.
    void expect_last_picture(const std::string& path, std::uint64_t frame) const {
        const ArchiveReader reader(path);
        const PresentedImage image = reader.presented_image(frame).value_or(PresentedImage{});
        const Picture expected = read_picture(folder / "last.png");
        ASSERT_EQ(image.shape.name(), "48x28 rgba8");
        const Bytes texels = reader.read(image.texels);
        int largest_error = 0;
        for (std::size_t index = 0; index < texels.size(); ++index) {
            largest_error = std::max(largest_error, std::abs(raw(texels[index]) - raw(expected.texels.at(index))));
        }
        EXPECT_LE(largest_error, 1);
    }
};

TEST_P(PresentingExample, PresentsEndFrames) {
    expect_captured({"--frames-by", "present", "--frames", "2-3"}, example(4));
    const ArchiveReader reader(archive);
    const std::vector<LaunchEntry> launches = reader.launches();
    ASSERT_EQ(launches.size(), 26U);
    for (std::size_t place = 0; place < launches.size(); ++place) {
        EXPECT_EQ(launches[place].index, 14 + place);
        EXPECT_EQ(launches[place].frame, 2 + place / 13);
    }
    EXPECT_THAT(reader.presented_frames(), ElementsAre());
}

// The program ends with the last image still on its way.
TEST_P(PresentingExample, KeepsTheImageOfEachRecordedFrame) {
    expect_captured({"--keep-presented", "--frames", "1,3-"}, example(4));
    EXPECT_THAT(ArchiveReader(archive).presented_frames(), ElementsAre(1, 3, 4));
    expect_last_picture(archive, 4);
    EXPECT_EQ(run({build_path("bin/d4r-archive"), "verify", archive}).status, 0);
}

// The program goes on after the archive is finished.
TEST_P(PresentingExample, ALeanArchiveKeepsItThroughExpansion) {
    expect_captured({"--keep-presented", "--frames-by", "present", "--frames", "2", "--lean", "--lean-keep", "none"},
                    example(4));
    const std::string full = folder / "full.d4r";
    const ProcessResult expanded =
        run({build_path("bin/d4r-archive"), "expand", archive, "--regenerate-on", "cpu", "-o", full});
    ASSERT_EQ(expanded.status, 0) << expanded.errors;
    EXPECT_THAT(ArchiveReader(full).presented_frames(), ElementsAre(2));
    expect_captured({"--frames", "9"}, example(2));
    expect_last_picture(full, 2);
}

INSTANTIATE_TEST_SUITE_P(Cpu, PresentingExample, testing::Values("cuda", "vulkan"),
                         [](const auto& each) { return each.param; });

}  // namespace
}  // namespace d4r::test
