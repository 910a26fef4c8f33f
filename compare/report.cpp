// Verdicts: no false pass.
#include "compare/report.h"

#include <algorithm>

#include "formats/names.h"

namespace d4r::compare {
namespace {

template <typename Predicate>
const LaunchResult* first_where(const Report& report, Predicate predicate) {
    const auto found = std::find_if(report.launches.begin(), report.launches.end(), predicate);
    return found == report.launches.end() ? nullptr : &*found;
}

std::string launch_title(const LaunchResult& launch) {
    const std::string kernel = launch.kernel.empty() ? "" : short_name(launch.kernel, 60) + ", ";
    return text("launch {} ({}frame {})", launch.index, kernel, launch.frame);
}

Judgement failed_by(const Report& report, const LaunchResult& first) {
    const auto wrong = std::count_if(report.launches.begin(), report.launches.end(),
                                     [](const LaunchResult& launch) { return launch.is_wrong(); });
    const char* how = first.faulted                               ? "did not run to its end"
                      : first.verdict == LaunchVerdict::different ? "differs from the recording"
                                                                  : "fails --check";
    const std::string rest = wrong == 1 ? "" : text("; it is the first of {} wrong launches", wrong);
    return {RunVerdict::fail, text("{} {}{}", launch_title(first), how, rest)};
}

std::optional<std::string> reason_for_error(const Report& report) {
    const auto has = [](LaunchVerdict verdict) {
        return [verdict](const LaunchResult& launch) { return launch.verdict == verdict; };
    };
    if (const LaunchResult* launch = first_where(report, has(LaunchVerdict::error))) {
        return text("{} could not be replayed: {}", launch_title(*launch), printable(launch->message));
    }
    const LaunchResult* skipped = first_where(report, has(LaunchVerdict::skipped));
    const std::uint64_t skipped_count = report.count(LaunchVerdict::skipped);
    if (skipped != nullptr && skipped_count == report.launches.size() && !report.gates.allow_empty) {
        return text("nothing was compared: {} was skipped: {}", launch_title(*skipped), printable(skipped->message));
    }
    if (skipped != nullptr && !report.gates.allow_skipped) {
        return text("{} skipped, from {} on; --allow-skipped judges the others alone",
                    counted(skipped_count, "launch was", "launches were"), launch_title(*skipped));
    }
    if (!report.gaps.empty() && !report.gates.allow_incomplete) {
        return text("the archive is incomplete ({}); --allow-incomplete judges the launches that it has",
                    printable(report.gaps.front()));
    }
    if (report.launches.empty() && !report.gates.allow_empty) {
        return report.recorded_launches == 0
                   ? "the archive has no launches"
                   : text("the selection matches none of the archive's {}; d4r-archive info --list shows them",
                          counted(report.recorded_launches, "launch", "launches"));
    }
    return std::nullopt;
}

}  // namespace

std::string_view name_of(LaunchVerdict verdict) {
    constexpr std::array names = {"identical", "within", "different", "skipped", "error"};
    return names.at(raw(verdict));
}

std::string_view name_of(RunVerdict verdict) {
    constexpr std::array names = {"pass", "fail", "error"};
    return names.at(raw(verdict));
}

bool LaunchResult::changed_nothing() const {
    return was_compared() && std::none_of(resources.begin(), resources.end(),
                                          [](const ResourceResult& resource) { return resource.reference_wrote(); });
}

std::uint64_t Report::count(LaunchVerdict verdict) const {
    return std::count_if(launches.begin(), launches.end(),
                         [verdict](const LaunchResult& launch) { return launch.verdict == verdict; });
}

const LaunchResult* Report::first_wrong() const {
    return first_where(*this, [](const LaunchResult& launch) { return launch.is_wrong(); });
}

LaunchVerdict judge_resource(const Resource& resource, const Difference& difference, const Gates& gates) {
    if (difference.differing_bytes == 0) {
        return LaunchVerdict::identical;
    }
    // However small the error, writing an image that should be left alone, or not writing it at all, is no rounding.
    const bool both_wrote = std::max(difference.stray_bytes, difference.missed_bytes) < difference.written_bytes;
    const bool within = gates.min_psnr && resource.kind == ResourceKind::array && both_wrote &&
                        difference.non_finite_mismatches == 0 && psnr(difference, resource.shape) >= *gates.min_psnr;
    return within ? LaunchVerdict::within : LaunchVerdict::different;
}

Judgement judge(const Report& report) {
    if (!report.failure.empty()) {
        return {RunVerdict::error, printable(report.failure)};
    }
    if (const LaunchResult* wrong = report.first_wrong()) {
        return failed_by(report, *wrong);
    }
    if (auto reason = reason_for_error(report)) {
        return {RunVerdict::error, std::move(*reason)};
    }
    const std::uint64_t identical = report.count(LaunchVerdict::identical);
    const std::uint64_t within = report.count(LaunchVerdict::within);
    const std::uint64_t skipped = report.count(LaunchVerdict::skipped);
    std::string reason = text("{} byte-identical with the recording", counted(identical, "launch is", "launches are"));
    if (within != 0) {
        reason += text(", {} at {} dB or more", within, report.gates.min_psnr.value_or(0));
    }
    if (skipped != 0) {
        reason += text("; {} skipped", skipped);
    }
    return {RunVerdict::pass, identical + within == 0 ? "nothing was compared" : reason};
}

std::vector<std::string> caveats(const Report& report) {
    std::vector<std::string> lines;
    if (report.recording.driver_kind != DriverKind::nvidia && !report.launches.empty()) {
        lines.emplace_back(
            report.recording.driver_kind == DriverKind::software
                ? "The reference is not NVIDIA hardware: it was recorded on the software driver."
                : "The reference is not NVIDIA hardware: its arithmetic may differ from an NVIDIA GPU's.");
    }
    for (const std::string& gap : report.gaps) {
        lines.push_back(text("The archive is incomplete: {}.", printable(gap)));
    }
    const auto idle = std::count_if(report.launches.begin(), report.launches.end(),
                                    [](const LaunchResult& launch) { return launch.changed_nothing(); });
    if (idle != 0) {
        lines.push_back(text("{} changed nothing in the recording, so an empty kernel would pass there too.",
                             counted(idle, "launch", "launches")));
    }
    return lines;
}

}  // namespace d4r::compare
