// Generates the lists at the end of docs/coverage.md from the table of entry points, and checks that they are current.
#include <cstdlib>
#include <utility>

#include "formats/driver/entry_points.h"
#include "formats/files.h"
#include "tests/capture/captured_run.h"

namespace d4r::test {
namespace {

constexpr std::string_view generated_mark = "<!-- The rest is generated from formats/driver/entry_points.def. -->\n";

// Each symbol stands for its per-thread twin too.
std::string entry_point_section(std::string_view title, Handling handling) {
    constexpr std::size_t page_width = 120;
    std::size_t count = 0;
    std::string lines;
    std::string line;
    for (const EntryPointInfo& entry : entry_points()) {
        count += entry.handling == handling ? 1 : 0;
        if (entry.handling != handling || entry.is_per_thread()) {
            continue;
        }
        const std::string word = text("`{}`", entry.symbol);
        if (line.size() + 1 + word.size() > page_width) {
            lines += std::exchange(line, {}) + "\n";
        }
        line += line.empty() ? word : " " + word;
    }
    return text("\n### {}: {} of {} symbols\n\n{}{}\n", title, count, entry_point_count, lines, line);
}

}  // namespace

TEST(CoveragePage, IsCurrent) {
    const std::string path = source_path("docs/coverage.md");
    const std::string page(characters_of(read_file(path)));
    const std::size_t mark = page.find(generated_mark);
    ASSERT_NE(mark, std::string::npos);
    const std::string expected = page.substr(0, mark + generated_mark.size()) +
                                 entry_point_section("Not recorded", Handling::unrecorded) +
                                 entry_point_section("Followed or recorded", Handling::hooked) +
                                 entry_point_section("Forwarded", Handling::forwarded);
    if (std::getenv("D4R_UPDATE_DOCS") != nullptr) {
        write_file(path, bytes_of(expected));
    } else {
        EXPECT_EQ(page, expected) << "to update the page, run this test with D4R_UPDATE_DOCS=1";
    }
}

TEST(CoveragePage, PerThreadSymbolsAreHandledAsTheirTwinsAre) {
    for (const EntryPointInfo& entry : entry_points()) {
        const std::string_view symbol = entry.symbol;
        if (const auto twin =
                entry.is_per_thread() ? find_entry_point(symbol.substr(0, symbol.rfind('_'))) : std::nullopt) {
            EXPECT_EQ(entry.handling, info_of(*twin).handling) << symbol;
        }
    }
}

}  // namespace d4r::test
