// The report for people: a table of launches, a line for each thing that is wrong, and the verdict last.
#include <algorithm>
#include <functional>
#include <set>

#include "compare/summaries.h"
#include "formats/names.h"
#include "formats/output/terminal.h"
#include "formats/output/wording.h"

namespace d4r::compare {
namespace {

constexpr std::size_t kernel_width = 48;
constexpr std::size_t longest_full_table = 100;
constexpr std::size_t most_problems_listed = 30;
constexpr std::size_t most_resets_listed = 4;
constexpr auto right = Table::Align::right;

std::string pixel_text(const ImageShape& shape, std::uint64_t offset) {
    const Pixel pixel = pixel_at(shape, offset);
    std::string place = shape.depth == 0 ? text("pixel ({}, {})", pixel.x, pixel.y)
                                         : text("pixel ({}, {}, {})", pixel.x, pixel.y, pixel.slice);
    if (shape.level_count() > 1) {
        place += text(" of level {}", pixel.level);
    }
    if (shape.texel.channels > 1 && shape.texel.format != ChannelFormat::unorm10_10_10_2) {
        place += text(", channel {}", "rgba"[pixel.channel]);
    }
    return place;
}

std::string numbers_line(const NumberDifference& numbers) {
    const TypedRange& part = numbers.part;
    const std::string start = text(
        "{} at offset {}: {} of {} {}, first at index {} ({:.9g} became {:.9g})", name_of(part.type), part.range.offset,
        numbers.differing_values, counted(numbers.written_values, "value"),
        numbers.differing_values == 1 ? "differs" : "differ",
        (numbers.first_offset - part.range.offset) / size_of(part.type), numbers.first_expected, numbers.first_actual);
    if (numbers.has_non_finite_mismatch()) {
        return text("{}; {} and {} do not match", start, counted(numbers.nan_mismatches, "NaN"),
                    counted(numbers.infinity_mismatches, "infinity", "infinities"));
    }
    return text("{}; PSNR {:.2f} dB, by at most {:.4g} and {}", start, psnr(numbers), numbers.largest_error,
                counted(numbers.largest_ulps, "ulp"));
}

std::string reset_line(const Reset& reset) {
    constexpr std::array causes = {"an upload", "a write from outside the driver", "a launch that was not replayed"};
    return text("{} reset bytes {} to {} of resource {} to the recording", causes.at(raw(reset.cause)),
                reset.range.offset, reset.range.end() - 1, raw(reset.resource));
}

std::vector<std::string> difference_lines(const Resource& resource, const Difference& difference, bool by_recording) {
    const char* reference = by_recording ? "the recorded launch" : "the reference";
    const bool image = resource.kind == ResourceKind::array;
    std::vector<std::string> lines = {
        text("{} of {} {}, first at {}: {} {:#04x}, replayed {:#04x}", difference.differing_bytes,
             counted(difference.written_bytes, "written byte"), difference.differing_bytes == 1 ? "differs" : "differ",
             image ? pixel_text(resource.shape, difference.first_offset) : text("offset {}", difference.first_offset),
             by_recording ? "recorded" : "expected", difference.first_expected, difference.first_actual)};
    for (const NumberDifference& numbers : difference.typed) {
        if (numbers.differing_values != 0) {
            lines.push_back(numbers_line(numbers));
        }
    }
    if (difference.non_finite_mismatches != 0) {
        lines.push_back(text("{} NaN or infinite on one side, first at {}",
                             counted(difference.non_finite_mismatches, "value is", "values are"),
                             pixel_text(resource.shape, difference.first_non_finite_offset)));
    } else if (image) {
        lines.push_back(text("PSNR {:.2f} dB; {}, by at most {:.4g} and {}", psnr(difference, resource.shape),
                             counted(difference.differing_texels, "pixel differs", "pixels differ"),
                             difference.largest_error, counted(difference.largest_ulps, "ulp")));
    }
    if (difference.started_apart) {
        return lines;
    }
    if (difference.missed_bytes == difference.written_bytes) {
        lines.emplace_back("the replay left it unchanged");
    } else if (difference.stray_bytes == difference.written_bytes) {
        lines.push_back(text("{} left it unchanged", reference));
    } else if (difference.stray_bytes * 2 >= difference.differing_bytes && !image) {
        // A few are to be expected among other differences: wherever the recorded launch stored the value that it
        // found.
        lines.push_back(
            text("{} outside what {} changed", counted(difference.stray_bytes, "byte lies", "bytes lie"), reference));
    }
    return lines;
}

std::string duration_text(double seconds) {
    return seconds < 10 ? text("{:.3f} ms", seconds * 1e3) : text("{:.1f} s", seconds);
}

bool needs_attention(const LaunchResult& launch) {
    return launch.verdict != LaunchVerdict::identical || launch.is_wrong() || !launch.flaws.empty() ||
           !launch.resets.empty() || launch.probes;
}

class TextReport {
public:
    TextReport(const Report& report, const TextStyle& style) : report_(report), style_(style) {}

