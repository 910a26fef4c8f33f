// The report for programs. Its keys are released; docs/replay.md lists them.
#include "compare/report.h"
#include "formats/output/wording.h"
#include "formats/version.h"

namespace d4r::compare {
namespace {

Json pixel_json(const ImageShape& shape, std::uint64_t offset) {
    const Pixel pixel = pixel_at(shape, offset);
    return Json::object(
        {{"x", pixel.x}, {"y", pixel.y}, {"slice", pixel.slice}, {"level", pixel.level}, {"channel", pixel.channel}});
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
    }
    if (resource.kind != ResourceKind::array) {
        return json;
    }
    json.set("psnr", psnr(difference, resource.shape));
    if (result.difference) {
        json.set("first_pixel", pixel_json(resource.shape, difference.first_offset));
        json.set("differing_pixels", difference.differing_texels);
        json.set("largest_error", difference.largest_error);
        json.set("non_finite_mismatches", difference.non_finite_mismatches);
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
    json.set("flaws", Json::array_of(launch.flaws, [](const Flaw& flaw) { return json_of(flaw); }));
    json.set("findings", Json::array_of(launch.findings, finding_json));
    json.set("resources", Json::array_of(launch.resources, [&report](const ResourceResult& result) {
                 return resource_json(report.resources.at(result.use.resource), result);
             }));
    return json;
}

}  // namespace

std::string json_report(const Report& report) {
    const Judgement judgement = judge(report);
    Json counts = Json::object();
    for (auto verdict = raw(LaunchVerdict::identical); verdict <= raw(LaunchVerdict::error); ++verdict) {
        counts.set(name_of(LaunchVerdict{verdict}), report.count(LaunchVerdict{verdict}));
    }
    const Gates& gates = report.gates;
    const LaunchResult* wrong = report.first_wrong();
    const Json head = Json::object({{"schema", 1},
                                    {"verdict", name_of(judgement.verdict)},
                                    {"reason", judgement.reason},
                                    {"first_wrong_launch", wrong == nullptr ? Json() : Json(wrong->index)},
                                    {"counts", counts},
                                    {"warnings", Json::array_of(caveats(report))},
                                    {"tool_version", tool_version()},
                                    {"archive", report.archive},
                                    {"gaps", Json::array_of(report.gaps)},
                                    {"recording", json_of(report.recording)},
                                    {"nvidia_reference", report.recording.driver_kind == DriverKind::nvidia},
                                    {"backend", text_or_null(report.backend)},
                                    {"device", text_or_null(report.device)},
                                    {"numerics", text_or_null(report.numerics)},
                                    {"psnr_definition", psnr_definition},
                                    {"gates", Json::object({{"min_psnr", gates.min_psnr},
                                                            {"allow_flawed", gates.allow_flawed},
                                                            {"allow_skipped", gates.allow_skipped},
                                                            {"allow_incomplete", gates.allow_incomplete},
                                                            {"allow_empty", gates.allow_empty}})}});
    return head.document_with_list("launches", report.launches.size(), [&report](std::size_t index) {
        return launch_json(report, report.launches[index]);
    });
}

}  // namespace d4r::compare
