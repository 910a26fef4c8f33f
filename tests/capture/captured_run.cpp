// Runs the commands as a user would, and reads the archive that they leave.
#include "tests/capture/captured_run.h"

#include "formats/driver/driver.h"
#include "tests/support/gpu.h"

namespace d4r::test {

Words scenario(const std::string& name) {
    return {build_path("tests/programs/scenarios"), name};
}

std::string zluda_profile() {
    return build_path("tests/lib/zluda/libcuda.so");
}

ProcessResult run_uncaptured(const std::string& driver, const Words& program) {
    if (driver == "system") {
        return run_process(program);
    }
    const ScratchFolder folder;
    std::filesystem::create_symlink(driver_library_for(driver), folder / "libcuda.so.1");
    return run_process(program, {"LD_LIBRARY_PATH=" + folder.path().string()});
}

CapturedRun::CapturedRun(std::string driver, Words program, const Words& options)
    : driver_(std::move(driver)), program_(std::move(program)) {
    Words command{build_path("bin/d4r-capture"), "-o", path(), "--driver", driver_};
    command.insert(command.end(), options.begin(), options.end());
    command.emplace_back("--");
    command.insert(command.end(), program_.begin(), program_.end());
    result_ = run_process(command);
}

const ArchiveReader& CapturedRun::archive() const {
    if (!archive_) {
        if (!std::filesystem::exists(path())) {
            fail("nothing was recorded: {}", result_.errors);
        }
        archive_ = std::make_unique<ArchiveReader>(path());
    }
    return *archive_;
}

std::vector<Launch> CapturedRun::launches() const {
    std::vector<Launch> launches;
    for (const LaunchEntry& entry : archive().launches()) {
        launches.push_back(archive().launch(entry));
    }
    return launches;
}

Values CapturedRun::values(const Content& content) const {
    const Bytes bytes = archive().read(content);
    Values values(bytes.size() / sizeof(std::uint32_t));
    std::memcpy(values.data(), bytes.data(), values.size() * sizeof(std::uint32_t));
    return values;
}

ProcessResult CapturedRun::replay(const std::string& backend, const Words& options) const {
    Words command{build_path("bin/d4r-replay"), path(), "--backend", backend};
    if (backend == "cuda") {
        command.insert(command.end(), {"--driver", driver_});
    }
    command.insert(command.end(), options.begin(), options.end());
    return run_process(command);
}

void CapturedRun::expect_faithful(std::size_t launch_count, const Words& backends) const {
    ASSERT_EQ(result_.status, 0) << result_.errors;
    EXPECT_EQ(result_.output, run_uncaptured(driver_, program_).output);
    EXPECT_THAT(archive().gaps(), testing::IsEmpty());
    EXPECT_EQ(archive().launch_count(), launch_count);
    for (const Launch& launch : launches()) {
        EXPECT_TRUE(launch.flaws.empty()) << "launch " << launch.index << ": " << launch.flaws.front().reason;
    }
    const ProcessResult verified = run_process({build_path("bin/d4r-archive"), "verify", path()});
    EXPECT_EQ(verified.status, 0) << verified.output << verified.errors;
    for (const std::string& backend : backends) {
        const ProcessResult replayed = replay(backend);
        EXPECT_EQ(replayed.status, 0) << "on " << backend << ":\n" << replayed.output << replayed.errors;
    }
}

void Capture::SetUp() {
    if (GetParam() == "system" && !has_nvidia_gpu()) {
        GTEST_SKIP() << "there is no NVIDIA GPU";
    }
}

namespace {

std::string driver_name(const testing::TestParamInfo<std::string>& parameter) {
    return parameter.param;
}

}  // namespace

INSTANTIATE_TEST_SUITE_P(Software, Capture, testing::Values("cpu"), driver_name);
INSTANTIATE_TEST_SUITE_P(Gpu, Capture, testing::Values("system"), driver_name);

}  // namespace d4r::test