    std::string render() {
        add_heading();
        if (style_.every_launch || report_.launches.size() <= longest_full_table) {
            add_launches([](const LaunchResult&) { return true; }, SIZE_MAX);
        } else {
            add_kernels();
            // Skipped launches must not push the wrong ones off the list.
            const bool any_wrong = report_.first_wrong() != nullptr;
            add_launches(
                [=](const LaunchResult& launch) { return any_wrong ? launch.is_wrong() : needs_attention(launch); },
                most_problems_listed);
        }
        output_ += fallback_table(report_) + drift_table(report_) + cost_table(report_);
        add_ignored();
        if (shows_psnr_) {
            output_ +=
                text("PSNR is \"{}\": all channels, unclipped, with the format's range as the peak (1 for floats).\n",
                     psnr_definition);
        }
        for (const std::string& caveat : caveats(report_)) {
            output_ += caveat + '\n';
        }
        return output_ + verdict_line(judge(report_), style_);
    }

private:
    std::string paint(std::string_view characters, Colour colour) const {
        return coloured(characters, style_.colour ? colour : Colour::none);
    }

    const std::string& kernel_cell(const std::string& kernel) {
        const auto [known, is_new] = short_names_.try_emplace(kernel);
        if (is_new) {
            known->second = short_name(kernel, kernel_width);
        }
        return known->second;
    }

    void add_heading() {
        output_ += text("{}: recorded on {}\n", printable(report_.archive), device_text(report_.recording));
        std::string devices;
        for (const DeviceUse& use : report_.devices) {
            const bool with_numerics = use.backend == "cpu" && !report_.numerics.empty();
            devices += text("{}{}: {}{}", devices.empty() ? "" : "; ", use.backend, printable(use.device),
                            with_numerics ? text(", {} numerics", report_.numerics) : "");
        }
        if (!devices.empty()) {
            output_ += text("{} of {} replayed on {}\n", report_.launches.size(),
                            counted(report_.recorded_launches, "launch", "launches"), devices);
        }
        std::string modes = report_.engine.empty() ? "" : text(", engine {}", printable(report_.engine));
        modes += report_.chained ? ", chained" : "";
        modes += report_.poison ? ", with poison" : "";
        modes += report_.repeat > 1 ? text(", {} times each", report_.repeat) : "";
        if (!modes.empty() || report_.reference_kind != ReferenceKind::recorded) {
            output_ += text("compared with {}{}\n", report_.reference_name(), modes);
        }
        output_ += '\n';
    }

    void add_ignored() {
        std::set<std::string> lines;
        for (const LaunchResult& launch : report_.launches) {
            for (std::size_t index = 0; !launch.follows_in_run() && index < launch.ignored.size(); ++index) {
                lines.insert(text("Ignored in {}: {}.\n", kernel_cell(launch.kernel), launch.ignored[index]));
            }
        }
        for (const std::string& line : lines) {
            output_ += line;
        }
    }

    void add_kernels() {
        std::vector<std::string> order;
        std::map<std::string, std::array<std::uint64_t, raw(LaunchVerdict::error) + 1>> counts;
        for (const LaunchResult& launch : report_.launches) {
            const auto [entry, is_new] = counts.try_emplace(launch.kernel);
            if (is_new) {
                order.push_back(launch.kernel);
            }
            ++entry->second.at(raw(launch.verdict));
        }
        Table table({{"kernel"},
                     {"identical", right},
                     {"within", right},
                     {"different", right},
                     {"skipped", right},
                     {"error", right}});
        for (const std::string& kernel : order) {
            std::vector<std::string> cells = {kernel_cell(kernel)};
            for (const std::uint64_t count : counts[kernel]) {
                cells.push_back(count == 0 ? "-" : text("{}", count));
            }
            table.add_row(std::move(cells));
        }
        output_ += table.render() + '\n';
    }

    void add_launches(const std::function<bool(const LaunchResult&)>& wanted, std::size_t most) {
        std::vector<Table::Column> columns = {{"launch", right}, {"frame", right}, {"kernel"},
                                              {"verdict"},       {"time", right},  {"written"}};
        if (!report_.engine.empty()) {
            columns.push_back({"ran as"});
        }
        Table table(std::move(columns));
        std::size_t listed = 0;
        std::size_t left_out = 0;
        for (const LaunchResult& launch : report_.launches) {
            if (wanted(launch) && listed < most) {
                add_launch(table, launch);
                ++listed;
            } else if (needs_attention(launch)) {
                ++left_out;
            }
        }
        if (listed != 0) {
            output_ += table.render() + '\n';
        }
        if (left_out != 0) {
            output_ += text("{} more not listed; --all lists every launch.\n", left_out);
        }
    }

