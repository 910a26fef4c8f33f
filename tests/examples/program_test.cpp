// d4r-example as its user sees it: options, messages, digests and files.
#include <gmock/gmock.h>

#include <filesystem>
#include <set>
#include <sstream>

#include "examples/upscaler/embedded_ptx.h"
#include "formats/files.h"
#include "tests/examples/drivers.h"
#include "tests/support/process.h"

namespace example::test {
namespace {

using d4r::test::ProcessResult;
using d4r::test::ScratchFolder;
using testing::HasSubstr;

ProcessResult run_example(std::vector<std::string> arguments, const std::vector<std::string>& environment = {}) {
    arguments.insert(arguments.begin(), d4r::test::build_path("bin/d4r-example"));
    return d4r::test::run_process(arguments, environment);
}

std::string digests_of(const std::vector<std::string>& arguments, const std::vector<std::string>& environment = {}) {
    const ProcessResult result = run_example(arguments, environment);
    EXPECT_EQ(result.status, 0) << result.errors;
    return result.output;
}

std::string contents_of(const std::string& path) {
    const d4r::Bytes bytes = d4r::read_file(path);
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

int occurrences(std::string_view text, std::string_view word) {
    int count = 0;
    for (std::size_t at = text.find(word); at != std::string_view::npos; at = text.find(word, at + 1)) {
        ++count;
    }
    return count;
}

TEST(ExampleOptions, HelpNeedsNoDriver) {
    const ProcessResult result = run_example({"--driver", "/missing/libcuda.so", "--help"});
    EXPECT_EQ(result.status, 0);
    EXPECT_THAT(result.output, HasSubstr("--save-frames PREFIX"));
}

TEST(ExampleOptions, MistakesAreNamed) {
    const std::pair<std::vector<std::string>, const char*> mistakes[] = {
        {{"--input", "320"}, "--input 320: give WIDTHxHEIGHT"},
        {{"--input", "0x180"}, "--input 0x180"},
        {{"--input", "320x-1"}, "--input 320x-1"},
        {{"--input", "320x180x2"}, "--input 320x180x2"},
        {{"--output", "4097x2160"}, "from 1 to 4096"},
        {{"--input", "64x64", "--output", "128x32"}, "give at least 64x64"},
        {{"--frames", "0"}, "--frames 0"},
        {{"--frames", "99999999999"}, "--frames 99999999999"},
        {{"--config", "huge"}, "give small or large"},
        {{"--png"}, "--png needs a value"},
        {{"--colour"}, "--colour is not an option"},
        {{"stray", "--frames", "1"}, "stray is not an option"},
        {{"--driver", "/missing/libcuda.so"}, "cannot open the CUDA driver: /missing/libcuda.so"},
        {{"--driver", "libm.so.6"}, "the CUDA driver lacks cuInit"},
    };
    for (const auto& [arguments, message] : mistakes) {
        const ProcessResult result = run_example(arguments);
        EXPECT_EQ(result.status, 2) << message;
        EXPECT_EQ(result.output, "");
        EXPECT_THAT(result.errors, HasSubstr(message));
    }
}

TEST(ExamplePtx, LargeStageIsAsLargeAsOneOfDlss) {
    const char* ptx = embedded_ptx("large");
    if (ptx == nullptr) {
        EXPECT_THAT(run_example({"--config", "large"}).errors, HasSubstr("install nvcc"));
        GTEST_SKIP() << "built without nvcc";
    }
    EXPECT_EQ(ptx, contents_of(d4r::test::build_path("examples/large.ptx")));
    EXPECT_GT(occurrences(ptx, "\n"), 30000);
    EXPECT_GT(occurrences(ptx, "mma.sync"), 500);
    EXPECT_GT(occurrences(ptx, "movmatrix"), 0);
}

class ExampleProgram : public OnEachDriver {};

TEST_P(ExampleProgram, PrintsTheSameDigestsEveryRun) {
    const std::vector<std::string> arguments = {"--driver", driver(), "--input",  "37x23",
                                                "--output", "101x59", "--frames", "3"};
    const std::string digests = digests_of(arguments);
    EXPECT_THAT(digests, testing::MatchesRegex("(frame [1-3] [0-9a-f]{16}\n){3}"));
    EXPECT_EQ(digests_of(arguments), digests);

    std::set<std::string> distinct;
    std::istringstream lines(digests);
    for (std::string line; std::getline(lines, line);) {
        distinct.insert(line.substr(line.rfind(' ')));
    }
    EXPECT_EQ(distinct.size(), 3U);
}

TEST_P(ExampleProgram, SavesFramesAndAPicture) {
    const ScratchFolder folder;
    digests_of({"--driver", driver(), "--input", "20x9", "--frames", "2", "--save-frames", folder / "out", "--png",
                folder / "last.png"});
    EXPECT_EQ(contents_of(folder / "out.frame1").size(), 40U * 18 * 8);
    EXPECT_EQ(contents_of(folder / "out.frame2").size(), 40U * 18 * 8);
    EXPECT_FALSE(std::filesystem::exists(folder / "out.frame3"));
    EXPECT_THAT(contents_of(folder / "last.png"), HasSubstr(std::string("IHDR\0\0\0\x28\0\0\0\x12", 12)));
}

TEST_P(ExampleProgram, NamesAFileThatItCannotWrite) {
    const ScratchFolder folder;
    const ProcessResult result =
        run_example({"--driver", driver(), "--input", "8x8", "--frames", "1", "--png", folder / "absent/a.png"});
    EXPECT_EQ(result.status, 2);
    EXPECT_THAT(result.errors, HasSubstr("absent/a.png: No such file or directory"));
}

INSTANTIATE_TEST_SUITE_P(Cpu, ExampleProgram, testing::Values(DriverKind::software));
INSTANTIATE_TEST_SUITE_P(Gpu, ExampleProgram, testing::Values(DriverKind::system));

// The files in h100/ are what these commands printed on an H100.
void expect_recorded_digests(const std::string& configuration, const std::string& input, const std::string& output) {
    EXPECT_EQ(digests_of({"--driver", software_driver(), "--config", configuration, "--input", input, "--output",
                          output, "--frames", "8"}),
              contents_of(d4r::test::source_path("tests/examples/h100/" + configuration + "_" + input + ".txt")));
}

TEST(ExampleDrivers, SoftwareDriverDrawsTheFramesOfAnH100) {
    expect_recorded_digests("small", "128x72", "256x144");
    expect_recorded_digests("small", "37x23", "101x59");
}

TEST(ExampleDrivers, SoftwareDriverDrawsTheLargeFramesOfAnH100) {
    if (embedded_ptx("large") == nullptr) {
        GTEST_SKIP() << "built without nvcc";
    }
    expect_recorded_digests("large", "128x72", "256x144");
}

TEST(ExampleDrivers, ZludaProfileDrawsTheSameFramesWithTheSameNumerics) {
    const std::string zluda = d4r::test::build_path("tests/lib/zluda/libcuda.so");
    EXPECT_EQ(digests_of({"--driver", zluda, "--input", "32x18", "--frames", "2"}, {"D4R_NUMERICS=hopper"}),
              digests_of({"--driver", software_driver(), "--input", "32x18", "--frames", "2"}));
}

}  // namespace
}  // namespace example::test
