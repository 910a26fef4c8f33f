// d4r-example --api vulkan under d4r-capture: the frames stay the same, and the archive replays.
#include "formats/archive/reader.h"
#include "tests/examples/vulkan/devices.h"

namespace example::test {
namespace {

class CapturedVulkanExample : public OnEachVulkanDevice {
protected:
    std::string captured_digests(const Words& options, const Words& program, bool validates = true) const {
        return digests_of(
            Words{d4r::test::build_path("bin/d4r-capture"), "-o", archive} + options + Words{"--"} + program,
            validates);
    }

    // The default gate is byte identity, and it fails an archive that is incomplete.
    void expect_identical_replay(std::uint64_t first_frame, std::uint64_t frames) const {
        constexpr std::uint64_t launches_in_frame = 13;
        const std::vector<d4r::LaunchEntry> launches = d4r::ArchiveReader(archive).launches();
        ASSERT_EQ(launches.size(), frames * launches_in_frame);
        EXPECT_EQ(launches.front().index, (first_frame - 1) * launches_in_frame + 1);
        EXPECT_EQ(launches.back().frame, first_frame + frames - 1);
        for (const Words& backend : {Words{"cpu"}, Words{"cuda", "--driver", is_gpu() ? "system" : "cpu"}}) {
            const d4r::test::ProcessResult replay =
                d4r::test::run_process(Words{d4r::test::build_path("bin/d4r-replay"), archive, "--backend"} + backend);
            EXPECT_EQ(replay.status, 0) << replay.output << replay.errors;
        }
    }

    d4r::test::ScratchFolder folder;
    const std::string archive = folder / "run.d4r";
};

TEST_P(CapturedVulkanExample, DrawsTheSameFramesAndReplays) {
    EXPECT_EQ(captured_digests({}, example(3)), digests_of(example(3)));
    expect_identical_replay(1, 3);
}

// Recording begins after the exposure in the module's global has moved.
TEST_P(CapturedVulkanExample, ALeanArchiveOfLaterFramesWithWideHandlesReplays) {
    const Words program = example(5) + Words{"--handle-bits", "64"};
    EXPECT_EQ(captured_digests({"--lean", "--lean-keep", "none", "--frames", "3-4"}, program, false),
              digests_of(program, false));
    const d4r::ArchiveReader reader(archive);
    EXPECT_TRUE(reader.launch(reader.launches().at(0)).lean.has_value());
    expect_identical_replay(3, 2);
}

INSTANTIATE_TEST_SUITE_P(Cpu, CapturedVulkanExample, testing::Values(DriverKind::software));
INSTANTIATE_TEST_SUITE_P(Gpu, CapturedVulkanExample, testing::Values(DriverKind::system));

}  // namespace
}  // namespace example::test
