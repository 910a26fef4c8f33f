// Tells frames by their names.
#include "formats/dumps/frames.h"

#include <algorithm>
#include <set>

#include "formats/dumps/scanner.h"
#include "formats/files.h"
#include "formats/words.h"

namespace d4r::dumps {
namespace {

constexpr TexelFormat harness_alpha{ChannelFormat::float32, 1};

using HarnessFiles = std::vector<std::pair<std::string, FrameFile>>;  // each with its OUT

// OUT.frameN and OUT.alphaN. Gives OUT.
std::optional<std::string> harness_run(const std::filesystem::path& path, FrameFile& file) {
    const std::string extension = words::lower_case(path.extension().string());
    Scanner scanner{extension};
    const bool alpha = scanner.literal(".alpha");
    if (!(alpha || scanner.literal(".frame")) || !scanner.number(file.frame) || !scanner.rest.empty()) {
        return std::nullopt;
    }
    file.series = alpha ? "alpha" : "output";
    file.texel = alpha ? std::optional(harness_alpha) : std::nullopt;
    return path.stem().string();
}

// frame-000003-color.rgba16f, frame-3.rgba16f, shot_0003.png
bool numbered_picture(const std::filesystem::path& path, FrameFile& file) {
    const std::string extension = path.extension().string();
    file.texel = texel_format_named(std::string_view(extension).substr(extension.empty() ? 0 : 1));
    if (!file.texel && picture_file_of(path) == PictureFile::raw) {
        return false;
    }
    const std::string stem = path.stem().string();
    Scanner scanner{stem};
    if (scanner.literal("frame-") && scanner.number(file.frame) && (scanner.rest.empty() || scanner.literal("-"))) {
        file.series = scanner.rest.empty() ? "output" : scanner.rest;
        return true;
    }
    const std::size_t digits = stem.find_last_not_of("0123456789") + 1;
    const bool numbered = Scanner{std::string_view(stem).substr(digits)}.number(file.frame);
    file.frame = numbered ? file.frame : 1;
    file.series = numbered ? stem.substr(0, digits) : stem;
    file.series.erase(file.series.find_last_not_of("-_. ") + 1);
    if (file.series.empty() || file.series == "frame") {
        file.series = "output";
    }
    return true;
}

// OUT repeats the last frame, unless a later run saved fewer frames or none. Then it is the one that matters.
std::optional<FrameFile> unsaved_last_frame(const std::filesystem::path& out, const HarnessFiles& files) {
    const FrameFile* last = nullptr;
    for (const auto& [run, file] : files) {
        if (run == out.filename() && file.series == "output" && (last == nullptr || file.frame > last->frame)) {
            last = &file;
        }
    }
    std::error_code ignored;
    if (!std::filesystem::is_regular_file(out, ignored) ||
        (last != nullptr && read_file(out) == read_file(last->path))) {
        return std::nullopt;
    }
    return FrameFile{.frame = last == nullptr ? 1 : last->frame, .series = "last", .path = out};
}

}  // namespace

FrameFolder find_frames(const std::filesystem::path& place) {
    std::error_code ignored;
    const bool whole_folder = std::filesystem::is_directory(place, ignored);
    const std::filesystem::path folder = whole_folder ? place : place.has_parent_path() ? place.parent_path() : ".";
    FrameFolder found;
    HarnessFiles harness_files;
    std::set<std::string> runs;
    for (const std::filesystem::path& path : entries_of(folder)) {
        FrameFile file{.path = path};
        const std::string name = path.filename().string();
        // A link that leads nowhere is still a frame, so that reading it fails.
        if (const auto run = harness_run(path, file); run && (whole_folder || *run == place.filename())) {
            runs.insert(*run);
            harness_files.emplace_back(*run, file);
        } else if (whole_folder && name.starts_with("frame-") && name.ends_with("-params.txt")) {
            found.parameters.push_back(path);
        } else if (whole_folder && numbered_picture(path, file) && !std::filesystem::is_directory(path, ignored)) {
            found.files.push_back(file);
        } else if (whole_folder && !name.starts_with('.')) {
            found.others.push_back(path);
        }
    }
    // OUT may look like a picture of its own.
    std::erase_if(found.files, [&runs](const FrameFile& file) { return runs.contains(file.path.filename().string()); });
    for (const std::string& run : runs) {
        std::erase(found.others, folder / run);
        std::erase(found.others, folder / (run + ".alpha.raw"));
        if (const std::optional<FrameFile> last = unsaved_last_frame(folder / run, harness_files)) {
            harness_files.emplace_back(run, *last);
        }
    }
    for (auto& [run, file] : harness_files) {
        file.series = runs.size() == 1 ? file.series : text("{}.{}", run, file.series);
        found.files.push_back(std::move(file));
    }
    std::ranges::stable_sort(found.files, [](const FrameFile& left, const FrameFile& right) {
        return std::tie(left.frame, left.series) < std::tie(right.frame, right.series);
    });
    return found;
}

Picture read_frame(const FrameFile& file, const RawLayout& layout) {
    RawLayout known = layout;
    if (file.texel) {
        known.texel = file.texel;
    } else if (!known.texel) {
        std::error_code ignored;
        const bool narrow =
            std::filesystem::file_size(file.path, ignored) == std::uint64_t{4} * known.width * known.height;
        known.texel = narrow ? TexelFormat{ChannelFormat::unorm8x4, 4} : TexelFormat{ChannelFormat::float16, 4};
    }
    return read_picture(file.path, known);
}

}  // namespace d4r::dumps
