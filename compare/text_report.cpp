// The report for people: a table of launches, a line for each thing that is wrong, and the verdict last.
#include <algorithm>
#include <functional>
#include <set>

#include "compare/summaries.h"
#include "compare/wording.h"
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

std::string reset_line(const Reset& reset) {
    constexpr std::array causes = {"an upload", "a write from outside the driver", "a launch that was not replayed"};
    return text("{} reset bytes {} to {} of resource {} to the recording", causes.at(raw(reset.cause)),
                reset.range.offset, reset.range.end() - 1, raw(reset.resource));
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
        add_unpaired();
        if (shows_psnr_) {
            output_ += text("PSNR is \"{}\": {}.\n", name_of(report_.gates.psnr), description_of(report_.gates.psnr));
        }
        if (shows_tensor_psnr_ && report_.gates.psnr.peak != PsnrDefinition::Peak::given) {
            output_ += "A typed buffer's PSNR has the reference's largest magnitude as the peak.\n";
        }
        for (const std::string& caveat : caveats(report_)) {
            output_ += caveat + '\n';
        }
        const std::string divergence = divergence_text(report_);
        output_ += divergence.empty() || output_.ends_with("\n\n") ? divergence : '\n' + divergence;
        return output_ + verdict_line(judge(report_), style_);
    }

    std::vector<std::string> notes_of(const LaunchResult& launch) {
        std::vector<std::string> lines;
        add_notes([&lines](const std::string& line) { lines.push_back(printable(line)); }, launch);
        return lines;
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

    void add_unpaired() {
        const std::size_t listed =
            std::min(report_.unpaired.size(), style_.every_launch ? SIZE_MAX : most_problems_listed);
        for (const Unpaired& launch : std::span(report_.unpaired).first(listed)) {
            output_ += text("Unpaired: {}.\n", unpaired_text(report_, launch));
        }
        if (listed != report_.unpaired.size()) {
            output_ += text("{} more unpaired; --all lists them.\n", report_.unpaired.size() - listed);
        }
    }

    void add_heading() {
        if (!report_.is_replay) {
            output_ += text("{} compared with {}{}\n\n", printable(report_.archive), report_.reference_name(),
                            report_.frame_offset == 0 ? "" : text(", at a frame offset of {}", report_.frame_offset));
            return;
        }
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
        modes += report_.shard ? text(", shard {} of {}", report_.shard->index, report_.shard->count) : "";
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
        std::size_t listed = 0;
        for (const std::string& line : lines) {
            output_ += style_.every_launch || listed++ < most_problems_listed ? line : "";
        }
        if (listed > most_problems_listed) {
            output_ += text("{} more ignored; --all lists them.\n", listed - most_problems_listed);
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
        std::vector<Table::Column> columns = {{"launch", right},
                                              {"frame", right},
                                              {"kernel"},
                                              {"verdict"},
                                              {report_.is_replay ? "time" : "paired with", right},
                                              {"written"}};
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
                                          launch.seconds            ? duration_text(*launch.seconds)
                                          : launch.other_index != 0 ? text("{}", launch.other_index)
                                                                    : "",
                                          written_cell};
        if (!report_.engine.empty()) {
            cells.push_back(
                text("{} on {}", launch.entry.empty() ? "recorded" : printable(launch.entry), launch.backend));
        }
        table.add_row(std::move(cells));
        for (const std::string& line : notes_of(launch)) {
            table.add_note(2, "  " + line);
        }
    }

    void add_notes(const std::function<void(const std::string&)>& note, const LaunchResult& launch) {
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
                // No tool recorded a plain file, and no argument leads to it.
                const bool is_file = !report_.is_replay && report_.recording.tool_version.empty();
                note(text("resource {} ({}{}):", raw(resource.id), description_of(resource),
                          is_file ? "" : ", from " + route_text(result.use)));
                for (const std::string& line : difference_lines(report_, resource, *result.difference)) {
                    note("  " + line);
                }
                if (launch.tolerance.limits_values() && result.verdict == LaunchVerdict::different &&
                    resource.kind != ResourceKind::array && result.difference->typed.empty()) {
                    note("  the gate limits values, and these bytes have no type; give one, as in --type f32");
                }
                shows_psnr_ =
                    shows_psnr_ || resource.kind == ResourceKind::array ||
                    (!result.difference->typed.empty() && report_.gates.psnr.peak == PsnrDefinition::Peak::given);
                shows_tensor_psnr_ = shows_tensor_psnr_ || !result.difference->typed.empty();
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
    bool shows_tensor_psnr_ = false;
};

}  // namespace

std::string verdict_line(const Judgement& judgement, const TextStyle& style) {
    const bool passed = judgement.verdict == RunVerdict::pass;
    const char* word = passed ? "PASS" : judgement.verdict == RunVerdict::fail ? "FAIL" : "ERROR";
    const Colour colour = passed ? Colour::green : Colour::red;
    return text("{}: {}\n", coloured(word, style.colour ? colour : Colour::none), judgement.reason);
}

std::vector<std::string> launch_notes(const Report& report, const LaunchResult& launch) {
    return TextReport(report, {}).notes_of(launch);
}

std::string text_report(const Report& report, const TextStyle& style) {
    return TextReport(report, style).render();
}

}  // namespace d4r::compare
