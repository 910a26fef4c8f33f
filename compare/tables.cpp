// The tables of fallbacks, drift and costs, and the before-and-after table of two engines.
#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "compare/summaries.h"
#include "formats/names.h"
#include "formats/output/terminal.h"

namespace d4r::compare {
namespace {

using Cells = std::vector<std::string>;

constexpr auto to_right = Table::Align::right;

// Columns that are empty all the way down are left out.
std::string render_used_columns(const std::vector<Table::Column>& columns, const std::vector<Cells>& rows) {
    std::vector<Table::Column> used;
    std::vector<Cells> kept(rows.size());
    for (std::size_t column = 0; column < columns.size(); ++column) {
        if (std::any_of(rows.begin(), rows.end(), [column](const Cells& row) { return !row.at(column).empty(); })) {
            used.push_back(columns[column]);
            for (std::size_t row = 0; row < rows.size(); ++row) {
                kept[row].push_back(rows[row][column]);
            }
        }
    }
    Table table(used);
    for (Cells& row : kept) {
        table.add_row(std::move(row));
    }
    return table.render();
}

std::string time_text(double seconds) {
    return seconds < 1e-3 ? text("{:.1f} us", seconds * 1e6) : text("{:.3f} ms", seconds * 1e3);
}

std::string number_cell(const std::optional<std::uint64_t>& number) {
    return number ? text("{}", *number) : "";
}

std::string decibel_cell(const std::optional<double>& decibels) {
    return decibels ? text("{:.2f} dB", *decibels) : "";
}

const std::vector<Table::Column>& figure_columns() {
    static const std::vector<Table::Column> columns = {{"registers", to_right},  {"SGPRs", to_right},
                                                       {"shared", to_right},     {"spills", to_right},
                                                       {"waves/SIMD", to_right}, {"occupancy", to_right}};
    return columns;
}

Cells figure_cells(const KernelFigures& figures) {
    return {number_cell(figures.registers),      number_cell(figures.scalar_registers),
            number_cell(figures.shared_bytes),   number_cell(figures.spill_bytes),
            number_cell(figures.waves_per_simd), figures.occupancy ? text("{:.0f}%", *figures.occupancy * 100) : ""};
}

template <typename Item>
std::vector<Item> joined(std::vector<Item> first, const std::vector<Item>& second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
}

double relative_spread(const Timing& timing) {
    return timing.median == 0 ? 0 : timing.spread / timing.median;
}

// What a stage adds to the mean frame.
double per_frame(std::size_t frames, const StageSummary& stage, const SideSummary& side) {
    return side.timing ? side.timing->median * static_cast<double>(stage.count) / static_cast<double>(frames) : 0;
}

std::string change_text(double before, double after) {
    return before == 0 || after == 0 ? "" : text("{:+.1f}%", (after / before - 1) * 100);
}

std::string divergence_text(const Divergence& divergence) {
    const std::optional<double> decibels = divergence.image_psnr ? divergence.image_psnr : divergence.buffer_psnr;
    return decibels ? "PSNR " + decibel_cell(decibels)
                    : counted(divergence.differing_bytes, "byte differs", "bytes differ");
}

std::string output_cell(const StageSummary& stage) {
    std::string cell = stage.verdict == LaunchVerdict::identical  ? "identical"
                       : stage.verdict > LaunchVerdict::different ? std::string(name_of(stage.verdict))
                                                                  : divergence_text(stage.divergence);
    cell += stage.has_ignored ? ", parts ignored" : "";
    if (stage.replay.fell_back || stage.reference.fell_back) {
        cell += !stage.reference.fell_back ? ", fallback after"
                : stage.replay.fell_back   ? ", fallback"
                                           : ", fallback before";
    }
    return cell;
}

Cells baseline_row(const StageSummary& stage) {
    const std::optional<Timing>& before = stage.reference.timing;
    const std::optional<Timing>& after = stage.replay.timing;
    Cells row = {stage.name, before ? time_text(before->median) : "", after ? time_text(after->median) : "", ""};
    if (before && after) {
        const bool is_noise = std::abs(after->median - before->median) <= std::max(before->spread, after->spread);
        row.back() = (is_noise ? "~" : "") + change_text(before->median, after->median);
    }
    const Cells old_figures = figure_cells(worst_figures(stage.reference.kernels));
    const Cells new_figures = figure_cells(worst_figures(stage.replay.kernels));
    for (std::size_t index = 0; index < new_figures.size(); ++index) {
        const auto shown = [index](const Cells& cells) { return cells[index].empty() ? "?" : cells[index]; };
        row.push_back(old_figures[index] == new_figures[index]
                          ? new_figures[index]
                          : text("{}->{}", shown(old_figures), shown(new_figures)));
    }
    row.push_back(output_cell(stage));
    return row;
}

std::string claim_of(std::span<const Report> reports) {
    Divergence divergence;
    std::uint64_t compared = 0;
    std::uint64_t failed = 0;
    for (const Report& report : reports) {
        failed += report.count(LaunchVerdict::error) + (report.failure.empty() ? 0 : 1);
        for (const LaunchResult& launch : report.launches) {
            divergence.add(report, launch);
            compared += launch.was_compared() ? 1 : 0;
            failed += launch.variation.empty() ? 0 : 1;
        }
    }
    if (compared == 0 || (failed != 0 && divergence.launches == 0)) {
        return "output not verified";
    }
    return text("output {} over {}{}{}{}",
                divergence.launches == 0 ? "byte-identical" : "differs: " + divergence_text(divergence),
                counted(compared, "launch", "launches"),
                reports.size() == 1 ? "" : text(" of {} archives", reports.size()),
                reports.front().chained ? ", chained" : "", qualifications(reports));
}

}  // namespace

std::string fallback_table(const Report& report) {
    std::vector<Cells> rows;
    for (const Fallback& fallback : fallbacks_of(report)) {
        rows.push_back({short_name(fallback.kernel, 48), text("{}", fallback.launches), fallback.backend,
                        printable(fallback.reason)});
    }
    return rows.empty()
               ? ""
               : render_used_columns({{"not native"}, {"launches", to_right}, {"fallback"}, {"reason"}}, rows) + '\n';
}

std::string drift_table(const Report& report) {
    const LaunchResult* first = report.first_diverging();
    if (!report.chained || first == nullptr) {
        return "";
    }
    std::vector<Cells> rows;
    for (const auto& [frame, drift] : drift_by_frame(report)) {
        rows.push_back({text("{}", frame), text("{}", drift.launches), text("{}", drift.differing_bytes),
                        decibel_cell(drift.image_psnr), decibel_cell(drift.buffer_psnr),
                        number_cell(drift.largest_ulps)});
    }
    return text("The first to diverge is {}. Drift:\n{}\n", launch_title(*first),
                render_used_columns({{"frame", to_right},
                                     {"launches", to_right},
                                     {"differing bytes", to_right},
                                     {"worst image", to_right},
                                     {"worst tensor", to_right},
                                     {"ulps", to_right}},
                                    rows));
}

std::string cost_table(const Report& report) {
    std::vector<Cells> rows;
    const std::size_t frames = drift_by_frame(report).size();
    double frame_seconds = 0;
    for (const StageSummary& stage : stages_of(report)) {
        const SideSummary& side = stage.replay;
        if (!side.timing && side.kernels.empty()) {
            continue;
        }
        frame_seconds += per_frame(frames, stage, side);
        rows.push_back(joined(
            {stage.name, side.backend, text("{}", stage.count), side.timing ? time_text(side.timing->median) : "",
             side.timing ? text("{:.1f}%", relative_spread(*side.timing) * 100) : ""},
            figure_cells(worst_figures(side.kernels))));
        for (std::size_t index = 0; side.kernels.size() > 1 && index < side.kernels.size(); ++index) {
            const KernelCost& kernel = side.kernels[index];
            rows.push_back(joined(
                {"  " + short_name(kernel.kernel, 38), "", "", kernel.seconds ? time_text(*kernel.seconds) : "", ""},
                figure_cells(kernel.figures)));
        }
    }
    if (frame_seconds != 0) {
        rows.push_back(joined({"a frame", "", "", time_text(frame_seconds), ""}, figure_cells({})));
    }
    const std::vector<Table::Column> columns = {
        {"stage"}, {"back end"}, {"count", to_right}, {"median", to_right}, {"spread", to_right}};
    return rows.empty() ? "" : render_used_columns(joined(columns, figure_columns()), rows) + '\n';
}

std::string baseline_report(std::span<const Report> reports) {
    std::vector<Cells> rows;
    std::set<std::string> devices;
    bool has_noise = false;
    for (const Report& report : reports) {
        const std::size_t frames = drift_by_frame(report).size();
        double before = 0;
        double after = 0;
        std::string archive = reports.size() == 1 ? "" : printable(report.archive);
        for (const StageSummary& stage : stages_of(report)) {
            const Cells row = baseline_row(stage);
            has_noise = has_noise || row[3].starts_with('~');
            rows.push_back(joined({std::exchange(archive, "")}, row));
            if (stage.reference.timing && stage.replay.timing) {
                before += per_frame(frames, stage, stage.reference);
                after += per_frame(frames, stage, stage.replay);
            }
        }
        if (before != 0) {
            rows.push_back({"", "a frame", time_text(before), time_text(after), change_text(before, after)});
            rows.back().resize(rows.front().size());
        }
        for (const DeviceUse& use : report.devices) {
            devices.insert(text("{}: {}\n", use.backend, printable(use.device)));
        }
    }
    std::vector<Table::Column> columns = {
        {"archive"}, {"stage"}, {"before", to_right}, {"after", to_right}, {"change", to_right}};
    columns = joined(joined(columns, figure_columns()), {{"output"}});
    std::string output = text("{} -> {}\n", printable(reports.front().reference), printable(reports.front().engine));
    for (const std::string& device : devices) {
        output += device;
    }
    output += rows.empty() ? "\n" : text("\n{}\n", render_used_columns(columns, rows));
    return output + (has_noise ? "~ is within the spread of the timed runs\n" : "") + claim_of(reports) + '\n';
}

}  // namespace d4r::compare
