// Writes each launch's files by its layout, and what has no place there into the supplement.
#include "formats/dumps/export.h"

#include <algorithm>

#include "formats/dumps/import_target.h"
#include "formats/dumps/run_log.h"
#include "formats/module/image.h"
#include "formats/names.h"

namespace d4r::dumps {
namespace {

namespace fs = std::filesystem;

class LaunchExporter {
public:
    LaunchExporter(const ArchiveReader& archive, const ExportRequest& request, FileWriter& files)
        : archive_(archive),
          folder_(request.folder),
          dialect_(request.dialect),
          files_(files),
          planner_(request.dialect),
          supplement_file_(folder_ / supplement_name),
          supplement_(supplement_file_.path()),
          copier_(archive, supplement_) {
        supplement_.write(archive.provenance());
        supplement_.write_gap(text("{}{}", supplement_gap, name_of(dialect_)));
    }

    // Gives what was left out.
    std::vector<std::string> add(const LaunchEntry& entry, Launch launch) {
        const std::vector<Resource> resources = resources_of(archive_, launch);
        const LaunchLayout layout = planner_.place(launch, resources);
        if (!layout.folder.empty()) {
            files_.write(made_folder(folder_ / layout.folder) / "args.bin", launch.arguments);
            files_.write(folder_ / layout.folder / "manifest.txt", bytes_of(layout.manifest));
        }
        std::set<std::pair<std::size_t, bool>> in_files;
        for (const PlacedFile& file : layout.files) {
            const ResourceUse& use = launch.resources[file.use];
            made_folder((folder_ / file.path).parent_path());
            files_.write(folder_ / file.path, archive_, file.is_after ? use.after : use.before);
            in_files.emplace(file.use, file.is_after);
        }
        add_to_log(layout);
        add_code(launch.module);
        for (std::size_t place = 0; place < resources.size(); ++place) {
            ResourceUse& use = launch.resources[place];
            const bool is_unchanged = use.before == use.after;
            if (!in_files.contains({place, true})) {
                use.after = copier_.copy(use.after, element_bytes_of(resources[place]));
            }
            if (!in_files.contains({place, false})) {
                use.before = is_unchanged ? use.after : copier_.copy(use.before, element_bytes_of(resources[place]));
            }
        }
        copier_.write(entry, launch);
        return layout.left_out;
    }

    void finish() {
        if (dialect_ == Dialect::bridge) {
            files_.write(made_folder(folder_ / "run") / "run.log", bytes_of(log_));
        }
        copier_.copy_gaps();
        supplement_.finish();
        supplement_file_.keep();
    }

private:
    void add_to_log(const LaunchLayout& layout) {
        for (const ImageObject* texture : layout.folder.empty() ? std::vector<const ImageObject*>() : layout.textures) {
            std::string line = creation_line(*texture);
            if (line != creations_[texture->handle]) {
                log_ += line;
                creations_[texture->handle] = std::move(line);
            }
        }
        log_ += launch_line(layout.sequence, layout.kernel);
    }

    void add_code(ModuleId module) {
        if (module == ModuleId{} || !modules_.insert(module).second) {
            return;
        }
        const Bytes image = archive_.read(archive_.module(module).image);
        const std::optional<std::string> ptx = ptx_for(image, archive_.provenance().compute_capability);
        const char* extension = ptx ? "ptx" : image_kind(image) == ImageKind::cubin ? "cubin" : "fatbin";
        files_.write(made_folder(folder_ / "ptx") / text("module-{}.{}", raw(module), extension),
                     ptx ? bytes_of(*ptx) : ByteView(image));
    }

    const ArchiveReader& archive_;
    fs::path folder_;
    Dialect dialect_;
    FileWriter& files_;
    LayoutPlanner planner_;
    PendingFile supplement_file_;
    ArchiveWriter supplement_;
    ArchiveCopier copier_;
    std::string log_;
    std::map<ObjectHandle, std::string> creations_;
    std::set<ModuleId> modules_;
};

struct FrameImage {
    Resource resource;
    Content content;
};

// By series, then frame.
using FrameImages = std::map<std::string, std::map<std::uint64_t, FrameImage>>;

void note_frame_image(const ArchiveReader& archive, const Launch& launch, const std::string& series,
                      FrameImages& images) {
    for (const ResourceUse& use : launch.resources) {
        const Resource resource = archive.resource(use.resource);
        if ((resource.kind == ResourceKind::array || series == parameters_series) && use.before != use.after &&
            !lacks_state(launch, resource.id, StateMoment::after)) {
            images[series].insert_or_assign(launch.frame, FrameImage{resource, use.after});
            return;
        }
    }
}

std::uint64_t write_frames(const ArchiveReader& archive, const FrameImages& images, const fs::path& folder,
                           FileWriter& files) {
    std::uint64_t count = 0;
    for (const auto& [series, frames] : images) {
        const bool is_harness = series == "output" || series == "alpha";
        for (const auto& [frame, image] : frames) {
            const std::string extension = series == parameters_series ? "txt" : image.resource.shape.texel.name();
            const std::string name = is_harness ? text("output.raw.{}{}", series == "output" ? "frame" : "alpha", frame)
                                                : text("frame-{:06}-{}.{}", frame, file_name_part(series), extension);
            files.write(made_folder(folder) / name, archive, image.content);
            ++count;
        }
        if (is_harness) {
            files.write(folder / (series == "output" ? "output.raw" : "output.raw.alpha.raw"), archive,
                        frames.rbegin()->second.content);
        }
    }
    return count;
}

}  // namespace

void check_export_folder(const fs::path& folder) {
    std::error_code ignored;
    if (fs::exists(folder, ignored) && !(fs::is_directory(folder, ignored) && fs::is_empty(folder, ignored))) {
        fail("-o {}: it is not an empty folder, and old dumps would mix with the new; name another", folder.string());
    }
}

Exported export_dumps(const ArchiveReader& archive, std::span<const LaunchEntry> launches, const ExportRequest& request,
                      const ProgressListener& progress) {
    check_export_folder(request.folder);
    Exported result;
    FileWriter files;
    FrameImages images;
    std::optional<LaunchExporter> exporter;
    for (std::size_t done = 0; done < launches.size(); ++done) {
        progress(done, launches.size());
        try {
            Launch launch = archive.launch(launches[done]);
            if (request.harness_kernel) {
                if (request.harness_kernel->matches(launch.kernel)) {
                    note_frame_image(archive, launch, "output", images);
                }
            } else if (launch.kernel.starts_with(frame_kernel_prefix)) {
                note_frame_image(archive, launch, launch.kernel.substr(frame_kernel_prefix.size()), images);
            } else {
                if (!exporter) {
                    made_folder(request.folder);
                    exporter.emplace(archive, request, files);
                }
                for (const std::string& what : exporter->add(launches[done], std::move(launch))) {
                    ++result.left_out[what];
                }
                ++result.launches;
            }
        } catch (const Error& error) {
            fail("launch {}: {}", launches[done].index, error.what());
        }
    }
    if (request.harness_kernel && images.empty()) {
        fail("--harness matches no selected launch that changes an image");
    }
    result.frame_images = write_frames(archive, images, exporter ? request.folder / "frames" : request.folder, files);
    if (exporter) {
        exporter->finish();
    }
    result.totals = files.totals();
    return result;
}

}  // namespace d4r::dumps
