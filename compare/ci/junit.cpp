// JUnit XML, in the dialect that Jenkins, GitLab and GitHub's test reporters all read.
#include "compare/ci/outline.h"
#include "formats/names.h"

namespace d4r::compare {
namespace {

// The text is UTF-8, since it comes from JSON. XML has no way to hold most control characters, U+FFFE or U+FFFF.
std::string xml_text(std::string_view words) {
    std::string escaped;
    for (std::size_t at = 0; at < words.size(); ++at) {
        const char character = words[at];
        if (const std::string_view next = words.substr(at, 3); next == "\xef\xbf\xbe" || next == "\xef\xbf\xbf") {
            escaped += '?';
            at += 2;
        } else if (std::string_view("<>&\"'").find(character) != std::string_view::npos) {
            escaped += text("&#{};", static_cast<int>(character));
        } else {
            escaped += static_cast<unsigned char>(character) < ' ' && character != '\n' ? '?' : character;
        }
    }
    return escaped;
}

std::string xml_lines(const std::vector<std::string>& lines) {
    std::string all;
    for (const std::string& line : lines) {
        all += line + '\n';
    }
    return xml_text(all);
}

enum class CaseOutcome { passed, failure, error, skipped };

class Suite {
public:
    void add_case(std::string_view group, std::string_view name, double seconds, CaseOutcome outcome,
                  std::string_view message, const std::vector<std::string>& details) {
        ++counts_.at(raw(outcome));
        seconds_ += seconds;
        cases_ +=
            text(R"(    <testcase classname="{}" name="{}" time="{:.6f}")", xml_text(group), xml_text(name), seconds);
        if (outcome == CaseOutcome::passed && details.empty()) {
            cases_ += "/>\n";
            return;
        }
        constexpr std::array elements = {"system-out", "failure", "error", "skipped"};
        const std::string attribute = outcome == CaseOutcome::passed ? "" : text(R"( message="{}")", xml_text(message));
        cases_ += text(">\n      <{0}{1}>{2}</{0}>\n    </testcase>\n", elements.at(raw(outcome)), attribute,
                       xml_lines(details));
    }

    std::string totals() const {
        return text(R"(tests="{}" failures="{}" errors="{}" skipped="{}" time="{:.6f}")",
                    counts_[0] + counts_[1] + counts_[2] + counts_[3], counts_[1], counts_[2], counts_[3], seconds_);
    }

    std::string render(const ArchiveOutline& archive) const {
        std::string properties;
        for (const auto& [name, value] : archive.facts) {
            properties += text("      <property name=\"{}\" value=\"{}\"/>\n", name, xml_text(value));
        }
        return text(
            "  <testsuite name=\"{}\" {}>\n{}{}{}  </testsuite>\n", xml_text(archive.name), totals(),
            properties.empty() ? "" : text("    <properties>\n{}    </properties>\n", properties), cases_,
            archive.warnings.empty() ? "" : text("    <system-err>{}</system-err>\n", xml_lines(archive.warnings)));
    }

private:
    std::array<std::uint64_t, raw(CaseOutcome::skipped) + 1> counts_{};
    double seconds_ = 0;
    std::string cases_;
};

CaseOutcome outcome_of(const LaunchOutline& launch) {
    if (launch.is_wrong) {
        return CaseOutcome::failure;
    }
    return launch.verdict == LaunchVerdict::error     ? CaseOutcome::error
           : launch.verdict == LaunchVerdict::skipped ? CaseOutcome::skipped
                                                      : CaseOutcome::passed;
}

}  // namespace

std::string junit_report(const Outline& outline) {
    std::string suites;
    std::vector<std::string> divergences;
    for (ArchiveOutline archive : outline.archives) {
        Suite suite;
        for (const LaunchOutline& launch : archive.launches) {
            const std::string message = launch.notes.empty() || launch.verdict == LaunchVerdict::different
                                            ? std::string(name_of(launch.verdict))
                                            : launch.notes.front();
            suite.add_case(short_name(launch.kernel, 200), text("launch {} (frame {})", launch.index, launch.frame),
                           launch.seconds, outcome_of(launch),
                           launch.lowest_psnr ? text("{}, PSNR {:.2f} dB", message, *launch.lowest_psnr) : message,
                           launch.notes);
        }
        archive.facts.emplace_back("psnr", archive.psnr_definition);
        suites += suite.render(archive);
        if (!archive.first_divergence.empty()) {
            divergences.push_back("first divergence: " + archive.first_divergence);
        }
    }
    Suite whole;
    constexpr std::array outcomes = {CaseOutcome::passed, CaseOutcome::failure, CaseOutcome::error};
    divergences.insert(divergences.begin(), outline.judgement.reason);
    whole.add_case("d4r", "verdict", 0, outcomes.at(raw(outline.judgement.verdict)), outline.judgement.reason,
                   divergences);
    return text("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"d4r\">\n{}{}</testsuites>\n",
                whole.render({"verdict"}), suites);
}

}  // namespace d4r::compare
