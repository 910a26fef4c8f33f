// How long a GPU is kept busy before it is timed, by a clock of the test's own.
#include "replay/warm_up.h"

#include <gmock/gmock.h>

namespace d4r::replay {
namespace {

using namespace std::chrono_literals;

class WarmingUp : public testing::Test {
protected:
    WarmUp new_device() {
        return WarmUp([this] { return now; });
    }

    WarmUp busy_device() {
        WarmUp device = new_device();
        batches(device, 1s);
        return device;
    }

    // Gives the size of each batch. The last is the timed one.
    std::vector<unsigned> batches(WarmUp& device, WarmUp::Clock::duration one_run) {
        std::vector<unsigned> sizes;
        device.then_run(3, [&](unsigned runs) {
            sizes.push_back(runs);
            now += runs * one_run;
        });
        return sizes;
    }

    WarmUp::Clock::time_point now;
};

TEST_F(WarmingUp, LastsAsLongAsTheRestDid) {
    WarmUp device = busy_device();
    now += 60ms;
    EXPECT_THAT(batches(device, 1ms), testing::ElementsAre(1, 2, 4, 8, 16, 16, 16, 3));
    EXPECT_THAT(batches(device, 1ms), testing::ElementsAre(3));
    now += 2ms;
    EXPECT_THAT(batches(device, 1ms), testing::ElementsAre(1, 2, 3));
}

TEST_F(WarmingUp, IsLongestAtFirstAndAfterALongRest) {
    WarmUp device = new_device();
    EXPECT_EQ(batches(device, 100ms).size(), WarmUp::longest / 100ms + 1);
    now += 1h;
    EXPECT_EQ(batches(device, 100ms).size(), WarmUp::longest / 100ms + 1);
}

TEST_F(WarmingUp, TakesAnotherDevicesRunsForNoRest) {
    WarmUp first = busy_device();
    WarmUp second = busy_device();
    for (int launch = 0; launch < 5; ++launch) {
        now += 3ms;
        EXPECT_THAT(batches(first, 1ms), testing::ElementsAre(1, 2, 3));
        EXPECT_THAT(batches(second, 1ms), testing::ElementsAre(1, 2, 3));
    }
}

}  // namespace
}  // namespace d4r::replay
