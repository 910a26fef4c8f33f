// Frames that are written without the library are read by it.
#include "formats/archive/plane_run.h"

#include <gtest/gtest.h>
#include <zstd.h>

#include <random>

namespace d4r::archive {
namespace {

// Bytes around a centre, from nearly constant to nearly uniform, with a few far outside.
Bytes plane_with_spread(std::mt19937& random, std::size_t size, double spread) {
    std::normal_distribution<double> values(random() % 256, spread);
    Bytes plane(size);
    for (std::byte& byte : plane) {
        byte = static_cast<std::byte>(random() % 500 == 0 ? random() : static_cast<std::int64_t>(values(random)));
    }
    return plane;
}

std::size_t packed_and_checked(PlaneRun& run, const Bytes& plane) {
    const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(), ZSTD_freeCCtx);
    Bytes frame(PlaneRun::room_for(plane.size()));
    frame.resize(run.pack(context.get(), plane, frame));
    Bytes expanded(plane.size());
    const std::size_t size = ZSTD_decompress(expanded.data(), expanded.size(), frame.data(), frame.size());
    EXPECT_EQ(size, plane.size()) << ZSTD_getErrorName(size);
    EXPECT_TRUE(expanded == plane);
    return frame.size();
}

}  // namespace

TEST(PlaneRun, TheLibraryReadsEveryKindOfPlane) {
    std::mt19937 random(1);
    for (int round = 0; round < 300 && !HasFailure(); ++round) {
        const std::size_t size = round % 50 == 0 ? 65536 : 4096 + random() % 8;
        const double spread = std::exp2((round % 100) / 10.0 - 3);
        SCOPED_TRACE(testing::Message() << "round " << round << ", spread " << spread);
        PlaneRun run;
        Bytes plane = plane_with_spread(random, size, spread);
        packed_and_checked(run, plane);
        std::shuffle(plane.begin(), plane.end(), random);
        packed_and_checked(run, plane);
        // The table was not made for these.
        packed_and_checked(run, plane_with_spread(random, size, spread));
    }
}

TEST(PlaneRun, ATableCostsLittleAgainstTheLibraryAndGivesWayWhenTheDataChanges) {
    std::mt19937 random(2);
    PlaneRun run;
    Bytes plane = plane_with_spread(random, 16384, 6);
    const std::size_t by_library = packed_and_checked(run, plane);
    std::reverse(plane.begin(), plane.end());
    const std::size_t by_table = packed_and_checked(run, plane);
    EXPECT_NE(by_table, by_library);
    EXPECT_LT(by_table, by_library * 104 / 100);

    Bytes even(plane.size(), plane.front());
    EXPECT_EQ(packed_and_checked(run, even), 13U);
    even.back() = ~even.back();
    EXPECT_LT(packed_and_checked(run, even), by_table / 100);
}

TEST(HuffmanTable, EqualCountsGiveNoTableAndTheMostUnequalOnesDo) {
    ByteCounts counts{};
    EXPECT_FALSE(HuffmanTable(counts).is_usable());
    counts[255] = 65536;
    EXPECT_TRUE(HuffmanTable(counts).is_usable());
    EXPECT_LT(HuffmanTable(counts).section_bytes(counts), 65536U / 8 + 100);
}

}  // namespace d4r::archive
