// Puts the outcome of --bisect into words and into JSON.
#include "compare/first_divergence.h"

#include <algorithm>
#include <array>

#include "compare/report.h"
#include "formats/names.h"
#include "formats/output/terminal.h"
#include "formats/output/wording.h"

namespace d4r::compare {
namespace {

constexpr std::uint32_t lanes_in_warp = 32;
constexpr std::uint32_t context_lines_in_text = 2;

std::string hexadecimal_text(ValueType type, std::uint64_t bits, bool is_element) {
    const ValueLayout& layout = layout_of(type);
    return text("{:#0{}x}", bits, 2 + ((is_element ? layout.element_bits : layout.bits()) + 3) / 4);
}

std::string decoded_text(ValueType type, std::uint64_t bits, bool is_element) {
    return is_element ? element_text(type, bits) : value_text(type, bits);
}

std::string_view cause_phrase(DivergenceCause cause) {
    switch (cause) {
        case DivergenceCause::result: return "its operands agree and its result differs";
        case DivergenceCause::changed: return "its registers agree, but the instruction has been changed";
        case DivergenceCause::operand: return "it reads another register than the reference does";
        case DivergenceCause::guard: return "its guard lets it run on one side only";
        case DivergenceCause::branch: return "the thread takes another way here";
        case DivergenceCause::address: return "it accesses another address";
        case DivergenceCause::fusion: return "one side fuses it with a product, and the other rounds twice";
        case DivergenceCause::removed: return "the edited copy lacks it";
        case DivergenceCause::inserted: return "an instruction that only the edited copy has changes the value";
        case DivergenceCause::order: return "it sees another write than in the reference; a barrier may be missing";
        case DivergenceCause::fault: return "the launch ends here";
        case DivergenceCause::unknown: break;
    }
    return "";
}

std::string place_line(const FirstDivergence& found) {
    std::string place = text("block {}", position_text(found.block));
    if (found.depth > BisectDepth::block) {
        place += text(", thread {} (warp {}, lane {})", position_text(found.thread),
                      found.thread_number / lanes_in_warp, found.thread_number % lanes_in_warp);
    }
    return found.execution > 1 ? text("{}, execution {}", place, found.execution) : place;
}

std::string value_table(const FirstDivergence& found) {
    Table table({{"   "}, {""}, {"expected"}, {"actual"}, {""}});
    const auto add = [&](const char* role, const SidedValue& value) {
        const auto cell = [&](const std::optional<std::uint64_t>& bits) {
            return bits ? value_with_bits(value.type, *bits, value.is_element) : "-";
        };
        const std::optional<std::uint64_t> ulps = ulps_between(value);
        const bool agrees = value.expected == value.actual;
        table.add_row({text("  {}", role), printable(value.name), cell(value.expected),
                       agrees ? "the same" : cell(value.actual), ulps && !agrees ? counted(*ulps, "ulp") : ""});
    };
    for (const SidedValue& operand : found.operands) {
        add("operand", operand);
    }
    if (!found.result.name.empty()) {
        add("result", found.result);
    }
    return found.operands.empty() && found.result.name.empty() ? "" : table.render();
}

std::string listing_of(const FirstDivergence& found) {
    std::string listing;
    const std::uint32_t line = found.instruction.line;
    for (const PtxLine& shown : found.context) {
        if (shown.line + context_lines_in_text >= line && shown.line <= line + context_lines_in_text) {
            listing += text("  {} {:>6}  {}\n", shown.line == line ? '>' : ' ', shown.line, printable(shown.text));
        }
    }
    if (found.source.line != 0) {
        listing += text("  from {}:{}:{}\n", printable(found.source.file), found.source.line, found.source.column);
    }
    if (found.edited.line != 0) {
        listing += text("  in {}, line {}: {}\n", printable(found.edited_file), found.edited.line,
                        printable(found.edited.text));
    }
    return listing;
}

Json words_or_null(const std::string& words) {
    return words.empty() ? Json() : Json(words);
}

Json count_or_null(std::uint32_t number) {
    return number == 0 ? Json() : Json(number);
}

Json operand_json(const SidedValue& value) {
    return Json::object({{"name", value.name},
                         {"type", layout_of(value.type).name},
                         {"expected", value_json(value.type, value.expected)},
                         {"actual", value_json(value.type, value.actual)}});
}

Json ptx_line_json(const PtxLine& line) {
    return Json::object({{"line", line.line}, {"text", line.text}});
}

}  // namespace

std::string_view name_of(BisectDepth depth) {
    constexpr std::array names = {"launch", "block", "stage", "instruction"};
    return names.at(raw(depth));
}

std::string_view name_of(DivergenceCause cause) {
    constexpr std::array names = {"unknown", "result", "changed", "operand",  "guard", "branch",
                                  "address", "fusion", "removed", "inserted", "order", "fault"};
    return names.at(raw(cause));
}

std::optional<std::uint64_t> ulps_between(const SidedValue& value) {
    const ValueLayout& layout = layout_of(value.type);
    if (layout.kind != ValueLayout::Kind::floating || !value.expected || !value.actual) {
        return std::nullopt;
    }
    const FloatFormat format = layout.format;
    std::uint64_t largest = 0;
    for (unsigned index = 0; index < layout.elements; ++index) {
        const std::uint64_t one = layout.element(*value.expected, index);
        const std::uint64_t other = layout.element(*value.actual, index);
        if (one != other && (!format.is_finite(one) || !format.is_finite(other))) {
            return std::nullopt;
        }
        const std::uint64_t low = std::min(one & format.magnitude_mask(), other & format.magnitude_mask());
        const std::uint64_t high = std::max(one & format.magnitude_mask(), other & format.magnitude_mask());
        largest = std::max(largest, ((one ^ other) & format.sign_mask()) != 0 ? high + low : high - low);
    }
    return largest;
}

std::string place_text(const Resource& resource, std::uint64_t offset) {
    if (resource.kind != ResourceKind::array || !resource.shape.texel.is_known()) {
        return text("offset {} of resource {}", offset, raw(resource.id));
    }
    const Pixel pixel = pixel_at(resource.shape, offset);
    return text("pixel ({}, {}{}){}{} of resource {}", pixel.x, pixel.y,
                resource.shape.depth == 0 ? "" : text(", {}", pixel.slice),
                pixel.level == 0 ? "" : text(" of level {}", pixel.level),
                resource.shape.texel.channels == 1 ? "" : text(", channel {},", "rgba"[pixel.channel]),
                raw(resource.id));
}

std::string position_text(const Dimensions& position) {
    return text("({}, {}, {})", position.x, position.y, position.z);
}

std::string value_with_bits(ValueType type, std::uint64_t bits, bool is_element) {
    const ValueLayout& layout = layout_of(type);
    const std::string value = decoded_text(type, bits, is_element);
    const bool needs_bits = layout.kind == ValueLayout::Kind::floating || layout.elements > 1;
    return needs_bits ? text("{} ({})", value, hexadecimal_text(type, bits, is_element)) : value;
}

Json value_json(ValueType type, std::optional<std::uint64_t> bits, bool is_element) {
    if (!bits) {
        return {};
    }
    return Json::object(
        {{"bits", hexadecimal_text(type, *bits, is_element)}, {"value", decoded_text(type, *bits, is_element)}});
}

Json source_json(const SourcePlace& source) {
    return source.line == 0 ? Json()
                            : Json::object({{"file", source.file}, {"line", source.line}, {"column", source.column}});
}

const LaunchResult* bisected_launch(const Report& report) {
    const LaunchResult* first = nullptr;
    for (const LaunchResult& launch : report.launches) {
        if (launch.divergence && (report.chained || launch.is_wrong())) {
            return &launch;
        }
        first = first == nullptr && launch.divergence ? &launch : first;
    }
    return first;
}

std::string divergence_text(const Report& report) {
    const LaunchResult* const launch = bisected_launch(report);
    if (launch == nullptr || !launch->divergence) {
        return "";
    }
    constexpr std::size_t name_width = 80;
    const FirstDivergence& found = *launch->divergence;
    std::string lines = text("First divergence: launch {} ({})", launch->index, short_name(launch->kernel, name_width));
    if (found.depth == BisectDepth::stage) {
        lines += text(", stage {}", printable(found.stage));
    }
    if (found.depth == BisectDepth::instruction) {
        lines += text(", line {}: {}", found.instruction.line, cause_phrase(found.cause));
    }
    lines += '\n' + listing_of(found);
    if (found.depth >= BisectDepth::block) {
        lines += text("  {}\n", place_line(found));
    }
    lines += value_table(found);
    if (!found.expected_from.empty()) {
        lines += text("  expected: {}\n  actual: {}\n", printable(found.expected_from), printable(found.actual_from));
    }
    if (!found.symptom.empty()) {
        const char* verdict = !found.confirmed   ? ""
                              : *found.confirmed ? ", which is right once this line's results are the expected ones"
                                                 : ", which is still wrong if only this line's results are mended";
        lines += text("  followed back from {}{}\n", printable(found.symptom), verdict);
    }
    for (const std::string& note : found.notes) {
        lines += text("  {}\n", printable(note));
    }
    const std::string compiling =
        found.compile_seconds == 0 ? "" : text(", and {:.2f} s to compile probes", found.compile_seconds);
    return lines + text("  The search took {:.2f} s{}.\n\n", found.seconds, compiling);
}

Json divergence_json(const Report& report) {
    const LaunchResult* const launch = bisected_launch(report);
    if (launch == nullptr || !launch->divergence) {
        return {};
    }
    const FirstDivergence& found = *launch->divergence;
    const SidedValue& result = found.result;
    const bool has_result = !result.name.empty();
    const bool has_thread = found.depth > BisectDepth::block;
    Json edited;
    if (!found.edited_file.empty()) {
        edited = Json::object({{"file", found.edited_file},
                               {"line", count_or_null(found.edited.line)},
                               {"text", words_or_null(found.edited.text)}});
    }
    return Json::object({{"launch", launch->index},
                         {"kernel", launch->kernel},
                         {"line", count_or_null(found.instruction.line)},
                         {"register", words_or_null(found.register_name)},
                         {"depth", name_of(found.depth)},
                         {"cause", found.cause == DivergenceCause::unknown ? Json() : Json(name_of(found.cause))},
                         {"stage", words_or_null(found.stage)},
                         {"function", words_or_null(found.function)},
                         {"text", words_or_null(found.instruction.text)},
                         {"source", source_json(found.source)},
                         {"edited", edited},
                         {"block", found.depth >= BisectDepth::block ? json_of(found.block) : Json()},
                         {"thread", has_thread ? json_of(found.thread) : Json()},
                         {"warp", has_thread ? Json(found.thread_number / lanes_in_warp) : Json()},
                         {"lane", has_thread ? Json(found.thread_number % lanes_in_warp) : Json()},
                         {"execution", count_or_null(found.execution)},
                         {"type", has_result ? Json(layout_of(result.type).name) : Json()},
                         {"expected", value_json(result.type, result.expected, result.is_element)},
                         {"actual", value_json(result.type, result.actual, result.is_element)},
                         {"ulps", ulps_between(result)},
                         {"operands", Json::array_of(found.operands, operand_json)},
                         {"confirmed", found.confirmed},
                         {"symptom", words_or_null(found.symptom)},
                         {"expected_from", words_or_null(found.expected_from)},
                         {"actual_from", words_or_null(found.actual_from)},
                         {"notes", Json::array_of(found.notes)},
                         {"context", Json::array_of(found.context, ptx_line_json)},
                         {"seconds", found.seconds},
                         {"compile_seconds", found.compile_seconds}});
}

}  // namespace d4r::compare
