// GitHub's Markdown. All text that comes from an archive or a path stands in code, where nothing is markup or a link.
#include <algorithm>

#include "compare/ci/outline.h"
#include "formats/names.h"
#include "formats/words.h"

namespace d4r::compare {
namespace {

constexpr std::size_t most_archives_shown = 10;
constexpr std::size_t most_kernels_shown = 20;
constexpr std::size_t most_launches_shown = 3;
constexpr std::size_t most_lines_shown = 14;
constexpr std::size_t longest_line = 400;

// Never ends within a character.
std::string markdown_line(std::string_view words) {
    std::size_t size = std::min(words.size(), longest_line);
    while (size < words.size() && (words[size] & 0xc0) == 0x80) {
        --size;
    }
    return printable(words.substr(0, size)) + (size < words.size() ? "..." : "");
}

// Longer than any run of backticks in the text.
std::string fence_for(std::string_view words, std::size_t shortest) {
    std::string fence(shortest, '`');
    while (words.find(fence) != std::string_view::npos) {
        fence += '`';
    }
    return fence;
}

std::string code_span(std::string_view words) {
    const std::string line = words.empty() ? "?" : markdown_line(words);
    const std::string fence = fence_for(line, 1);
    return text("{0}{1}{2}{1}{0}", fence, fence.size() > 1 ? " " : "", line);
}

// A bar ends a cell even within code, and renderers disagree on how to escape it after a backslash.
std::string code_cell(std::string code) {
    return code_span(words::replaced(std::move(code), "|", "\u00a6"));
}

std::string code_block(const std::vector<std::string>& lines) {
    std::string body;
    for (std::size_t index = 0; index < std::min(lines.size(), most_lines_shown); ++index) {
        body += markdown_line(lines[index]) + '\n';
    }
    body +=
        lines.size() > most_lines_shown ? text("and {}\n", counted(lines.size() - most_lines_shown, "more line")) : "";
    return text("{0}text\n{1}{0}\n\n", fence_for(body, 3), body);
}

struct KernelRow {
    std::string kernel;
    std::array<std::uint64_t, raw(LaunchVerdict::error) + 1> counts{};
    std::optional<double> lowest_psnr;
    int urgency = 0;
};

// The kernels that fail come first, in the order of their first launches.
std::vector<KernelRow> rows_of(const ArchiveOutline& archive) {
    std::vector<KernelRow> rows;
    std::map<std::string_view, std::size_t> places;
    for (const LaunchOutline& launch : archive.launches) {
        const auto [place, is_new] = places.try_emplace(launch.kernel, rows.size());
        if (is_new) {
            rows.push_back({launch.kernel});
        }
        KernelRow& row = rows[place->second];
        ++row.counts.at(raw(launch.verdict));
        if (launch.lowest_psnr) {
            row.lowest_psnr = std::min(row.lowest_psnr.value_or(*launch.lowest_psnr), *launch.lowest_psnr);
        }
        const int urgency = launch.is_wrong ? 3 : launch.verdict > LaunchVerdict::within ? 2 : raw(launch.verdict);
        row.urgency = std::max(row.urgency, urgency);
    }
    std::ranges::stable_sort(rows, std::greater(), &KernelRow::urgency);
    return rows;
}

std::string kernel_table(const ArchiveOutline& archive) {
    const std::vector<KernelRow> rows = rows_of(archive);
    if (rows.empty()) {
        return "";
    }
    std::string table =
        "| kernel | identical | within | different | skipped | error | lowest PSNR |\n|---|--:|--:|--:|--:|--:|--:|\n";
    for (const KernelRow& row : std::span(rows).first(std::min(rows.size(), most_kernels_shown))) {
        table += text("| {} |", code_cell(short_name(row.kernel, 60)));
        for (const std::uint64_t count : row.counts) {
            table += count == 0 ? " |" : text(" {} |", count);
        }
        table += row.lowest_psnr ? text(" {:.2f} dB |\n", *row.lowest_psnr) : " |\n";
    }
    if (rows.size() > most_kernels_shown) {
        table += text("| and {} | | | | | | |\n", counted(rows.size() - most_kernels_shown, "more kernel"));
    }
    const bool has_psnr = std::ranges::any_of(rows, [](const KernelRow& row) { return row.lowest_psnr.has_value(); });
    return table + (has_psnr ? text("\nPSNR: {}\n\n", code_span(archive.psnr_definition)) : "\n");
}

std::string first_problems(const ArchiveOutline& archive) {
    const bool any_wrong = std::ranges::any_of(archive.launches, &LaunchOutline::is_wrong);
    std::string output;
    std::size_t count = 0;
    for (const LaunchOutline& launch : archive.launches) {
        const bool is_problem = any_wrong ? launch.is_wrong : launch.verdict > LaunchVerdict::different;
        if (is_problem && !launch.notes.empty() && ++count <= most_launches_shown) {
            output += text("**Launch {}**, frame {}, {}: {}\n\n{}", launch.index, launch.frame,
                           code_span(short_name(launch.kernel, 60)), name_of(launch.verdict), code_block(launch.notes));
        }
    }
    return count <= most_launches_shown
               ? output
               : text("{}The JSON report has {} more.\n\n", output, count - most_launches_shown);
}

}  // namespace

std::string markdown_report(const Outline& outline) {
    constexpr std::array headings = {"\u2705 d4r: pass", "\u274c d4r: fail", "\u26a0\ufe0f d4r: error"};
    std::string output =
        text("## {}\n\n{}", headings.at(raw(outline.judgement.verdict)), code_block({outline.judgement.reason}));
    const std::size_t shown = std::min(outline.archives.size(), most_archives_shown);
    for (const ArchiveOutline& archive : std::span(outline.archives).first(shown)) {
        output += text("### {}\n\n", code_span(archive.name));
        for (const auto& [name, value] : archive.facts) {
            output += text("- {}: {}\n", name, code_span(value));
        }
        output += archive.facts.empty() ? "" : "\n";
        if (!archive.first_divergence.empty()) {
            output += text("**First divergence:** {}\n\n", code_span(archive.first_divergence));
        }
        output += kernel_table(archive) + first_problems(archive);
        output += archive.warnings.empty() ? "" : "**Warnings**\n\n" + code_block(archive.warnings);
    }
    if (shown < outline.archives.size()) {
        output += text("The JSON report has {}.\n", counted(outline.archives.size() - shown, "more archive"));
    }
    return output;
}

}  // namespace d4r::compare
