// Figures keep the JSON report's keys, so the page and the report cannot disagree.
#include "viewer/description.h"

#include <array>
#include <cmath>
#include <unordered_map>

#include "compare/json_report.h"
#include "compare/summaries.h"
#include "formats/inspect/launch_detail.h"
#include "formats/names.h"
#include "formats/output/wording.h"
#include "formats/packed_formats.h"
#include "formats/presented.h"
#include "formats/version.h"

namespace d4r::viewer {
namespace {

using compare::LaunchResult;
using compare::Report;

std::string listing_text(const Report& report) {
    return text("{}: {}, recorded on {}", printable(report.archive),
                counted(report.launches.size(), "launch", "launches"), device_text(report.recording));
}

Json run_json(const Report& report, bool compared) {
    const auto gap_warning = [](const std::string& gap) { return text("The archive is incomplete: {}.", gap); };
    const Json head = compared ? compare::head_json(report)
                               : Json::object({{"archive", report.archive},
                                               {"recording", json_of(report.recording)},
                                               {"tool_version", tool_version()},
                                               {"warnings", Json::array_of(report.gaps, gap_warning)}});
    return Json::object({{"report", head},
                         {"compared", compared},
                         {"reference_name", report.reference_name()},
                         {"recorded_on", device_text(report.recording)}});
}

// The lowest of its images, or else of its typed buffers, in hundredths.
std::optional<double> lowest_psnr(const Report& report, const LaunchResult& launch) {
    compare::Divergence divergence;
    divergence.add(report, launch);
    for (const std::optional<double>& decibels : {divergence.image_psnr, divergence.buffer_psnr}) {
        if (decibels && std::isfinite(*decibels)) {
            return std::round(*decibels * 100) / 100;
        }
    }
    return std::nullopt;
}

std::optional<double> largest_differing_share(const LaunchResult& launch) {
    std::optional<double> largest;
    for (const compare::ResourceResult& resource : launch.resources) {
        if (const auto& difference = resource.difference; difference && difference->differing_bytes != 0) {
            const std::uint64_t written = std::max(difference->written_bytes, difference->differing_bytes);
            largest = std::max(largest.value_or(0),
                               static_cast<double>(difference->differing_bytes) / static_cast<double>(written));
        }
    }
    return largest;
}

Json layout_json(const ImageShape& shape, std::uint64_t offset, std::uint64_t row_pitch) {
    constexpr std::array kinds = {"unsigned", "signed", "floating", "unorm", "snorm"};
    const TexelFormat& texel = shape.texel;
    Json fields = Json::array();
    for (unsigned channel = 0; is_packed(texel) && channel < texel.channels; ++channel) {
        const BitField field = packed_field(texel.format, channel);
        fields.add(Json::object({{"shift", field.shift}, {"bits", field.bits}}));
    }
    Json levels = Json::array();
    for (std::uint32_t level = 0; level < shape.level_count(); ++level) {
        const LevelExtent extent = shape.extent(level);
        levels.add(Json::object(
            {{"offset", offset + shape.level_offset(level)},
             {"width", extent.width},
             {"height", extent.height},
             {"slices", extent.slices},
             {"row_pitch", row_pitch != 0 ? row_pitch : std::uint64_t{extent.width} * texel.texel_bytes()}}));
    }
    return Json::object({{"format", Json::object({{"name", texel.name()},
                                                  {"kind", kinds.at(raw(texel.kind()))},
                                                  {"bits", texel.channel_bits()},
                                                  {"channels", texel.channels},
                                                  {"fields", fields},
                                                  {"bytes", texel.texel_bytes()}})},
                         {"levels", levels}});
}

Json image_json(const Resource& resource, const std::optional<Launch>& launch) {
    if (resource.kind == ResourceKind::array) {
        return resource.shape.texel.is_known() ? layout_json(resource.shape, 0, 0) : Json();
    }
    for (const ImageObject& object : launch ? std::span(launch->objects) : std::span<const ImageObject>()) {
        const ImageDescription& description = object.description;
        if (object.resource == resource.id && description.storage == ImageStorage::pitched &&
            description.shape.texel.is_known()) {
            return layout_json(description.shape, object.offset, description.row_pitch);
        }
    }
    return {};
}

Json shown_resource_json(const Resource& resource, const ResourceUse& use, const std::optional<Launch>& launch) {
    const bool is_array = resource.kind == ResourceKind::array;
    return Json::object({{"id", raw(resource.id)},
                         {"title", description_of(resource)},
                         {"route", launch ? route_text(use) : ""},
                         {"size", resource.size},
                         {"address", is_array ? Json() : Json(text("{:#x}", raw(resource.address)))},
                         {"changed", use.before != use.after},
                         {"image", image_json(resource, launch)}});
}

Json presented_json(const ArchiveReader& archive, std::uint64_t frame) {
    const std::optional<PresentedImage> image = archive.presented_image(frame);
    return !image ? Json()
                  : Json::object({{"frame", frame},
                                  {"title", image->shape.name()},
                                  {"vulkan_format", image->vulkan_format},
                                  {"colour_space", image->colour_space},
                                  {"image", layout_json(image->shape, 0, 0)}});
}

Json stage_json(const compare::StageOutcome& stage) {
    Json notes = Json::array();
    if (!stage.mismatches.empty()) {
        notes.add(text("First at {}", compare::mismatch_text(stage.mismatches.front())));
    }
    if (!stage.misplaced.empty()) {
        notes.add(text("The values are right but misplaced: {}", stage.misplaced));
    }
    return Json::object({{"name", stage.name},
                         {"place", stage.line == 0 ? stage.place : text("{} (PTX line {})", stage.place, stage.line)},
                         {"verdict", name_of(stage.verdict)},
                         {"values", stage.values},
                         {"differing", stage.differing_values},
                         {"notes", notes}});
}

}  // namespace

std::string title_of(std::span<const Report> reports, bool compared) {
    if (!compared) {
        return listing_text(reports.front());
    }
    const std::string line = compare::verdict_line(compare::judge(reports), {});
    return line.substr(0, line.size() - 1);
}

std::string index_document(std::span<const Report> reports, bool compared, const std::vector<std::string>& left_out) {
    const compare::Judgement judgement = compare::judge(reports);
    const auto run_of = [compared](const Report& report) { return run_json(report, compared); };
    return Json::object({{"verdict", compared ? name_of(judgement.verdict) : ""},
                         {"reason", compared ? judgement.reason : listing_text(reports.front())},
                         {"runs", Json::array_of(reports, run_of)},
                         {"left_out", Json::array_of(left_out)}})
        .document();
}

std::string launches_document(const Run& run) {
    constexpr std::size_t short_width = 60;
    const std::vector<LaunchResult>& launches = run.report.launches;
    std::unordered_map<std::string_view, std::uint64_t> numbers;
    Json kernels = Json::array();
    for (const LaunchResult& launch : launches) {
        if (numbers.try_emplace(launch.kernel, numbers.size()).second) {
            kernels.add(Json::object({{"symbol", launch.kernel},
                                      {"name", demangled(launch.kernel)},
                                      {"short", short_name(launch.kernel, short_width)}}));
        }
    }
    return Json::object({{"kernels", kernels}}).document_with_list("launches", launches.size(), [&](std::size_t row) {
        const LaunchResult& launch = launches[row];
        const bool is_flawed = !launch.flaws.empty() || !launch.message.empty();
        const std::string_view verdict = run.compared ? name_of(launch.verdict) : is_flawed ? "flawed" : "recorded";
        return Json::array({launch.index, launch.frame, numbers.at(launch.kernel), verdict,
                            run.compared && launch.is_wrong() ? 1 : 0, lowest_psnr(run.report, launch),
                            largest_differing_share(launch), launch.seconds});
    });
}

std::optional<Launch> find_launch(const ArchiveReader* archive, std::uint64_t index) {
    if (archive == nullptr || index == 0) {
        return std::nullopt;
    }
    const std::vector<LaunchEntry> entries = archive->launches({.launches = {text("{}", index), "a launch"}});
    return entries.empty() ? std::nullopt : std::optional(archive->launch(entries.front()));
}

std::string detail_document(const Run& run, const LaunchResult& result, std::span<const compare::StageOutcome> stages) {
    std::optional<Launch> launch;
    Json call;
    Json presented;
    Json resources = Json::array();
    std::vector<std::string> notes;
    try {
        launch = find_launch(run.archive, result.index);
        if (launch && launch->kernel != result.kernel) {
            launch.reset();
        }
        if (launch) {
            call = inspect::launch_json(*run.archive, *launch);
            for (const ResourceUse& use :
                 std::span(launch->resources).first(result.resources.empty() ? launch->resources.size() : 0)) {
                resources.add(shown_resource_json(run.archive->resource(use.resource), use, launch));
            }
            presented = presented_json(*run.archive, launch->frame);
        }
    } catch (const Error& error) {
        notes.push_back(text("Its record cannot be read: {}", error.what()));
    }
    for (const compare::ResourceResult& compared : result.resources) {
        resources.add(shown_resource_json(run.report.resources.at(compared.use.resource), compared.use, launch));
    }
    if (result.probes && !result.probes->error.empty()) {
        notes.push_back(result.probes->error);
    }
    return Json::object({{"result", run.compared ? compare::launch_json(run.report, result) : Json()},
                         {"launch", call},
                         {"resources", resources},
                         {"presented", presented},
                         {"notes", Json::array_of(notes)},
                         {"stages", Json::array_of(stages, stage_json)}})
        .document();
}

}  // namespace d4r::viewer
