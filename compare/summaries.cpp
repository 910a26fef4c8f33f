// Groups launches' results by frame, by stage and by kernel.
#include "compare/summaries.h"

#include <algorithm>
#include <tuple>

#include "formats/names.h"

namespace d4r::compare {
namespace {

template <typename Value>
void keep_least(std::optional<Value>& kept, const std::optional<Value>& other) {
    kept = kept && other ? std::min(kept, other) : kept ? kept : other;
}

template <typename Value>
void keep_largest(std::optional<Value>& kept, const std::optional<Value>& other) {
    kept = std::max(kept, other);
}

void keep_worst(KernelFigures& kept, const KernelFigures& other) {
    keep_largest(kept.registers, other.registers);
    keep_largest(kept.scalar_registers, other.scalar_registers);
    keep_largest(kept.shared_bytes, other.shared_bytes);
    keep_largest(kept.spill_bytes, other.spill_bytes);
    keep_least(kept.waves_per_simd, other.waves_per_simd);
    keep_least(kept.occupancy, other.occupancy);
}

// Gathers one side of a stage. A run may hold several plans, whose times add up.
class SideTally {
public:
    void add_run(const std::vector<const StageCost*>& plans) {
        std::size_t runs = plans.empty() ? 0 : SIZE_MAX;
        std::size_t place = 0;
        for (const StageCost* plan : plans) {
            runs = std::min(runs, plan->seconds.size());
            for (const KernelCost& kernel : plan->kernels) {
                add_kernel(place++, kernel);
            }
        }
        for (std::size_t run = 0; run < runs; ++run) {
            double& sum = seconds_.emplace_back();
            for (const StageCost* plan : plans) {
                sum += plan->seconds[run];
            }
        }
    }

    void finish(SideSummary& side) {
        side.timing = seconds_.empty() ? std::nullopt : std::optional(timing_of(seconds_));
        for (auto& [kernel, seconds] : kernels_) {
            kernel.seconds = seconds.empty() ? std::nullopt : std::optional(timing_of(seconds).median);
            side.kernels.push_back(kernel);
        }
    }

private:
    // A kernel that prepares weights runs only the first time, so places alone do not tell kernels apart.
    void add_kernel(std::size_t place, const KernelCost& kernel) {
        const auto has_name = [&kernel](const auto& known) { return known.first.kernel == kernel.kernel; };
        auto known = std::find_if(kernels_.begin() + static_cast<std::ptrdiff_t>(std::min(place, kernels_.size())),
                                  kernels_.end(), has_name);
        if (known == kernels_.end()) {
            known = kernels_.insert(known, {kernel, {}});
        }
        keep_worst(known->first.figures, kernel.figures);
        if (kernel.seconds) {
            known->second.push_back(*kernel.seconds);
        }
    }

    std::vector<double> seconds_;
    std::vector<std::pair<KernelCost, std::vector<double>>> kernels_;
};

struct StageTally {
    void add(const Report& report, std::span<const LaunchResult> run) {
        std::vector<const StageCost*> replay_plans;
        std::vector<const StageCost*> reference_plans;
        for (const LaunchResult& launch : run) {
            if (launch.cost) {
                replay_plans.push_back(&*launch.cost);
            }
            if (launch.reference && launch.reference->cost) {
                reference_plans.push_back(&*launch.reference->cost);
            }
            summary.replay.fell_back |= !launch.fallback_reason.empty();
            summary.reference.fell_back |= launch.reference && !launch.reference->fallback_reason.empty();
        }
        replay.add_run(replay_plans);
        reference.add_run(reference_plans);
        ++summary.count;
        summary.verdict = std::max(summary.verdict, run.front().verdict);
        summary.divergence.add(report, run.front());
        summary.has_ignored |= !run.front().ignored.empty();
    }

