// The two kinds of source, archives and files, and how a path is recognised.
#include "compare/sources/source.h"

#include <algorithm>
#include <mutex>

#include "formats/archive/lean_archive.h"
#include "formats/archive/recognition.h"
#include "formats/dumps/frames.h"
#include "formats/dumps/import.h"
#include "formats/dumps/launch_dumps.h"
#include "formats/files.h"
#include "formats/files/npy.h"
#include "formats/missing_states.h"
#include "formats/process.h"

namespace d4r::compare {
namespace {

// Its tree is read only if it is needed, which it is not where both sides have one root.
class ArchivedState : public State {
public:
    ArchivedState(const ArchiveReader& archive, const Content& content) : archive_(archive), content_(content) {}

    std::uint64_t size() const override { return content_.size; }

    ChunkId id(std::uint64_t chunk) const override {
        const std::lock_guard lock(mutex_);
        if (chunks_.empty()) {
            chunks_ = archive_.chunks_of(content_);
        }
        return chunks_.at(chunk);
    }

    ByteView view(std::uint64_t chunk, Buffer& buffer) const override {
        const ChunkId wanted = id(chunk);
        const MutableByteView bytes = MutableByteView(buffer).first(chunk_size(content_.size, chunk));
        archive_.read_chunk(wanted, bytes);
        return bytes;
    }

private:
    const ArchiveReader& archive_;
    Content content_;
    mutable std::mutex mutex_;
    mutable std::vector<ChunkId> chunks_;
};

class ArchiveSource : public Source {
public:
    explicit ArchiveSource(std::shared_ptr<const ArchiveReader> archive)
        : archive_(std::move(archive)), entries_(archive_->launches()) {
        provenance = archive_->provenance();
        gaps = archive_->gaps();
        for (const LaunchEntry& entry : entries_) {
            launches.push_back({entry.index, entry.frame, archive_->launch(entry).kernel});
        }
    }

    const ArchiveReader* archive() const override { return archive_.get(); }

    LoadedLaunch load(std::size_t position) const override {
        const Launch launch = archive_->launch(entries_.at(position));
        if (const auto flaw = std::ranges::find_if(launch.flaws, is_regeneration_flaw); flaw != launch.flaws.end()) {
            throw Error(flaw->reason);
        }
        if (launch.lean) {
            fail("it is lean, and holds digests in place of results; d4r-archive expand computes them");
        }
        LoadedLaunch loaded{launch.flaws};
        std::erase_if(loaded.flaws, concerns_only_inputs);
        for (const ResourceUse& use : launch.resources) {
            const Resource resource = archive_->resource(use.resource);
            const auto state = [&](const Content& content, StateMoment moment) -> std::shared_ptr<const State> {
                if (lacks_state(launch, use.resource, moment)) {
                    return nullptr;
                }
                const bool is_image = resource.kind == ResourceKind::array;
                if (content.size != resource.size || (is_image && resource.shape.byte_size() != resource.size)) {
                    fail("the sizes of resource {} and its states disagree", raw(resource.id));
                }
                return std::make_shared<ArchivedState>(*archive_, content);
            };
            loaded.resources.push_back(
                {resource, use, state(use.before, StateMoment::before), state(use.after, StateMoment::after)});
        }
        return loaded;
    }

private:
    std::shared_ptr<const ArchiveReader> archive_;
    std::vector<LaunchEntry> entries_;
};

LoadedResource loaded_bytes(Bytes bytes, std::size_t position) {
    const ResourceId id{position + 1};
    const std::uint64_t size = bytes.size();
    return {.resource = {.id = id, .size = size},
            .use = {.resource = id, .after = {.size = size}},
            .after = std::make_shared<HeldState>(std::move(bytes))};
}

LoadedResource loaded_picture(Picture picture, std::size_t position) {
    LoadedResource loaded = loaded_bytes(std::move(picture.texels), position);
    loaded.resource.kind = ResourceKind::array;
    loaded.resource.shape = picture.shape;
    loaded.alpha_is_padding = picture.alpha_is_padding;
    return loaded;
}

// An array is an image if it has the shape of one, and a type that an image can hold without rounding.
LoadedResource loaded_array(NpyArray array, const FileHints& hints, std::size_t position) {
    const std::vector<std::uint64_t>& shape = array.shape;
    const bool has_image_shape = shape.size() == 2 || (shape.size() == 3 && shape[2] <= 4);
    const bool has_image_type =
        (array.type.kind == 'f' && array.type.bytes <= 4) || (array.type.kind == 'u' && array.type.bytes <= 2);
    const bool is_image = has_image_shape && has_image_type && !hints.has_types;
    const std::string type = text("{}{}", array.type.kind == 'b' ? 'u' : array.type.kind, 8 * array.type.bytes);
    std::string extents;
    for (const std::uint64_t extent : shape) {
        extents += text("{}{}", extents.empty() ? "" : ", ", extent);
    }
    extents += is_image && shape.size() == 2 ? ", 1" : "";
    LoadedResource loaded = is_image ? loaded_picture(picture_of(std::move(array)), position)
                                     : loaded_bytes(std::move(array.data), position);
    loaded.type = is_image ? std::nullopt : element_type_named(type);
    loaded.array_type = type;
    loaded.array_extents = extents;
    return loaded;
}

LoadedLaunch launch_of_array(const std::filesystem::path& path, const FileHints& hints, std::size_t position) {
    const Bytes file = read_file(path);
    try {
        NpyArray array = decode_npy(file);
        if (array.data.empty()) {
            fail("it is empty");
        }
        return {{}, {loaded_array(std::move(array), hints, position)}};
    } catch (const Error& error) {
        fail("{}: {}", path.string(), error.what());
    }
}

LoadedLaunch launch_of_picture(Picture picture, std::size_t position) {
    LoadedLaunch launch;
    if (!picture.loss.empty()) {
        launch.flaws.push_back({FlawKind::incomplete, picture.loss});
    }
    launch.resources.push_back(loaded_picture(std::move(picture), position));
    return launch;
}

class FileSource : public Source {
public:
    FileSource(const std::filesystem::path& path, const FileHints& hints) {
        launches.push_back({1, 1, path.filename().string()});
        const std::string extension = path.extension().string();
        const RawLayout& layout = hints.layout;
        const bool is_raw_image =
            layout.width != 0 || layout.texel || (!extension.empty() && texel_format_named(extension.substr(1)));
        const PictureFile kind = picture_file_of(path);
        if (kind == PictureFile::npy) {
            loaded_ = launch_of_array(path, hints, 0);
        } else if (kind != PictureFile::raw || is_raw_image) {
            loaded_ = launch_of_picture(read_picture(path, layout), 0);
        } else {
            loaded_.resources.push_back(loaded_bytes(read_file(path), 0));
        }
        if (loaded_.resources.front().resource.size == 0) {
            fail("{} is empty", path.string());
        }
    }

