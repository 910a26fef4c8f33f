// Verdicts: no false pass.
#include "compare/report.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "compare/summaries.h"
#include "compare/wording.h"
#include "formats/names.h"

namespace d4r::compare {
namespace {

template <typename Predicate>
const LaunchResult* first_where(const Report& report, Predicate predicate) {
    const auto found = std::find_if(report.launches.begin(), report.launches.end(), predicate);
    return found == report.launches.end() ? nullptr : &*found;
}

std::string fault_text(const Report& report, const LaunchResult& launch) {
    if (launch.faulted) {
        return "did not run to its end";
    }
    if (!launch.variation.empty()) {
        return "varies from run to run";
    }
    if (launch.verdict == LaunchVerdict::different) {
        return text("differs from {}", report.reference_name());
    }
    if (launch.probes && launch.probes->fails) {
        return text("differs from {} at stage {}", printable(launch.probes->reference),
                    printable(launch.probes->first_different()->name));
    }
    return launch.findings.empty() ? text("is over a cap: {}", launch.caps.exceeded.front()) : "fails --check";
}

Judgement failed_by(const Report& report, const LaunchResult& first) {
    const auto wrong = std::count_if(report.launches.begin(), report.launches.end(), [](const LaunchResult& launch) {
        return launch.is_wrong() && !launch.follows_in_run();
    });
    const std::string rest = wrong == 1 ? "" : text("; it is the first of {} wrong launches", wrong);
    return {RunVerdict::fail, text("{} {}{}", launch_title(first), fault_text(report, first), rest)};
}

std::string fallback_reason_of(const Report& report, const LaunchResult& launch) {
    const bool by_baseline = launch.fallback_reason.empty() && report.reference_kind == ReferenceKind::engine &&
                             launch.reference && !launch.reference->fallback_reason.empty();
    return by_baseline ? text("in the baseline, {}", launch.reference->fallback_reason) : launch.fallback_reason;
}

bool keeps(const Tolerance& tolerance, double decibels, std::uint64_t ulps, double error, double mean) {
    return decibels >= tolerance.min_psnr.value_or(-INFINITY) && ulps <= tolerance.max_ulps.value_or(UINT64_MAX) &&
           error <= tolerance.max_error.value_or(INFINITY) && mean <= tolerance.max_mean_error.value_or(INFINITY);
}

bool is_within(const Resource& resource, const Difference& difference, const Tolerance& tolerance) {
    // However small the error, writing what should be left alone, or not writing it at all, is no rounding.
    // A replay that started apart may have had to write where the reference had not.
    const bool both_wrote = difference.missed_bytes < difference.written_bytes &&
                            (difference.stray_bytes < difference.written_bytes || difference.started_apart);
    const double share =
        static_cast<double>(difference.differing_bytes) / static_cast<double>(difference.written_bytes);
    if (tolerance.is_exact() || !both_wrote || share > tolerance.max_differing_share.value_or(1)) {
        return false;
    }
    if (resource.kind == ResourceKind::array) {
        const bool keeps_ssim = !tolerance.min_ssim || (difference.ssim && *difference.ssim >= *tolerance.min_ssim);
        return difference.non_finite_mismatches == 0 && keeps_ssim &&
               keeps(tolerance, psnr(difference, resource.shape), difference.largest_ulps, difference.largest_error,
                     mean_error(difference, resource.shape));
    }
    if (!tolerance.limits_values() && !tolerance.max_differing_share) {
        return false;
    }
    std::uint64_t untyped_bytes = difference.differing_bytes;
    for (const NumberDifference& numbers : difference.typed) {
        if (numbers.has_non_finite_mismatch() ||
            !keeps(tolerance, psnr(numbers), numbers.largest_ulps, numbers.largest_error, mean_error(numbers))) {
            return false;
        }
        untyped_bytes -= numbers.differing_bytes;
    }
    // A limit on values cannot be checked for bytes that have no type, and adding a limit must never loosen a gate.
    return untyped_bytes == 0 || tolerance == Tolerance{.max_differing_share = tolerance.max_differing_share};
}

std::string passing_reason(const Report& report) {
    const std::uint64_t identical = report.count(LaunchVerdict::identical);
    const std::uint64_t within = report.count(LaunchVerdict::within);
    if (identical + within == 0) {
        return report.shard ? text("shard {} of {} has no launches", report.shard->index, report.shard->count)
                            : "nothing was compared";
    }
    std::string reason =
        text("{} byte-identical with {}", counted(identical, "launch is", "launches are"), report.reference_name());
    const bool has_own_gates =
        first_where(report, [&report](const LaunchResult& launch) {
            return launch.verdict == LaunchVerdict::within && launch.tolerance != Tolerance{report.gates.min_psnr};
        }) != nullptr;
    if (has_own_gates) {
        reason += text(", {} within {}", within, within == 1 ? "its gate" : "their gates");
    } else if (within != 0) {
        reason += text(", {} at {} dB or more", within, report.gates.min_psnr.value_or(0));
    }
    if (report.shard) {
        reason += text(", in shard {} of {}", report.shard->index, report.shard->count);
    }
    return reason + qualifications({&report, 1});
}

std::optional<std::string> weak_reference(const Report& report) {
    if (report.has_nvidia_reference() || report.launches.empty() || report.reference_kind == ReferenceKind::engine) {
        return std::nullopt;
    }
    if (!report.is_replay && report.reference_driver == DriverKind::other) {
        return std::nullopt;
    }
    const bool is_recorded = report.reference_kind == ReferenceKind::recorded;
    if ((is_recorded ? report.recording.driver_kind : report.reference_driver) != DriverKind::software) {
        return "its arithmetic may differ from an NVIDIA GPU's";
    }
    return is_recorded ? "it was recorded on the software driver" : "the CPU executor computed it";
}

std::optional<std::string> reason_for_error(const Report& report) {
    const auto has = [](LaunchVerdict verdict) {
        return [verdict](const LaunchResult& launch) { return launch.verdict == verdict; };
    };
    if (const LaunchResult* launch = first_where(report, has(LaunchVerdict::error))) {
        return text("{} could not be {}: {}", launch_title(*launch), report.is_replay ? "replayed" : "compared",
                    printable(launch->message));
    }
    if (const LaunchResult* launch =
            first_where(report, [](const LaunchResult& each) { return each.probes && !each.probes->error.empty(); })) {
        return text("{} could not be probed: {}", launch_title(*launch), printable(launch->probes->error));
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
    const LaunchResult* capped =
        first_where(report, [](const LaunchResult& launch) { return !launch.caps.unchecked.empty(); });
    if (capped != nullptr && !report.gates.allow_unchecked_caps) {
        return text("{} has a cap, but the {} back end does not tell {}; --allow-unchecked-caps judges it without",
                    launch_title(*capped), capped->backend, capped->caps.unchecked.front());
    }
    if (!report.gaps.empty() && !report.gates.allow_incomplete) {
        return text("the archive is incomplete ({}); --allow-incomplete judges the launches that it has",
                    printable(report.gaps.front()));
    }
    const bool others_have_some = report.shard && report.shard->total_launches != 0;
    if (report.launches.empty() && !report.gates.allow_empty && !others_have_some) {
        if (!report.is_replay && !report.unpaired.empty()) {
            return "nothing was compared: no launch has a partner";
        }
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

std::string_view name_of(ResetCause cause) {
    constexpr std::array names = {"upload", "outside", "not_replayed"};
    return names.at(raw(cause));
}

bool LaunchResult::changed_nothing() const {
    return was_compared() && !follows_in_run() &&
           std::none_of(resources.begin(), resources.end(),
                        [](const ResourceResult& resource) { return resource.reference_wrote(); });
}

std::uint64_t Report::count(LaunchVerdict verdict) const {
    return std::count_if(launches.begin(), launches.end(),
                         [verdict](const LaunchResult& launch) { return launch.verdict == verdict; });
}

const LaunchResult* Report::first_wrong() const {
    return first_where(*this, [](const LaunchResult& launch) { return launch.is_wrong(); });
}

const LaunchResult* Report::first_diverging() const {
    return first_where(*this, [](const LaunchResult& launch) {
        return launch.was_compared() && launch.verdict != LaunchVerdict::identical;
    });
}

std::string Report::reference_name() const {
    if (reference_kind == ReferenceKind::recorded) {
        return "the recording";
    }
    return reference_kind == ReferenceKind::backend ? text("the {} back end", reference) : printable(reference);
}

bool Report::has_nvidia_reference() const {
    return (reference_kind == ReferenceKind::recorded ? recording.driver_kind : reference_driver) == DriverKind::nvidia;
}

LaunchVerdict judge_resource(const Resource& resource, const Difference& difference, const Tolerance& tolerance) {
    if (difference.differing_bytes == 0) {
        return LaunchVerdict::identical;
    }
    return is_within(resource, difference, tolerance) ? LaunchVerdict::within : LaunchVerdict::different;
}

Judgement judge(const Report& report) {
    if (!report.failure.empty()) {
        return {RunVerdict::error, printable(report.failure)};
    }
    if (const LaunchResult* wrong = report.first_wrong()) {
        return failed_by(report, *wrong);
    }
    for (const LaunchResult& launch : report.launches) {
        if (const std::string reason = fallback_reason_of(report, launch);
            report.gates.require_native && !reason.empty()) {
            return {RunVerdict::fail,
                    text("{} is not native (--require-native): {}", launch_title(launch), printable(reason))};
        }
    }
    if (!report.unpaired.empty() && !report.gates.allow_unpaired) {
        const std::size_t more = report.unpaired.size() - 1;
        return {
            RunVerdict::fail,
            text("{}{}; --allow-unpaired judges the pairs alone", unpaired_text(report, report.unpaired.front()),
                 more == 0 ? "" : text(", and {} no partner", counted(more, "more launch has", "more launches have")))};
    }
    if (auto reason = reason_for_error(report)) {
        return {RunVerdict::error, std::move(*reason)};
    }
    return {RunVerdict::pass, passing_reason(report)};
}

Judgement judge(std::span<const Report> reports) {
    if (reports.size() == 1) {
        return judge(reports.front());
    }
    for (const RunVerdict verdict : {RunVerdict::fail, RunVerdict::error}) {
        for (const Report& report : reports) {
            if (const Judgement judgement = judge(report); judgement.verdict == verdict) {
                const std::string archive = printable(report.archive);
                return {verdict, judgement.reason.starts_with(archive) ? judgement.reason
                                                                       : text("{}: {}", archive, judgement.reason)};
            }
        }
    }
    return {RunVerdict::pass, text("all {} archives pass{}", reports.size(), qualifications(reports))};
}

std::string qualifications(std::span<const Report> reports) {
    std::uint64_t fallbacks = 0;
    std::uint64_t masked = 0;
    std::uint64_t skipped = 0;
    std::uint64_t unpaired = 0;
    for (const Report& report : reports) {
        unpaired += report.unpaired.size();
        skipped += report.count(LaunchVerdict::skipped);
        for (const LaunchResult& launch : report.launches) {
            fallbacks += launch.was_compared() && !fallback_reason_of(report, launch).empty() ? 1 : 0;
            masked += launch.was_compared() && !launch.ignored.empty() ? 1 : 0;
        }
    }
    std::string clauses;
    if (masked != 0) {
        clauses += text("; parts of {} were ignored", counted(masked, "launch", "launches"));
    }
    if (fallbacks != 0) {
        clauses += text("; {} on the fallback back end", counted(fallbacks, "launch ran", "launches ran"));
    }
    if (unpaired != 0) {
        clauses += text("; {} unpaired", unpaired);
    }
    return skipped == 0 ? clauses : text("{}; {} skipped", clauses, skipped);
}

std::vector<std::string> caveats(const Report& report) {
    std::vector<std::string> lines;
    if (const auto reason = weak_reference(report)) {
        lines.push_back(text("The reference is not NVIDIA hardware: {}.", *reason));
    }
    const auto mirrored = std::count_if(report.launches.begin(), report.launches.end(), [](const LaunchResult& launch) {
        return launch.entry.empty() && launch.reference && launch.reference->backend == launch.backend;
    });
    if (mirrored != 0 && report.reference_kind == ReferenceKind::backend) {
        lines.push_back(text("{} the recorded kernel on the reference's own back end, which shows little.",
                             counted(mirrored, "launch ran", "launches ran")));
    }
    for (const std::string& warning : report.warnings) {
        lines.push_back(printable(warning));
    }
    std::set<std::string> seen;
    std::set<std::string> zero_kernels;
    for (const LaunchResult& launch : report.launches) {
        const auto zeros = std::ranges::find(launch.resources, true, &ResourceResult::is_zero_output);
        if (zeros != launch.resources.end() && zero_kernels.insert(launch.kernel).second) {
            lines.push_back(text("The reference's output is all zeros in resource {} of {}; check that it is right.",
                                 raw(zeros->use.resource), launch_title(launch)));
        }
        for (const std::string& warning : launch.warnings) {
            if (seen.insert(warning).second) {
                lines.push_back(printable(warning));
            }
        }
    }
    for (const std::string& gap : report.gaps) {
        lines.push_back(text("The archive is incomplete: {}.", printable(gap)));
    }
    const auto idle = std::count_if(report.launches.begin(), report.launches.end(), [](const LaunchResult& launch) {
        return launch.changed_nothing() && launch.poisoned_bytes == 0;
    });
    if (idle != 0) {
        lines.push_back(text("{} changed nothing in the recording, so an empty kernel would pass there too.",
                             counted(idle, "launch", "launches")));
    }
    return lines;
}

}  // namespace d4r::compare