    StageSummary summary;
    SideTally replay;
    SideTally reference;
};

}  // namespace

std::string launch_title(const LaunchResult& launch) {
    const std::string kernel = launch.kernel.empty() ? "" : short_name(launch.kernel, 60) + ", ";
    if (launch.run_first == launch.index && launch.run_last != 0) {
        return text("the run of launches {} to {} (from {}frame {})", launch.index, launch.run_last, kernel,
                    launch.frame);
    }
    return text("launch {} ({}frame {})", launch.index, kernel, launch.frame);
}

std::string tolerance_text(const Tolerance& tolerance) {
    std::string limits;
    const auto add = [&limits](const std::string& limit) { limits += (limits.empty() ? "" : ", ") + limit; };
    if (tolerance.min_psnr) {
        add(text("at least {} dB", *tolerance.min_psnr));
    }
    if (tolerance.max_ulps) {
        add(text("at most {}", counted(*tolerance.max_ulps, "ulp")));
    }
    if (tolerance.max_error) {
        add(text("an error of at most {}", *tolerance.max_error));
    }
    if (tolerance.max_mean_error) {
        add(text("a mean error of at most {}", *tolerance.max_mean_error));
    }
    if (tolerance.min_ssim) {
        add(text("an SSIM of at least {}", *tolerance.min_ssim));
    }
    if (tolerance.max_differing_share) {
        add(text("at most {:.4g}% of the written bytes", *tolerance.max_differing_share * 100));
    }
    return limits.empty() ? "byte identity" : limits;
}

void Divergence::add(const Report& report, const LaunchResult& launch) {
    launches += launch.was_compared() && launch.verdict != LaunchVerdict::identical ? 1 : 0;
    for (const ResourceResult& result : launch.resources) {
        if (!result.difference) {
            continue;
        }
        differing_bytes += result.difference->differing_bytes;
        if (const Resource& resource = report.resources.at(result.use.resource); resource.kind == ResourceKind::array) {
            keep_least(image_psnr, {psnr(*result.difference, resource.shape)});
            keep_largest(largest_ulps, {result.difference->largest_ulps});
        }
        for (const NumberDifference& numbers : result.difference->typed) {
            if (numbers.differing_values != 0) {
                keep_least(buffer_psnr, {psnr(numbers)});
                keep_largest(largest_ulps, {numbers.largest_ulps});
            }
        }
    }
}

std::vector<FrameDrift> drift_by_frame(const Report& report) {
    std::vector<FrameDrift> frames;
    for (const LaunchResult& launch : report.launches) {
        if (frames.empty() || frames.back().frame != launch.frame) {
            frames.push_back({launch.frame});
        }
        frames.back().divergence.add(report, launch);
    }
    return frames;
}

std::vector<StageSummary> stages_of(const Report& report) {
    std::vector<StageTally> tallies;
    std::map<std::tuple<std::string, std::string, std::string, std::string>, std::size_t> places;
    for (std::span<const LaunchResult> rest = report.launches; !rest.empty();) {
        std::size_t count = 1;
        while (count < rest.size() && rest[count].follows_in_run()) {
            ++count;
        }
        const LaunchResult& first = rest.front();
        const std::string last_kernel = count == 1 ? "" : rest[count - 1].kernel;
        const auto [place, is_new] =
            places.try_emplace({first.kernel, last_kernel, first.entry, first.backend}, tallies.size());
        if (is_new) {
            StageSummary& summary = tallies.emplace_back().summary;
            summary.name = count == 1 ? short_name(first.kernel, 40)
                                      : text("{}..{}", short_name(first.kernel, 19), short_name(last_kernel, 19));
            summary.replay = {first.backend, first.entry};
            if (first.reference) {
                summary.reference = {first.reference->backend, first.reference->entry};
            }
        }
        tallies[place->second].add(report, rest.first(count));
        rest = rest.subspan(count);
    }
    std::vector<StageSummary> stages;
    for (StageTally& tally : tallies) {
        tally.replay.finish(tally.summary.replay);
        tally.reference.finish(tally.summary.reference);
        stages.push_back(std::move(tally.summary));
    }
    return stages;
}

KernelFigures worst_figures(const std::vector<KernelCost>& kernels) {
    KernelFigures worst;
    for (const KernelCost& kernel : kernels) {
        keep_worst(worst, kernel.figures);
    }
    return worst;
}

std::vector<Fallback> fallbacks_of(const Report& report) {
    std::vector<Fallback> fallbacks;
    std::map<std::pair<std::string, std::string>, std::size_t> places;
    for (const LaunchResult& launch : report.launches) {
        if (launch.fallback_reason.empty()) {
            continue;
        }
        const auto [place, is_new] = places.try_emplace({launch.kernel, launch.fallback_reason}, fallbacks.size());
        if (is_new) {
            fallbacks.push_back({launch.kernel, launch.backend, launch.fallback_reason});
        }
        ++fallbacks[place->second].launches;
    }
    return fallbacks;
}

}  // namespace d4r::compare