    void add_launch(Table& table, const LaunchResult& launch) {
        const auto written = std::count_if(launch.resources.begin(), launch.resources.end(),
                                           [](const ResourceResult& resource) { return resource.reference_wrote(); });
        std::string written_cell;
        if (launch.follows_in_run()) {
            written_cell = text("with launch {}", launch.run_first);
        } else if (launch.was_compared()) {
            written_cell = written == 0 ? paint("nothing", Colour::yellow)
                                        : text("{} of {}", written, counted(launch.resources.size(), "resource"));
        }
        const Colour colour = launch.is_wrong() || launch.verdict == LaunchVerdict::error ? Colour::red
                              : launch.verdict == LaunchVerdict::skipped                  ? Colour::yellow
                                                                                          : Colour::green;
        std::vector<std::string> cells = {text("{}", launch.index),
                                          text("{}", launch.frame),
                                          kernel_cell(launch.kernel),
                                          paint(name_of(launch.verdict), colour),
                                          launch.seconds ? duration_text(*launch.seconds) : "",
                                          written_cell};
        if (!report_.engine.empty()) {
            cells.push_back(
                text("{} on {}", launch.entry.empty() ? "recorded" : printable(launch.entry), launch.backend));
        }
        table.add_row(std::move(cells));
        add_notes(table, launch);
    }

    void add_notes(Table& table, const LaunchResult& launch) {
        const auto note = [&table](const std::string& line) { table.add_note(2, "  " + printable(line)); };
        const std::size_t listed_resets = style_.every_launch ? SIZE_MAX : most_resets_listed;
        for (std::size_t index = 0; index < std::min(launch.resets.size(), listed_resets); ++index) {
            note("before it, " + reset_line(launch.resets[index]));
        }
        if (launch.resets.size() > listed_resets) {
            note(text("and {} more; --all lists them", launch.resets.size() - listed_resets));
        }
        // A compiler's message has many lines, and is the same for every launch of its kernel.
        const bool is_long = launch.message.find('\n') != std::string::npos;
        const bool is_repeat = is_long && !long_messages_.insert(launch.message).second;
        for (std::string_view rest = launch.follows_in_run() ? std::string_view() : launch.message; !rest.empty();) {
            const std::string line(rest.substr(0, rest.find('\n')));
            note(line);
            rest.remove_prefix(is_repeat ? rest.size() : std::min(line.size() + 1, rest.size()));
        }
        if (!launch.variation.empty()) {
            note(launch.variation);
        }
        for (const std::string& line : launch.caps.exceeded) {
            note(line);
        }
        for (const Flaw& flaw : launch.flaws) {
            note(text("{}: {}", d4r::name_of(flaw.kind), flaw.reason));
        }
        for (const Finding& finding : launch.findings) {
            const auto place = [](Dimensions at) { return text("({}, {}, {})", at.x, at.y, at.z); };
            note(text("line {}: block {}, thread {}: {}", finding.line, place(finding.block), place(finding.thread),
                      finding.message));
        }
        for (const ResourceResult& result : launch.resources) {
            if (result.difference) {
                const Resource& resource = report_.resources.at(result.use.resource);
                note(text("resource {} ({}, from {}):", raw(resource.id), description_of(resource),
                          route_text(result.use)));
                for (const std::string& line : difference_lines(resource, *result.difference,
                                                                report_.reference_kind == ReferenceKind::recorded)) {
                    note("  " + line);
                }
                shows_psnr_ = shows_psnr_ || resource.kind == ResourceKind::array;
            }
        }
        for (const std::string& line : launch.probes ? probe_lines(*launch.probes) : std::vector<std::string>()) {
            note(line);
        }
        for (const std::string& suspect : launch.suspects) {
            if (long_messages_.insert(launch.kernel + suspect).second) {
                note("suspect: " + suspect);
            }
        }
        if (launch.verdict == LaunchVerdict::different && !launch.follows_in_run() && !launch.tolerance.is_exact()) {
            note("its gate: " + tolerance_text(launch.tolerance));
        }
    }

    const Report& report_;
    const TextStyle& style_;
    std::string output_;
    std::map<std::string, std::string> short_names_;
    std::set<std::string> long_messages_;
    bool shows_psnr_ = false;
};

}  // namespace

std::string verdict_line(const Judgement& judgement, const TextStyle& style) {
    const bool passed = judgement.verdict == RunVerdict::pass;
    const char* word = passed ? "PASS" : judgement.verdict == RunVerdict::fail ? "FAIL" : "ERROR";
    const Colour colour = passed ? Colour::green : Colour::red;
    return text("{}: {}\n", coloured(word, style.colour ? colour : Colour::none), judgement.reason);
}

std::string text_report(const Report& report, const TextStyle& style) {
    return TextReport(report, style).render();
}

}  // namespace d4r::compare
