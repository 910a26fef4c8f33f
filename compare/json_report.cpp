// The report for programs. Its keys are released; docs/report.schema.json lists them.
#include "compare/json_report.h"

#include "compare/summaries.h"
#include "compare/wording.h"
#include "formats/output/wording.h"
#include "formats/version.h"

namespace d4r::compare {
namespace {

Json pixel_json(const ImageShape& shape, std::uint64_t offset) {
    const Pixel pixel = pixel_at(shape, offset);
    return Json::object(
        {{"x", pixel.x}, {"y", pixel.y}, {"slice", pixel.slice}, {"level", pixel.level}, {"channel", pixel.channel}});
}

Json histogram_json(const NumberDifference& numbers) {
    Json bins = Json::array();
    for (std::size_t bin = 0; bin < ulp_bin_ends.size(); ++bin) {
        if (numbers.ulp_histogram[bin] != 0) {
            bins.add(Json::object({{"from", bin == 0 ? 0 : ulp_bin_ends[bin - 1] + 1},
                                   {"to", ulp_bin_ends[bin] == UINT64_MAX ? Json() : Json(ulp_bin_ends[bin])},
                                   {"count", numbers.ulp_histogram[bin]}}));
        }
    }
    return bins;
}

void add_quality_keys(const ImageShape& shape, const Difference& difference, Json& json) {
    Json channels = Json::array();
    for (std::uint32_t channel = 0; channel < shape.texel.channels; ++channel) {
        channels.add(psnr(difference, shape, channel));
    }
    json.set("channel_psnr", std::move(channels));
    json.set("peak", psnr_peak(difference, shape));
    json.set("ssim", difference.ssim);
    json.set("mean_error", mean_error(difference, shape));
    if (const std::optional<WorstValue>& worst = difference.worst) {
        Json pixel = pixel_json(shape, worst->texel_offset);
        pixel.set("channel", worst->channel);
        pixel.set("expected", worst->expected);
        pixel.set("actual", worst->actual);
        json.set("worst_pixel", std::move(pixel));
    }
    if (const std::optional<BoundingBox>& box = difference.box) {
        json.set("bounding_box", Json::object({{"x", box->left},
                                               {"y", box->top},
                                               {"width", box->right - box->left + 1},
                                               {"height", box->bottom - box->top + 1},
                                               {"level", box->level}}));
    }
}

Json limits_json(const Tolerance& limits) {
    return Json::object({{"min_psnr", limits.min_psnr},
                         {"max_ulps", limits.max_ulps},
                         {"max_error", limits.max_error},
                         {"max_differing_share", limits.max_differing_share},
                         {"max_mean_error", limits.max_mean_error},
                         {"min_ssim", limits.min_ssim}});
}

Json gates_json(const Gates& gates) {
    Json json = limits_json(gates);
    json.set("allow_flawed", gates.allow_flawed);
    json.set("allow_skipped", gates.allow_skipped);
    json.set("allow_incomplete", gates.allow_incomplete);
    json.set("allow_empty", gates.allow_empty);
    json.set("allow_unchecked_caps", gates.allow_unchecked_caps);
    json.set("allow_unpaired", gates.allow_unpaired);
    json.set("require_native", gates.require_native);
    const auto as_given = [](const KernelOption& option) { return option.given; };
    json.set("by_kernel", Json::array_of(gates.by_kernel, as_given));
    json.set("rules", Json::array_of(gates.rules, as_given));
    return json;
}

Json definition_json(const PsnrDefinition& definition) {
    using enum PsnrDefinition::Peak;
    const char* word = definition.peak == range ? "range" : "reference";
    return Json::object({{"peak", definition.peak == given ? Json(definition.given_peak) : Json(word)},
                         {"clipped", definition.clips},
                         {"alpha", !definition.is_colour_only},
                         {"description", description_of(definition)}});
}

Json unpaired_json(const Unpaired& launch) {
    return Json::object({{"side", launch.is_in_reference ? "reference" : "other"},
                         {"index", launch.index},
                         {"frame", launch.frame},
                         {"kernel", launch.kernel}});
}

void add_job_keys(const Report& report, Json& head) {
    if (const std::optional<Shard>& shard = report.shard) {
        head.set("shard", Json::object({{"index", shard->index},
                                        {"count", shard->count},
                                        {"total_launches", shard->total_launches},
                                        {"job", shard->job}}));
    }
    if (!report.is_replay) {
        head.set("unpaired", Json::array_of(report.unpaired, unpaired_json));
        head.set("frame_offset", report.frame_offset);
        head.set("better_frame_offset", report.better_frame_offset);
    }
}

Json numbers_json(const NumberDifference& numbers) {
    Json json = Json::object({{"type", name_of(numbers.part.type)},
                              {"offset", numbers.part.range.offset},
                              {"size", numbers.part.range.size},
                              {"written_values", numbers.written_values},
                              {"differing_values", numbers.differing_values},
                              {"largest_error", numbers.largest_error},
                              {"largest_relative_error", numbers.largest_relative_error},
                              {"mean_error", mean_error(numbers)},
                              {"largest_ulps", numbers.largest_ulps},
                              {"ulp_histogram", histogram_json(numbers)},
                              {"nan_mismatches", numbers.nan_mismatches},
                              {"infinity_mismatches", numbers.infinity_mismatches},
                              {"peak", numbers.peak},
                              {"psnr", psnr(numbers)}});
    if (numbers.differing_values != 0) {
        json.set("first_offset", numbers.first_offset);
        json.set("first_expected", numbers.first_expected);
        json.set("first_actual", numbers.first_actual);
    }
    return json;
}

Json resource_json(const Resource& resource, const ResourceResult& result) {
    Json json = json_of(resource, result.use);
    const Difference difference = result.difference.value_or(Difference{});
    json.set("verdict", name_of(result.verdict));
    json.set("differing_bytes", difference.differing_bytes);
    if (result.difference) {
        json.set("written_bytes", difference.written_bytes);
        json.set("stray_bytes", difference.stray_bytes);
        json.set("missed_bytes", difference.missed_bytes);
        json.set("first_offset", difference.first_offset);
        json.set("first_expected", difference.first_expected);
        json.set("first_actual", difference.first_actual);
        json.set("last_offset", difference.last_offset);
        json.set("range_count", difference.range_count);
        json.set("ranges", Json::array_of(difference.ranges, [](const ByteRange& range) {
                     return Json::object({{"offset", range.offset}, {"size", range.size}});
                 }));
    }
    if (result.is_zero_output) {
        json.set("reference_all_zeros", true);
    }
    if (!difference.typed.empty()) {
        json.set("values", Json::array_of(difference.typed, numbers_json));
    }
    if (resource.kind != ResourceKind::array) {
        return json;
    }
    json.set("psnr", psnr(difference, resource.shape));
    if (result.difference) {
        json.set("first_pixel", pixel_json(resource.shape, difference.first_offset));
        json.set("differing_pixels", difference.differing_texels);
        json.set("largest_error", difference.largest_error);
        json.set("largest_ulps", difference.largest_ulps);
        json.set("non_finite_mismatches", difference.non_finite_mismatches);
        add_quality_keys(resource.shape, difference, json);
    }
    if (difference.non_finite_mismatches != 0) {
        json.set("first_non_finite_pixel", pixel_json(resource.shape, difference.first_non_finite_offset));
    }
    return json;
}

Json finding_json(const Finding& finding) {
    return Json::object({{"kind", finding.kind},
                         {"line", finding.line},
                         {"block", json_of(finding.block)},
                         {"thread", json_of(finding.thread)},
                         {"message", finding.message}});
}

Json text_or_null(const std::string& value) {
    return value.empty() ? Json() : Json(value);
}

Json index_or_null(const LaunchResult* launch) {
    return launch == nullptr ? Json() : Json(launch->index);
}

Json timing_json(const Timing& timing) {
    return Json::object({{"median", timing.median},
                         {"spread", timing.spread},
                         {"fastest", timing.fastest},
                         {"slowest", timing.slowest}});
}

Json kernel_cost_json(const KernelCost& cost) {
    const KernelFigures& figures = cost.figures;
    return Json::object({{"kernel", cost.kernel},
                         {"seconds", cost.seconds},
                         {"registers", figures.registers},
                         {"scalar_registers", figures.scalar_registers},
                         {"shared_bytes", figures.shared_bytes},
                         {"spill_bytes", figures.spill_bytes},
                         {"waves_per_simd", figures.waves_per_simd},
                         {"occupancy", figures.occupancy}});
}

Json cost_json(const StageCost& cost) {
    return Json::object({{"runs", cost.seconds.size()},
                         {"time", cost.seconds.empty() ? Json() : timing_json(timing_of(cost.seconds))},
                         {"kernels", Json::array_of(cost.kernels, kernel_cost_json)}});
}

Json reset_json(const Reset& reset) {
    return Json::object({{"resource", raw(reset.resource)},
                         {"offset", reset.range.offset},
                         {"size", reset.range.size},
                         {"cause", name_of(reset.cause)}});
}

void add_engine_keys(const Report& report, const LaunchResult& launch, Json& json) {
    json.set("engine_entry", text_or_null(launch.entry));
    json.set("fallback_reason", text_or_null(launch.fallback_reason));
    if (launch.run_first != 0) {
        json.set("run", Json::object({{"first", launch.run_first}, {"last", launch.run_last}}));
    }
    if (!launch.tolerance.is_exact()) {
        json.set("gate", limits_json(launch.tolerance));
    }
    if (!report.engine.empty() || !launch.ignored.empty()) {
        json.set("ignored", Json::array_of(launch.ignored));
    }
    if (!report.engine.empty()) {
        json.set("exceeded_caps", Json::array_of(launch.caps.exceeded));
        json.set("unchecked_caps", Json::array_of(launch.caps.unchecked));
    }
    if (report.chained) {
        json.set("resets", Json::array_of(launch.resets, reset_json));
    }
    if (report.poison) {
        json.set("poisoned_bytes", launch.poisoned_bytes);
    }
    if (report.repeat > 1) {
        json.set("variation", text_or_null(launch.variation));
    }
    if (launch.cost) {
        json.set("cost", cost_json(*launch.cost));
    }
    if (const std::optional<ReferenceRun>& run = launch.reference) {
        json.set("reference", Json::object({{"backend", run->backend},
                                            {"engine_entry", text_or_null(run->entry)},
                                            {"fallback_reason", text_or_null(run->fallback_reason)},
                                            {"cost", run->cost ? cost_json(*run->cost) : Json()}}));
    }
}

Json drift_json(const FrameDrift& drift) {
    return Json::object({{"frame", drift.frame},
                         {"differing_launches", drift.divergence.launches},
                         {"differing_bytes", drift.divergence.differing_bytes},
                         {"psnr", drift.divergence.image_psnr},
                         {"buffer_psnr", drift.divergence.buffer_psnr},
                         {"largest_ulps", drift.divergence.largest_ulps}});
}

Json side_json(const SideSummary& side) {
    return Json::object({{"backend", side.backend},
                         {"engine_entry", text_or_null(side.entry)},
                         {"time", side.timing ? timing_json(*side.timing) : Json()},
                         {"kernels", Json::array_of(side.kernels, kernel_cost_json)}});
}

void add_summaries(const Report& report, Json& head) {
    constexpr std::array kinds = {"recorded", "backend", "archive", "engine"};
    head.set("devices", Json::array_of(report.devices, [](const DeviceUse& use) {
                 return Json::object({{"backend", use.backend}, {"device", use.device}});
             }));
    head.set("engine", text_or_null(report.engine));
    head.set("reference",
             Json::object({{"kind", kinds.at(raw(report.reference_kind))}, {"name", text_or_null(report.reference)}}));
    head.set("chained", report.chained);
    head.set("first_diverging_launch", index_or_null(report.first_diverging()));
    head.set("fallbacks", Json::array_of(fallbacks_of(report), [](const Fallback& fallback) {
                 return Json::object({{"kernel", fallback.kernel},
                                      {"backend", fallback.backend},
                                      {"reason", fallback.reason},
                                      {"launches", fallback.launches}});
             }));
    if (report.chained) {
        head.set("drift", Json::array_of(drift_by_frame(report), drift_json));
    }
    Json stages = Json::array();
    for (const StageSummary& stage : stages_of(report)) {
        if (stage.replay.timing || !stage.replay.kernels.empty()) {
            Json json = side_json(stage.replay);
            json.set("name", stage.name);
            json.set("count", stage.count);
            json.set("baseline", report.reference_kind == ReferenceKind::engine ? side_json(stage.reference) : Json());
            stages.add(std::move(json));
        }
    }
    head.set("stages", std::move(stages));
}

}  // namespace

Json launch_json(const Report& report, const LaunchResult& launch) {
    Json json = Json::object({{"index", launch.index},
                              {"frame", launch.frame},
                              {"kernel", launch.kernel},
                              {"backend", launch.backend},
                              {"verdict", name_of(launch.verdict)},
                              {"message", text_or_null(launch.message)},
                              {"faulted", launch.faulted},
                              {"changed_nothing", launch.changed_nothing()},
                              {"seconds", launch.seconds}});
    json.set("wrong", launch.is_wrong());
    if (!report.is_replay) {
        json.set("other_index", launch.other_index);
        json.set("other_frame", launch.other_frame);
    }
    json.set("notes", Json::array_of(launch_notes(report, launch)));
    add_engine_keys(report, launch, json);
    json.set("flaws", Json::array_of(launch.flaws, [](const Flaw& flaw) { return json_of(flaw); }));
    json.set("suspects", Json::array_of(launch.suspects));
    if (launch.probes) {
        json.set("probes", probe_json(*launch.probes));
    }
    json.set("findings", Json::array_of(launch.findings, finding_json));
    json.set("resources", Json::array_of(launch.resources, [&report](const ResourceResult& result) {
                 return resource_json(report.resources.at(result.use.resource), result);
             }));
    return json;
}

Json head_json(const Report& report) {
    const Judgement judgement = judge(report);
    Json counts = Json::object();
    for (auto verdict = raw(LaunchVerdict::identical); verdict <= raw(LaunchVerdict::error); ++verdict) {
        counts.set(name_of(LaunchVerdict{verdict}), report.count(LaunchVerdict{verdict}));
    }
    Json head = Json::object({{"schema", 1},
                              {"verdict", name_of(judgement.verdict)},
                              {"reason", judgement.reason},
                              {"first_wrong_launch", index_or_null(report.first_wrong())},
                              {"counts", counts},
                              {"warnings", Json::array_of(caveats(report))},
                              {"tool_version", tool_version()},
                              {"archive", report.archive},
                              {"gaps", Json::array_of(report.gaps)},
                              {"recording", json_of(report.recording)},
                              {"nvidia_reference", report.has_nvidia_reference()},
                              {"backend", text_or_null(report.backend)},
                              {"device", text_or_null(report.device)},
                              {"numerics", text_or_null(report.numerics)},
                              {"psnr_definition", name_of(report.gates.psnr)},
                              {"psnr_settings", definition_json(report.gates.psnr)},
                              {"gates", gates_json(report.gates)}});
    add_job_keys(report, head);
    head.set("first_divergence", divergence_json(report));
    add_summaries(report, head);
    return head;
}

std::string json_report(std::span<const Report> reports) {
    const Judgement judgement = judge(reports);
    const Json head = reports.size() == 1 ? head_json(reports.front())
                                          : Json::object({{"schema", 1},
                                                          {"verdict", name_of(judgement.verdict)},
                                                          {"reason", judgement.reason},
                                                          {"archives", Json::array_of(reports, head_json)}});
    std::vector<std::pair<const Report*, const LaunchResult*>> launches;
    for (const Report& report : reports) {
        for (const LaunchResult& launch : report.launches) {
            launches.emplace_back(&report, &launch);
        }
    }
    return head.document_with_list("launches", launches.size(), [&](std::size_t index) {
        const auto [report, launch] = launches[index];
        Json json = launch_json(*report, *launch);
        if (reports.size() > 1) {
            json.set("archive", report->archive);
        }
        return json;
    });
}

}  // namespace d4r::compare
