// What a report keeps of images and buffers, and how it shares out its size.
#include "viewer/excerpts.h"

#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/recording.h"
#include "viewer/differences.h"
#include "viewer/page.h"

namespace d4r::viewer {
namespace {

using compare::HeldState;
using testing::HasSubstr;

TEST(ViewerPatches, AnOverviewKeepsTheWorstPixelOfEachSquareEvenAtARaggedEdge) {
    const ImageShape shape{{ChannelFormat::unsigned8, 1}, 131, 67};
    Bytes changed(shape.byte_size());
    changed[66 * 131 + 129] = std::byte{9};
    changed[66 * 131 + 128] = std::byte{3};
    const HeldState actual(changed);
    const SlicePair slices(shape, 0, HeldState(Bytes(changed.size())), &actual);

    const Patch overview = slices.overviews().front();
    ASSERT_EQ(std::tuple(overview.step, overview.columns, overview.rows), std::tuple(2U, 66U, 34U));
    const Bytes planes = slices.packed(overview);
    const std::size_t sample = 33 * 66 + 64;
    EXPECT_EQ(planes[overview.samples() + sample], std::byte{9});
    EXPECT_EQ(planes[2 * overview.samples() + sample], std::byte{1});  // its x within the square
    EXPECT_EQ(planes[4 * overview.samples() + sample], std::byte{0});

    const Patch window = slices.windows().front();
    EXPECT_EQ(std::pair(window.x + window.columns, window.y + window.rows), std::pair(131U, 67U));
}

TEST(ViewerDifferences, AreFoundInBothDirectionsAcrossChunks) {
    Bytes changed(3 * chunk_bytes + 5);
    changed[chunk_bytes - 1] = changed.back() = std::byte{1};
    const HeldState left{Bytes(changed.size())};
    const HeldState right(changed);
    EXPECT_EQ(next_difference(left, right, chunk_bytes - 1), chunk_bytes - 1);
    EXPECT_EQ(next_difference(left, right, chunk_bytes), changed.size() - 1);
    EXPECT_EQ(next_difference(left, right, changed.size()), std::nullopt);
    EXPECT_EQ(previous_difference(left, right, UINT64_MAX), changed.size() - 1);
    EXPECT_EQ(previous_difference(left, right, changed.size() - 1), chunk_bytes - 1);
    EXPECT_EQ(previous_difference(left, right, chunk_bytes - 1), std::nullopt);
}

Excerpt ladder(double weight) {
    Excerpt excerpt{.weight = weight};
    for (const std::uint32_t step : {4, 2, 1}) {
        const std::uint64_t size = 480000 / (step * step);
        excerpt.pieces.push_back(
            {.kind = PieceKind::overview, .patch = {.step = step}, .size = size, .position = size});
    }
    return excerpt;
}

TEST(ViewerExcerpts, EveryFailureGetsAThumbnailBeforeAnyGetsMore) {
    std::vector<Excerpt> excerpts = {ladder(12), ladder(1), ladder(1)};
    choose_pieces(excerpts, 760000);
    EXPECT_EQ(excerpts[0].main.value().patch.step, 1U);
    EXPECT_EQ(excerpts[2].main.value().patch.step, 4U);
    EXPECT_THAT(omissions_of(excerpts), testing::ElementsAre(HasSubstr("2 of 3 differing images are reduced")));

    excerpts = {ladder(12), ladder(1), ladder(1)};
    choose_pieces(excerpts, 100000);
    EXPECT_EQ(excerpts[0].main.value().patch.step, 4U);
    EXPECT_FALSE(excerpts[2].main);
    EXPECT_THAT(omissions_of(excerpts), testing::Contains(HasSubstr("1 differing image or buffer are left out")));
}

TEST(ViewerSpool, KeepsWhatAForkedProcessAdded) {
    Spool spool;
    const pid_t child = fork();
    if (child == 0) {
        spool.add({.launch = 7}, bytes_of("pixels"));
        _exit(0);
    }
    ASSERT_EQ(waitpid(child, nullptr, 0), child);
    const std::vector<Piece> pieces = spool.pieces();
    ASSERT_EQ(pieces.size(), 1U);
    EXPECT_EQ(pieces[0].launch, 7U);
    EXPECT_EQ(characters_of(spool.read(pieces[0])), "pixels");
}

TEST(ViewerPage, ATitleStaysText) {
    const std::string page = report_page("</title><b>{{items}}&", "THE ITEMS");
    EXPECT_THAT(page, HasSubstr("<title>&#60;/title&#62;&#60;b&#62;{{items}}&#38;</title>"));
    EXPECT_EQ(page.find("THE ITEMS"), page.rfind("THE ITEMS"));
}

}  // namespace
}  // namespace d4r::viewer
