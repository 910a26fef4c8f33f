// A program that is killed at any moment leaves an archive whose whole launches are good.
#include <csignal>
#include <fstream>
#include <future>
#include <random>

#include "formats/archive/verify.h"
#include "formats/parallel.h"
#include "tests/capture/captured_run.h"

namespace d4r::test {
namespace {

struct KillPlan {
    Words options;
    std::string input_size;
    std::uint64_t archive_bytes = 0;  // the kill comes `delay` after the archive has reached this size
    std::chrono::microseconds delay{};
};

void record_and_kill(const std::string& driver, const KillPlan& plan, const ScratchFolder& folder) {
    Words command{
        build_path("bin/d4r-capture"), "-o", folder / "run.d4r", "--driver", driver, "--frame-start", "exposure"};
    command.insert(command.end(), plan.options.begin(), plan.options.end());
    command.insert(command.end(), {"--", "sh", "-c", R"(echo $$ >"$0"; exec "$@")", folder / "process",
                                   build_path("bin/d4r-example"), "--input", plan.input_size, "--frames", "1000"});
    auto run = std::async(std::launch::async, [&] { return run_process(command); });
    const auto is_large_enough = [&] {
        std::error_code missing;
        return std::filesystem::file_size(folder / "run.d4r", missing) >= plan.archive_bytes && !missing;
    };
    while (!is_large_enough() && run.wait_for(std::chrono::microseconds(200)) == std::future_status::timeout) {
    }
    pid_t process = 0;
    if (run.wait_for(plan.delay) == std::future_status::timeout && std::ifstream(folder / "process") >> process) {
        kill(process, SIGKILL);
    }
    const ProcessResult result = run.get();
    EXPECT_EQ(result.status, 128 + SIGKILL) << result.errors;
}

}  // namespace

TEST_P(Capture, KillingAtRandomMomentsLeavesWholeLaunchesThatVerify) {
    const bool is_gpu = GetParam() == "system";
    const std::random_device::result_type seed = std::random_device()();
    std::atomic<std::uint64_t> launches = 0;
    const unsigned kills = is_gpu ? 50 : 6;
    WorkerPool(is_gpu ? 6 : 1).for_each(kills, [&](std::uint64_t round) {
        SCOPED_TRACE(text("seed {}, round {}", seed, round));
        std::mt19937_64 random(seed + round);
        const bool is_lean = round % 3 == 2;
        const std::uint64_t most_bytes = is_gpu ? (is_lean ? 5'000'000 : 60'000'000) : 600'000;
        const KillPlan plan{is_lean ? Words{"--lean", "--lean-keep", "none", "--full-state-every", "3"} : Words{},
                            is_gpu ? "640x360" : "64x36", most_bytes / 20 + random() % most_bytes,
                            std::chrono::microseconds(random() % 2000)};
        const ScratchFolder folder;
        record_and_kill(GetParam(), plan, folder);

        const Verification verification = verify_archive(folder / "run.d4r", {});
        EXPECT_THAT(verification.damage, testing::IsEmpty());
        const ArchiveReader archive(folder / "run.d4r");
        EXPECT_FALSE(archive.is_finished());
        std::uint64_t expected_index = 0;
        for (const LaunchEntry& entry : archive.launches()) {
            EXPECT_EQ(entry.index, ++expected_index);
            EXPECT_THAT(archive.launch(entry).flaws, testing::IsEmpty());
        }
        launches += verification.launches;
    });
    EXPECT_GT(launches, 0U);
    std::cout << kills << " kills left " << launches << " whole launches\n";
}

}  // namespace d4r::test
