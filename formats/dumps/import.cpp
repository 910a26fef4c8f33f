// Finds what the sources hold, and imports their frames. Launches have files of their own.
#include "formats/dumps/import.h"

#include <algorithm>

#include "formats/dumps/frames.h"
#include "formats/dumps/import_target.h"
#include "formats/dumps/scanner.h"
#include "formats/files.h"
#include "formats/version.h"

namespace d4r::dumps {
namespace {

namespace fs = std::filesystem;

// With the parameter files as a series of their own.
std::vector<FrameFile> frame_files(const std::vector<fs::path>& sources) {
    std::vector<FrameFile> files;
    for (const fs::path& source : sources) {
        std::error_code ignored;
        const FrameFolder found =
            find_frames(fs::is_directory(source / "frames", ignored) ? source / "frames" : source);
        files.insert(files.end(), found.files.begin(), found.files.end());
        for (const fs::path& path : found.parameters) {
            const std::string name = path.filename().string();
            FrameFile file{.series = std::string(parameters_series), .path = path};
            if (Scanner scanner{name}; scanner.literal("frame-") && scanner.number(file.frame)) {
                files.push_back(std::move(file));
            }
        }
    }
    std::ranges::stable_sort(files, {}, &FrameFile::frame);
    return files;
}

void import_frames(const std::vector<FrameFile>& files, const RawLayout& layout, ImportTarget& target) {
    const std::uint64_t shift = files.front().frame == 0 ? 1 : 0;
    if (shift != 0) {
        target.note("frame numbers that count from 1, so each is one more than its file's");
    }
    std::map<std::string, Resource> resources;
    for (const FrameFile& file : files) {
        // Nothing reads a parameter file's address, but a buffer must have one.
        Resource wanted{.address = DeviceAddress{chunk_bytes}};
        Bytes bytes;
        std::string loss;
        if (file.series == parameters_series) {
            bytes = read_file(file.path);
        } else {
            Picture picture = read_frame(file, layout);
            wanted = {.kind = ResourceKind::array, .shape = picture.shape};
            bytes = std::move(picture.texels);
            loss = picture.loss;
        }
        wanted.size = bytes.size();
        Resource& resource = resources[file.series];
        wanted.id = resource.id;
        if (wanted != resource) {
            resource = target.declare(wanted);
        }
        Launch launch{.index = target.last_index() + 1,
                      .frame = file.frame + shift,
                      .kernel = std::string(frame_kernel_prefix) + file.series};
        launch.resources.push_back({.resource = resource.id,
                                    .before = missing_content(resource.size),
                                    .after = target.writer.store(bytes, element_bytes_of(resource))});
        launch.flaws = {missing_input_flaw("the launches that made this frame"),
                        missing_state_flaw(resource.id, StateMoment::before, "only the finished frame was saved")};
        if (!loss.empty()) {
            target.add_flaw(launch, {FlawKind::incomplete, text("{}: {}", file.path.filename().string(), loss)},
                            "a picture that fits an image: " + loss);
        }
        target.writer.write(launch);
        target.count(launch);
    }
    target.note("the launches that made the saved frames, so those can be compared and viewed, but not replayed");
}

}  // namespace

Imported import_dumps(const ImportRequest& request) {
    std::vector<fs::path> folders;
    for (const fs::path& source : request.sources) {
        std::error_code ignored;
        if (fs::is_directory(source, ignored)) {
            folders.push_back(source);
        } else if (find_frames(source).files.empty()) {
            fail("{0} is not a folder, and there is no {0}.frame1 beside it", source.string());
        }
    }
    const DumpedCapture capture = find_launch_dumps(folders);
    // A picture that someone left among a capture's dumps is not one of its frames.
    std::vector<fs::path> frame_sources = request.sources;
    std::erase_if(frame_sources, [&](const fs::path& source) {
        std::error_code ignored;
        return !capture.launches.empty() && fs::is_directory(source, ignored) &&
               (request.sources.size() == 1 || !find_launch_dumps({source}).launches.empty());
    });
    for (const fs::path& folder : capture.launches.empty() ? std::vector<fs::path>() : folders) {
        if (std::error_code ignored;
            fs::is_directory(folder / "frames", ignored) && std::ranges::count(frame_sources, folder) == 0) {
            frame_sources.push_back(folder);
        }
    }
    const std::vector<FrameFile> frames = frame_files(frame_sources);
    if (capture.launches.empty() && frames.empty()) {
        if (!capture.problems.empty()) {
            fail("{}", capture.problems.front());
        }
        fail("{} holds no replay-SEQ-KERNEL directories, launch-SEQ-KERNEL-*.bin files or frames",
             request.sources.empty() ? "the source" : request.sources.front().string());
    }

    ImportTarget target(request, capture.launches.size() + frames.size());
    for (const std::string& problem : capture.problems) {
        target.add_unusable(problem);
    }
    std::optional<Provenance> provenance;
    const bool has_overrides = !request.code.empty() || !request.log.empty() || request.frame_start;
    if (!capture.launches.empty() && request.sources.size() == 1 && !has_overrides) {
        provenance = import_with_supplement(capture, request.sources.front(), target);
    }
    if (!provenance) {
        provenance = capture.launches.empty() ? Provenance{} : import_launches(capture, request, target);
        provenance->tool_version = tool_version();
        provenance->device_name = "an unknown device";
    }
    if (!frames.empty()) {
        import_frames(frames, request.layout, target);
    }
    return target.finish(std::move(*provenance));
}

}  // namespace d4r::dumps
