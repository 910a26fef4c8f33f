// What a launch's probes found, in words and in JSON.
#include <algorithm>

#include "compare/stage_difference.h"
#include "formats/names.h"
#include "formats/output/wording.h"

namespace d4r::compare {
namespace {

constexpr std::uint32_t threads_in_warp = 32;

std::string bits_text(ValueType type, std::uint64_t element) {
    return text("{:#0{}x}", element, 2 + (layout_of(type).element_bits + 3) / 4);
}

std::string element_and_bits_text(ValueType type, std::uint64_t element) {
    const std::string value = element_text(type, element);
    return layout_of(type).kind == ValueLayout::Kind::floating ? text("{} ({})", value, bits_text(type, element))
                                                               : value;
}

std::string outcome_text(const StageOutcome& stage) {
    const std::string extent = text("{} in {}", counted(stage.values, "value"), counted(stage.blocks, "block"));
    switch (stage.verdict) {
        case StageVerdict::dumped: return "dumped: " + extent;
        case StageVerdict::identical: return "identical: " + extent;
        case StageVerdict::not_emitted: return "not compared: one side does not have it";
        case StageVerdict::not_reached: return "not reached by any chosen thread";
        case StageVerdict::different: break;
    }
    return text("different: {} of {} values, in {} of {}{}", stage.differing_values, stage.values,
                stage.differing_blocks, counted(stage.blocks, "block"),
                stage.largest_ulps == 0 ? "" : text(", by at most {}", counted(stage.largest_ulps, "ulp")));
}

Json element_json(ValueType type, std::optional<std::uint64_t> element) {
    return element ? Json::object({{"bits", bits_text(type, *element)}, {"value", element_text(type, *element)}})
                   : Json();
}

Json mismatch_json(const StageMismatch& mismatch) {
    return Json::object({{"block", json_of(mismatch.block)},
                         {"execution", mismatch.execution},
                         {"thread", mismatch.thread},
                         {"lane", mismatch.thread % threads_in_warp},
                         {"register", mismatch.register_name},
                         {"part", mismatch.part},
                         {"type", layout_of(mismatch.type).name},
                         {"row", mismatch.row},
                         {"column", mismatch.column},
                         {"expected", element_json(mismatch.type, mismatch.expected)},
                         {"actual", element_json(mismatch.type, mismatch.actual)},
                         {"ulps", mismatch.ulps}});
}

Json stage_json(const StageOutcome& stage) {
    return Json::object({{"name", stage.name},
                         {"place", stage.place},
                         {"line", stage.line},
                         {"verdict", name_of(stage.verdict)},
                         {"blocks", stage.blocks},
                         {"values", stage.values},
                         {"differing_values", stage.differing_values},
                         {"differing_blocks", stage.differing_blocks},
                         {"largest_ulps", stage.largest_ulps},
                         {"misplaced", stage.misplaced.empty() ? Json() : Json(stage.misplaced)},
                         {"mismatches", Json::array_of(stage.mismatches, mismatch_json)}});
}

}  // namespace

std::string_view name_of(StageVerdict verdict) {
    constexpr std::string_view names[] = {"dumped", "identical", "different", "not_emitted", "not_reached"};
    return names[static_cast<std::size_t>(verdict)];
}

std::string mismatch_text(const StageMismatch& mismatch) {
    const ValueLayout& layout = layout_of(mismatch.type);
    std::string line = text("block ({}, {}, {}), ", mismatch.block.x, mismatch.block.y, mismatch.block.z);
    line += mismatch.execution == 1 ? "" : text("execution {}, ", mismatch.execution);
    if (mismatch.row && mismatch.column) {
        line += text("row {}, column {}, ", *mismatch.row, *mismatch.column);
    }
    line += text("thread {} (lane {}), {}{} as {}: ", mismatch.thread, mismatch.thread % threads_in_warp,
                 mismatch.register_name, layout.elements == 1 ? "" : text("[{}]", mismatch.part), layout.name);
    line += text("expected {}, got {}",
                 mismatch.expected ? element_and_bits_text(mismatch.type, *mismatch.expected) : "nothing",
                 mismatch.actual ? element_and_bits_text(mismatch.type, *mismatch.actual) : "nothing");
    if (mismatch.ulps && layout.kind == ValueLayout::Kind::floating) {
        line += ", " + counted(*mismatch.ulps, "ulp");
    }
    return line;
}

std::vector<std::string> probe_lines(const ProbeReport& report) {
    std::vector<std::string> lines;
    if (!report.stages.empty()) {
        lines.push_back(report.reference.empty() ? text("stages of {}:", report.replay)
                                                 : text("stages of {} against {}:", report.replay, report.reference));
    }
    const auto where = [](const StageOutcome& stage) { return stage.line == 0 ? "" : text("line {}", stage.line); };
    std::size_t name_width = 0;
    std::size_t place_width = 0;
    for (const StageOutcome& stage : report.stages) {
        name_width = std::max(name_width, stage.name.size());
        place_width = std::max(place_width, where(stage).size());
    }
    constexpr std::size_t most_previews = 4;
    for (const StageOutcome& stage : report.stages) {
        lines.push_back(
            text("  {:<{}}  {:<{}}  {}", stage.name, name_width, where(stage), place_width, outcome_text(stage)));
        for (std::size_t index = 0; index < stage.preview.size() && report.stages.size() <= most_previews; ++index) {
            lines.push_back("    " + stage.preview[index]);
        }
    }
    if (const StageOutcome* first = report.first_different()) {
        lines.push_back(text("the first stage to differ is {}{}:", first->name,
                             first->place.empty() ? "" : text(" ({})", first->place)));
        for (const StageMismatch& mismatch : first->mismatches) {
            lines.push_back("  " + mismatch_text(mismatch));
        }
        if (!first->misplaced.empty()) {
            lines.push_back("  the values are right but misplaced: " + first->misplaced);
        }
    }
    lines.insert(lines.end(), report.notes.begin(), report.notes.end());
    if (!report.error.empty()) {
        lines.push_back("it could not be probed: " + report.error);
    }
    for (std::string& line : lines) {
        line = printable(line);
    }
    return lines;
}

Json probe_json(const ProbeReport& report) {
    const StageOutcome* first = report.first_different();
    return Json::object({{"replay", report.replay},
                         {"reference", report.reference.empty() ? Json() : Json(report.reference)},
                         {"first_different", first == nullptr ? Json() : Json(first->name)},
                         {"changed_result", report.changed_result},
                         {"error", report.error.empty() ? Json() : Json(report.error)},
                         {"notes", Json::array_of(report.notes)},
                         {"stages", Json::array_of(report.stages, stage_json)}});
}

}  // namespace d4r::compare