    LoadedLaunch load(std::size_t /*position*/) const override { return loaded_; }

private:
    LoadedLaunch loaded_;
};

std::string not_compared(const std::vector<std::filesystem::path>& paths) {
    constexpr std::size_t most_named = 3;
    std::string names;
    for (const std::filesystem::path& path : std::span(paths).first(std::min(paths.size(), most_named))) {
        names += (names.empty() ? "" : ", ") + path.string();
    }
    return text("Only frames are compared, so not {}{}.", names,
                paths.size() > most_named ? text(" and {} more", paths.size() - most_named) : "");
}

// Its kernels are named as in an archive that was imported from it.
class FrameSource : public Source {
public:
    FrameSource(dumps::FrameFolder folder, const FileHints& hints) : frames_(std::move(folder.files)), hints_(hints) {
        for (const dumps::FrameFile& frame : frames_) {
            launches.push_back({launches.size() + 1, frame.frame, "frame:" + frame.series});
            files.push_back(frame.path);
        }
        folder.others.insert(folder.others.end(), folder.parameters.begin(), folder.parameters.end());
        if (!folder.others.empty()) {
            warnings.push_back(not_compared(folder.others));
        }
    }

    LoadedLaunch load(std::size_t position) const override {
        const dumps::FrameFile& frame = frames_.at(position);
        return picture_file_of(frame.path) == PictureFile::npy
                   ? launch_of_array(frame.path, hints_, position)
                   : launch_of_picture(dumps::read_frame(frame, hints_.layout), position);
    }

private:
    std::vector<dumps::FrameFile> frames_;
    FileHints hints_;
};

std::unique_ptr<Source> imported_source(const std::filesystem::path& path, const RawLayout& layout,
                                        const ProgressCallback& progress) {
    // The reader keeps the file open, so it can go at once, and nothing is left if the comparison is interrupted.
    const ScratchFolder scratch;
    dumps::ImportRequest request{.sources = {path}, .output = scratch / "imported.d4r", .layout = layout};
    if (progress) {
        request.progress = progress;
    }
    dumps::import_dumps(request);
    return archive_source(std::make_shared<ArchiveReader>(request.output), path.string());
}

std::unique_ptr<Source> unnamed_source(const std::filesystem::path& path, const FileHints& hints,
                                       const ProgressCallback& progress) {
    std::error_code problem;
    const bool exists = std::filesystem::exists(path, problem);
    if (exists && !std::filesystem::is_directory(path, problem)) {
        // The harness's OUT stands for the frames beside it.
        if (std::filesystem::exists(path.string() + ".frame1", problem)) {
            return std::make_unique<FrameSource>(dumps::find_frames(path), hints);
        }
        return std::make_unique<FileSource>(path, hints);
    }
    if (exists) {
        if (const dumps::DumpedCapture dumped = dumps::find_launch_dumps({path});
            !dumped.launches.empty() || !dumped.problems.empty()) {
            return imported_source(path, hints.layout, progress);
        }
    }
    const std::filesystem::path folder = path.has_parent_path() ? path.parent_path() : ".";
    dumps::FrameFolder frames;
    if (exists || std::filesystem::is_directory(folder, problem)) {
        frames = dumps::find_frames(path);
    }
    if (frames.files.empty() && std::filesystem::is_directory(path / "frames", problem)) {
        frames = dumps::find_frames(path / "frames");
    }
    if (frames.files.empty()) {
        fail("{}: {}", path.string(), exists ? "it holds neither d4r's dumps nor frames" : "no such file or folder");
    }
    return std::make_unique<FrameSource>(std::move(frames), hints);
}

}  // namespace

std::unique_ptr<Source> archive_source(std::shared_ptr<const ArchiveReader> archive, const std::string& name) {
    auto source = std::make_unique<ArchiveSource>(std::move(archive));
    source->name = name;
    return source;
}

std::unique_ptr<Source> open_source(const std::filesystem::path& path, const FileHints& hints,
                                    const ProgressCallback& progress) {
    if (!is_archive(path)) {
        std::unique_ptr<Source> source = unnamed_source(path, hints, progress);
        source->name = path.string();
        return source;
    }
    try {
        return archive_source(std::make_shared<ArchiveReader>(path), path.string());
    } catch (const Error& error) {
        fail("{}: {}", path.string(), error.what());
    }
}

}  // namespace d4r::compare
