// Says how much of a resource differs, where, and by how much.
#include "compare/wording.h"

#include <cmath>

#include "compare/summaries.h"
#include "formats/names.h"
#include "formats/packed_formats.h"

namespace d4r::compare {
namespace {

std::string pixel_text(const ImageShape& shape, std::uint64_t offset, std::optional<std::uint32_t> channel = {}) {
    const Pixel pixel = pixel_at(shape, offset);
    std::string place = shape.depth == 0 ? text("pixel ({}, {})", pixel.x, pixel.y)
                                         : text("pixel ({}, {}, {})", pixel.x, pixel.y, pixel.slice);
    if (shape.level_count() > 1) {
        place += text(" of level {}", pixel.level);
    }
    if (shape.texel.channels > 1 && (channel || !is_packed(shape.texel))) {
        place += text(", channel {}", "rgba"[channel.value_or(pixel.channel)]);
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

std::string ranges_line(const Difference& difference) {
    constexpr std::size_t most_shown = 4;
    std::string line = text("in {}:", counted(difference.range_count, "range"));
    for (std::size_t index = 0; index < std::min(difference.ranges.size(), most_shown); ++index) {
        const ByteRange& range = difference.ranges[index];
        line += text("{} {}", index == 0 ? " bytes" : ",", range.offset);
        line += range.size == 1 ? "" : text("-{}", range.end() - 1);
    }
    return difference.range_count <= most_shown ? line : text("{}, and on to {}", line, difference.last_offset);
}

std::string histogram_line(const NumberDifference& numbers) {
    std::string bins;
    for (std::size_t bin = 0; bin < ulp_bin_ends.size(); ++bin) {
        const std::uint64_t first = bin == 0 ? 0 : ulp_bin_ends[bin - 1] + 1;
        const std::uint64_t last = ulp_bin_ends[bin];
        if (numbers.ulp_histogram[bin] != 0) {
            bins += text("{}{} by {}", bins.empty() ? "" : ", ", numbers.ulp_histogram[bin], first);
            bins += last == first ? "" : last == UINT64_MAX ? " or more" : text("-{}", last);
        }
    }
    return text("  ulps: {}; relative error at most {:.4g}", bins, numbers.largest_relative_error);
}

std::string quality_line(const ImageShape& shape, const Difference& difference) {
    std::string line;
    for (std::uint32_t channel = 0; shape.texel.channels > 1 && channel < shape.texel.channels; ++channel) {
        if ((difference.ignored_channels >> channel & 1) == 0) {
            const double decibels = psnr(difference, shape, channel);
            line += text("{}{} {}", line.empty() ? "" : ", ", "rgba"[channel],
                         std::isinf(decibels) ? "equal" : text("{:.2f} dB", decibels));
        }
    }
    line += line.empty() ? "" : "; ";
    line += difference.ssim ? text("SSIM {:.6f}; ", *difference.ssim) : "";
    return line + text("mean error {:.4g}", mean_error(difference, shape));
}

std::string place_line(const ImageShape& shape, const Difference& difference, const BoundingBox& box) {
    std::string line =
        text("within {}x{}+{}+{}", box.right - box.left + 1, box.bottom - box.top + 1, box.left, box.top);
    line += shape.level_count() > 1 ? text(" of level {}", box.level) : "";
    if (const std::optional<WorstValue>& worst = difference.worst) {
        line += text("; worst at {}: {:.7g} became {:.7g}", pixel_text(shape, worst->texel_offset, worst->channel),
                     worst->expected, worst->actual);
    }
    return line;
}

}  // namespace

std::vector<std::string> difference_lines(const Report& report, const Resource& resource,
                                          const Difference& difference) {
    const bool by_recording = report.reference_kind == ReferenceKind::recorded;
    const char* reference = by_recording ? "the recorded launch" : "the reference";
    const bool image = resource.kind == ResourceKind::array;
    std::vector<std::string> lines = {
        text("{} of {} {}, first at {}: {} {:#04x}, {} {:#04x}", difference.differing_bytes,
             counted(difference.written_bytes, "written byte"), difference.differing_bytes == 1 ? "differs" : "differ",
             image ? pixel_text(resource.shape, difference.first_offset) : text("offset {}", difference.first_offset),
             by_recording ? "recorded" : "expected", difference.first_expected, report.is_replay ? "replayed" : "found",
             difference.first_actual)};
    if (!image && difference.differing_bytes > 1) {
        lines.push_back(ranges_line(difference));
    }
    for (const NumberDifference& numbers : difference.typed) {
        if (numbers.differing_values != 0) {
            lines.push_back(numbers_line(numbers));
        }
        if (numbers.largest_ulps != 0) {
            lines.push_back(histogram_line(numbers));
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
        lines.push_back(quality_line(resource.shape, difference));
    }
    if (difference.box && difference.differing_texels > 1) {
        lines.push_back(place_line(resource.shape, difference, *difference.box));
    }
    if (difference.started_apart) {
        lines.emplace_back("it differed before this launch already");
        return lines;
    }
    if (difference.missed_bytes == difference.written_bytes) {
        lines.emplace_back(report.is_replay ? "the replay left it unchanged" : "only the reference changed it");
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

std::string unpaired_text(const Report& report, const Unpaired& launch) {
    return text("{} is only in {}", launch_title({launch.index, launch.frame, launch.kernel}),
                printable(launch.is_in_reference ? report.reference : report.archive));
}

}  // namespace d4r::compare
