// Changed chunks and stored pointers are found alike on the device and on the host, in any amount of memory.
#include "tests/capture/captured_run.h"

namespace d4r::test {
namespace {

const std::vector<Words> ways_to_scan{{"--scan", "device"},
                                      {"--scan", "device", "--host-memory", "1MB", "--workers", "1"},
                                      {"--scan", "device", "--device-memory", "100kB"},
                                      {"--scan", "host", "--host-memory", "1MB"}};

std::vector<Content> states_in(const CapturedRun& run) {
    std::vector<Content> states;
    for (const Launch& launch : run.launches()) {
        for (const ResourceUse& use : launch.resources) {
            states.insert(states.end(), {use.before, use.after});
        }
    }
    return states;
}

}  // namespace

TEST_P(Capture, SignFlipsSwappedWordsAndMovedRowsAreFound) {
    const CapturedRun on_host = record("subtle_changes", {"--scan", "host"});
    const std::vector<Launch> launches = on_host.launches();
    ASSERT_EQ(launches.size(), 13U);
    for (std::size_t index = 1; index < launches.size(); ++index) {
        const bool is_same = launches[index].resources.at(0).before == launches[index - 1].resources.at(0).after;
        EXPECT_EQ(is_same, index == 12) << index;
    }
    for (const Words& options : ways_to_scan) {
        const CapturedRun run = record("subtle_changes", options);
        EXPECT_EQ(states_in(run), states_in(on_host)) << testing::PrintToString(options) << run.result().errors;
        EXPECT_THAT(run.result().errors, testing::Not(testing::HasSubstr("slower")));
    }
}

TEST_P(Capture, ArraysThatAreReadThroughTheirSurfacesGiveTheBytesThatACopyGives) {
    const CapturedRun on_host = record("large_surfaces", {"--scan", "host"});
    ASSERT_EQ(states_in(on_host).size(), 2 * 10U);
    for (const Words& options : {ways_to_scan[0], ways_to_scan[1]}) {
        const CapturedRun run = record("large_surfaces", options);
        EXPECT_EQ(states_in(run), states_in(on_host)) << testing::PrintToString(options) << run.result().errors;
        EXPECT_THAT(run.result().errors, testing::Not(testing::HasSubstr("slower")));
    }
}

TEST(CaptureScans, ARefusedLaunchMarksAllOfItsResourcesAndLeavesLaterOnesRight) {
    const std::vector<Launch> on_host = CapturedRun("cpu", scenario("subtle_changes"), {"--scan", "host"}).launches();
    const CapturedRun run(build_path("tests/programs/librefusing_driver.so"), scenario("subtle_changes"),
                          {"--scan", "device"});
    const std::vector<Launch> launches = run.launches();
    ASSERT_EQ(launches.size(), on_host.size());
    ASSERT_EQ(launches[0].flaws.size(), 2U) << run.result().errors;
    EXPECT_THAT(launches[0].flaws[1].reason, testing::HasSubstr("CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES"));
    for (std::size_t index = 1; index < launches.size(); ++index) {
        EXPECT_TRUE(launches[index].flaws.empty());
        EXPECT_EQ(launches[index].resources, on_host[index].resources) << index;
    }
}

TEST_P(Capture, PointersAndHandlesInLargeBuffersAreFollowed) {
    for (const char* name : {"large_table", "large_managed_table"}) {
        for (const Words& options : ways_to_scan) {
            SCOPED_TRACE(name + testing::PrintToString(options));
            const CapturedRun run = record(name, options);
            const std::vector<Launch> launches = run.launches();
            ASSERT_EQ(launches.size(), 3U);
            std::vector<std::uint64_t> expected{0};
            for (std::uint64_t border = 1; border <= 20; ++border) {
                expected.push_back(border * chunk_bytes - 4);
            }
            expected.insert(expected.begin() + 4, 3 * chunk_bytes + 40);
            std::vector<std::uint64_t> offsets;
            for (const ResourceUse& use : launches[0].resources) {
                offsets.push_back(use.route_offset);
            }
            ASSERT_EQ(offsets, expected);
            const Values texels = run.values(launches[0].resources[4].before);
            EXPECT_EQ(texels.back(), 6 * texels.size() - 1);
            EXPECT_EQ(launches[1].resources, launches[0].resources) << "unchanged chunks still hold their pointers";
            EXPECT_EQ(launches[2].resources.size(), 1U) << "the pointers were cleared";
        }
    }
}

TEST_P(Capture, ResourcesThatAreScannedTogetherAreKeptApart) {
    // Addresses differ from run to run, so the buffers that hold them are compared without those.
    const auto described = [](const CapturedRun& run) {
        std::vector<std::tuple<ResourceId, ResourceId, std::uint64_t, Values>> uses;
        for (const Launch& launch : run.launches()) {
            for (const ResourceUse& use : launch.resources) {
                EXPECT_EQ(use.before, use.after);
                Values values = run.values(use.before);
                for (const ResourceUse& held : launch.resources) {
                    if (held.route == Route::memory && held.route_holder == use.resource) {
                        std::fill_n(&values.at(held.route_offset / sizeof values[0]), 2, 0);
                    }
                }
                uses.emplace_back(use.resource, use.route_holder, use.route_offset, std::move(values));
            }
        }
        return uses;
    };
    const auto on_host = described(record("many_large_resources", {"--scan", "host"}));
    ASSERT_EQ(on_host.size(), (1 + 18 + 12) + (1 + 18 + 8U)) << "four of the pointers are overwritten";
    for (const Words& options : ways_to_scan) {
        const CapturedRun run = record("many_large_resources", options);
        EXPECT_TRUE(described(run) == on_host) << testing::PrintToString(options) << run.result().errors;
        EXPECT_THAT(run.result().errors, testing::Not(testing::HasSubstr("slower")));
    }
}

TEST_P(Capture, ChangesAreTrackedAcrossStreamsThatOvertakeEachOther) {
    const CapturedRun run = record("large_and_overtaken", {"--scan", "device", "--host-memory", "1MB"});
    run.expect_faithful(5, {"cpu"});
    const std::vector<Launch> launches = run.launches();
    const std::array<std::size_t, 5> order_on_device{0, 2, 1, 3, 4};
    for (std::size_t step = 1; step < order_on_device.size(); ++step) {
        EXPECT_EQ(launches.at(order_on_device[step]).resources.at(0).before,
                  launches.at(order_on_device[step - 1]).resources.at(0).after);
    }
}

TEST_P(Capture, RecordingStopsAndStartsAgain) {
    const Words frames{"--frame-start", "advance", "--scan", "device"};
    const std::vector<Launch> all = record("frames_with_history", frames).launches();
    Words some = frames;
    some.insert(some.end(), {"--frames", "2,4-5"});
    const std::vector<Launch> launches = record("frames_with_history", some).launches();
    ASSERT_EQ(launches.size(), 6U);
    for (const Launch& launch : launches) {
        EXPECT_EQ(launch.resources.back().before, all.at(launch.index - 1).resources.back().before);
        EXPECT_EQ(launch.resources.front().after, all.at(launch.index - 1).resources.front().after);
        EXPECT_EQ(launch.frame, (launch.index + 1) / 2);
    }
}

TEST(CaptureOptions, WrongPaceAndLeanOptionsAreRefusedByName) {
    for (const Words& options : std::vector<Words>{{"--scan", "gpu"},
                                                   {"--host-memory", "5kB"},
                                                   {"--device-memory", "lots"},
                                                   {"--workers", "0"},
                                                   {"--lean-keep", "none"},
                                                   {"--lean-keep", "most", "--lean"},
                                                   {"--full-state-every", "-1", "--lean"}}) {
        const CapturedRun run("cpu", scenario("frames"), options);
        EXPECT_EQ(run.result().status, 2);
        EXPECT_THAT(run.result().errors, testing::HasSubstr(options.front()));
    }
}

}  // namespace d4r::test
