// The lean digest and its records, and the parts that keep a writer's memory from growing.
#include <gmock/gmock.h>

#include <numeric>
#include <random>
#include <unordered_set>

#include "formats/archive/index_builder.h"
#include "formats/archive/reader.h"
#include "formats/archive/recent_ids.h"
#include "formats/archive/verify.h"
#include "formats/lean.h"
#include "tests/support/paths.h"
#include "tests/support/recording.h"

namespace d4r::test {

TEST(LeanDigest, HasTheValueThatTheSpecificationGives) {
    EXPECT_EQ(lean_digest_of(bytes_of("digests of what launches produce."), 7),
              (ChunkId{0x916828030b5b4439, 0x4436fa7242f7a610}));
}

// Each half alone must tell them apart, or the digest would be weaker than its size.
TEST(LeanDigest, TellsApartSignFlipsSwappedWordsMovedRowsSizesAndSeeds) {
    std::unordered_set<std::uint64_t> halves;
    std::size_t count = 0;
    const auto add = [&](const std::vector<std::uint32_t>& words, std::uint64_t seed = 0) {
        const ChunkId digest = lean_digest_of(std::as_bytes(std::span(words)), seed);
        halves.insert({digest.low, digest.high});
        count += 2;
    };
    constexpr std::size_t size = 96;
    std::vector<std::uint32_t> ramp(size);
    std::iota(ramp.begin(), ramp.end(), 0x3f800000);
    for (std::size_t first = 0; first < size; ++first) {
        for (std::size_t second = 0; second < first; ++second) {
            std::vector<std::uint32_t> flipped(size);
            flipped[first] = flipped[second] = 1U << 31;
            add(flipped);
            std::vector<std::uint32_t> swapped = ramp;
            std::swap(swapped[first], swapped[second]);
            add(swapped);
        }
        std::vector<std::uint32_t> moved = ramp;
        std::rotate(moved.begin(), moved.begin() + static_cast<std::ptrdiff_t>(first), moved.end());
        add(moved);
        add(ramp, first + 1);
    }
    EXPECT_EQ(halves.size(), count);
    EXPECT_NE(lean_digest_of(Bytes(17), 0), lean_digest_of(Bytes(18), 0));
}

TEST(LeanRecords, AnInputThatNoLaunchSinceTheFullStateProducedIsDamage) {
    const auto damage_with = [](std::uint64_t second_full_state) {
        const ScratchFolder folder;
        Recording recording(folder / "lean.d4r", "code");
        const ResourceId buffer = recording.buffer(bytes_of("sixteen bytes..."));
        const Content produced{lean_digest_of(bytes_of("another sixteen."), 1), 16};
        Launch first = recording.next("first", {{buffer}});
        Launch second = recording.next("second", {{buffer}});
        first.resources[0].after = second.resources[0].before = produced;
        first.lean = {.seed = 1, .full_state = 1};
        second.lean = {.seed = 1, .full_state = second_full_state};
        recording.writer.write(first);
        recording.writer.write(second);
        recording.writer.finish();
        return verify_archive(folder / "lean.d4r").damage;
    };
    EXPECT_THAT(damage_with(1), testing::IsEmpty());
    EXPECT_THAT(damage_with(2), testing::ElementsAre(testing::HasSubstr("neither stored nor produced")));
}

// Noise that the first chunk has in its low bytes is stored raw, which must not happen to later chunks that have none.
TEST(ChunkRuns, ComeBackWholeAndSmallWhereTheirChunksDiffer) {
    std::mt19937 random(1);
    std::vector<std::uint16_t> values(4 * chunk_bytes);
    for (std::size_t index = 0; index < values.size(); ++index) {
        values[index] = index < chunk_bytes ? 0x3c00 + random() % 256 : 0x3c00 + random() % 2;
    }
    const ByteView bytes = std::as_bytes(std::span(values)).first(8 * chunk_bytes - 2);
    std::vector<ByteView> chunks;
    for (std::uint64_t index = 0; index < chunk_count(bytes.size()); ++index) {
        chunks.push_back(chunk_of(bytes, index));
    }
    const ScratchFolder folder;
    ArchiveWriter writer(folder / "run.d4r");
    std::vector<ChunkId> ids(chunks.size());
    writer.store_chunks(chunks, 2, ids);
    const Content content = writer.store_tree(ids, bytes.size());
    writer.finish();
    EXPECT_TRUE(ArchiveReader(folder / "run.d4r").read(content) == copy_of(bytes));
    EXPECT_LT(writer.bytes_written(), 2 * chunk_bytes);
}

TEST(RecentIds, KeepsWhatIsRecentOrInUseAndForgetsTheRest) {
    archive::RecentIds ids(100);
    for (std::uint64_t number = 1; number <= 1000; ++number) {
        ids.insert({number * 64, 1});
        ASSERT_TRUE(ids.contains({64, 1})) << number;
    }
    EXPECT_FALSE(ids.contains({128, 1}));
    for (std::uint64_t number = 1000; number > 905; --number) {
        EXPECT_TRUE(ids.contains({number * 64, 1})) << number;
    }
}

TEST(IndexBuilder, MergesItsRunsWhetherOrNotTheyCanLeaveMemory) {
    const ScratchFolder folder;
    for (const std::string& place : {folder.path().string(), folder / "missing"}) {
        archive::IndexBuilder builder(place, 64);
        std::vector<archive::IndexEntry> expected;
        std::mt19937_64 random(1);
        for (const std::uint64_t count : {128, 333}) {
            while (expected.size() < count) {
                builder.add(expected.emplace_back(archive::IndexEntry{random() % 50, random(), expected.size()}));
            }
            std::vector<archive::IndexEntry> merged;
            builder.for_each_page(10, [&](std::span<const archive::IndexEntry> page) {
                EXPECT_LE(page.size(), 10U);
                merged.insert(merged.end(), page.begin(), page.end());
            });
            std::sort(expected.begin(), expected.end());
            EXPECT_TRUE(merged == expected);
        }
    }
    EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
}

}  // namespace d4r::test
