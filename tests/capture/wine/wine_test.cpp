// Captures a Windows build of the example under Wine, through a bridge that writes its inputs past the driver.
#include <gmock/gmock.h>

#include "formats/archive/reader.h"
#include "formats/driver/driver.h"
#include "tests/support/paths.h"
#include "tests/support/process.h"

namespace d4r::test {

#ifndef D4R_WINE

TEST(Wine, TheExampleIsCapturedThroughABridge) {
    GTEST_SKIP() << "Wine, winegcc or mingw was missing at the build; ./run test installs them";
}

#else

namespace {

using Words = std::vector<std::string>;

constexpr std::uint64_t launches_in_frame = 13;

class WinePrefix {
public:
    WinePrefix() {
        const ProcessResult made = run({}, {"wineboot", "--init"}, {});
        EXPECT_EQ(made.status, 0) << made.errors;
        std::filesystem::copy_file(build_path("tests/windows/nvcuda.dll.so"),
                                   folder_ / "prefix/drive_c/windows/system32/nvcuda.dll");
    }

    std::string archive() const { return folder_ / "run.d4r"; }

    // A launcher script starts Wine's server and services for each run, and ends them.
    ProcessResult run(Words command, const Words& program, Words environment) const {
        const char* launcher = R"(server=$1; shift; "$@"; status=$?; "$server" -k; "$server" -w; exit $status)";
        command.insert(command.end(), {"sh", "-c", launcher, "sh", D4R_WINESERVER, D4R_WINE});
        command.insert(command.end(), program.begin(), program.end());
        // Without the overrides Wine would offer to download .NET and a browser, and write menu entries.
        environment.insert(environment.end(),
                           {"WINEPREFIX=" + folder_ / "prefix", "WINEDEBUG=-all",
                            "DISPLAY=", "WAYLAND_DISPLAY=", "WINEDLLOVERRIDES=mscoree,mshtml,winemenubuilder.exe="});
        return run_process(command, environment);
    }

    ProcessResult play(const Words& wrapper, const std::string& driver, Words environment) const {
        environment.insert(environment.end(), {"D4R_ZLUDA_LIBCUDA=" + driver, "TEST_BRIDGE_DEVICE=" + driver});
        return run(wrapper, {build_path("tests/windows/d4r-example.exe"), "--input", "24x16", "--frames", "3"},
                   environment);
    }

private:
    ScratchFolder folder_;
};

// The image that each frame's first launch reads.
std::vector<Bytes> colour_inputs(const ArchiveReader& archive) {
    std::vector<Bytes> inputs;
    for (const LaunchEntry& entry : archive.launches()) {
        const Launch launch = archive.launch(entry);
        for (const ResourceUse& use : launch.resources) {
            if (launch.kernel == "exposure" && use.route == Route::argument && use.route_offset == 0) {
                inputs.push_back(archive.read(use.before));
            }
        }
    }
    return inputs;
}

// Captures frames 2 and 3, and returns their inputs.
std::vector<Bytes> expect_faithful_capture(const WinePrefix& prefix, const Words& wrapper, const std::string& driver,
                                           const Words& environment, const std::string& output) {
    Words command{build_path("bin/d4r-capture"), "-o", prefix.archive(), "--frames", "2-3", "--"};
    command.insert(command.end(), wrapper.begin(), wrapper.end());
    const ProcessResult result = prefix.play(command, driver, environment);
    EXPECT_EQ(result.status, 0);
    EXPECT_THAT(result.output, testing::MatchesRegex(output));
    // No other process has a word to say.
    EXPECT_THAT(result.errors, testing::MatchesRegex("d4r-capture: from frame 2 on, frames begin at exposure[^\n]*\n"
                                                     "d4r-capture: 2 frames, 26 launches, [^\n]*run.d4r\n"));

    const ArchiveReader archive(prefix.archive());
    EXPECT_EQ(archive.launch_count(), 2 * launches_in_frame);
    EXPECT_THAT(archive.provenance().settings, testing::Contains(testing::Pair("D4R_ZLUDA_LIBCUDA", driver)));
    const ProcessResult replayed = run_process({build_path("bin/d4r-replay"), prefix.archive(), "--backend", "cpu"});
    EXPECT_EQ(replayed.status, 0) << replayed.output << replayed.errors;
    return colour_inputs(archive);
}

}  // namespace

// One test, because making a prefix takes longer than all the rest.
TEST(Wine, TheExampleIsCapturedThroughABridge) {
    const WinePrefix prefix;
    const std::string driver = driver_library_for("cpu");
    const ProcessResult plain = prefix.play({}, driver, {});
    ASSERT_EQ(plain.status, 0) << plain.errors;
    ASSERT_THAT(plain.output, testing::HasSubstr("frame 3 "));

    const std::vector<Bytes> behind_wait =
        expect_faithful_capture(prefix, {}, driver, {"TEST_BRIDGE_WAITS=1"}, plain.output);
    ASSERT_EQ(behind_wait.size(), 2U);
    EXPECT_NE(behind_wait[0], behind_wait[1]);

    // ZLUDA has no stream waits, and its profile computes other bits. Here the launcher drops the preload, too.
    const std::vector<Bytes> written_at_once = expect_faithful_capture(
        prefix, {"env", "-u", "LD_PRELOAD"}, build_path("tests/lib/zluda/libcuda.so"), {}, "(frame [^\n]*\n){3}");
    EXPECT_EQ(behind_wait, written_at_once);
}

#endif

}  // namespace d4r::test
