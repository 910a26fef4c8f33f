// Archives, through everything that reads one without running it: verify, info, extract, export and copying.
#include "formats/archive/index.h"
#include "formats/archive/verify.h"
#include "formats/dumps/export.h"
#include "formats/files.h"
#include "formats/inspect/extract.h"
#include "formats/inspect/summary.h"
#include "formats/presented.h"
#include "formats/stage_dump.h"
#include "tests/fuzz/loose_archive.h"
#include "tests/fuzz/seeds.h"

namespace d4r::fuzz {
namespace {

// A few bytes can describe a terabyte that repeats itself. That is allowed, and takes as long to write as any other.
constexpr std::uint64_t largest_written = 1 << 20;

bool has_small_dumps(const std::string& path) {
    const archive::RecordFile file(path);
    const auto is_small_dump = [&file](const archive::IndexEntry& entry) {
        const Bytes payload = file.read_record(entry.offset, archive::RecordType::stage_dump);
        return archive::decode_record<archive::StoredDump>(payload).content.size <= largest_written;
    };
    return std::ranges::all_of(archive::Index(file).find(archive::RecordType::stage_dump), is_small_dump);
}

bool is_small(const ArchiveReader& archive, std::span<const LaunchEntry> entries) {
    bool small = true;
    for (const LaunchEntry& entry : entries) {
        for (const StageDump& dump : archive.stage_dumps(entry.index)) {
            small = small && dump.block_shape.volume() <= 1024 && (!dump.matrix || dump.matrix->tile_rows <= 256);
        }
        for (const ResourceUse& use : archive.launch(entry).resources) {
            small = small && std::max(use.before.size, use.after.size) <= largest_written;
        }
    }
    for (const std::uint64_t frame : archive.presented_frames()) {
        small = small && archive.presented_image(frame).value_or(PresentedImage()).texels.size <= largest_written;
    }
    for (const ModuleId id : archive.modules()) {
        const Module module = archive.module(id);
        small = small && module.image.size <= largest_written;
        for (const LinkInput& input : module.link_inputs) {
            small = small && input.image.size <= largest_written;
        }
    }
    return small;
}

void copy_launches(const ArchiveReader& archive, std::span<const LaunchEntry> entries,
                   const std::filesystem::path& path) {
    ArchiveWriter writer(path);
    ArchiveCopier copier(archive, writer);
    for (const LaunchEntry& entry : entries) {
        copier.copy_launch(entry);
    }
    copier.copy_gaps();
    writer.finish();
}

void run_archive(std::string_view input) {
    const std::filesystem::path folder = fresh_folder();
    const std::string path = folder / "run.d4r";
    write_file(path, sealed(input));
    const ArchiveReader archive(path);
    if (!has_small_dumps(path)) {
        return;
    }
    // One use for each input, since writing files takes far longer than reading records.
    const std::uint64_t use = checksum_of(bytes_of(input), 0) % 12;
    if (use < 4) {
        verify_archive(path);
        return;
    }
    const std::vector<LaunchEntry> entries = archive.launches();
    if (use < 6) {
        const std::vector<LaunchEntry> first(entries.begin(), entries.begin() + (entries.empty() ? 0 : 1));
        const std::string shown = inspect::info_text("run.d4r", archive, use == 4 ? entries : first);
        require(shown.find_first_of("\x1b\r\a\b") == std::string::npos, "an archive cannot drive a terminal");
        inspect::info_json("run.d4r", archive, entries);
        return;
    }
    if (!is_small(archive, entries)) {
        return;
    }
    const auto no_progress = [](std::uint64_t /*done*/, std::uint64_t /*total*/) {};
    const std::filesystem::path output = folder / "output";
    if (use < 9) {
        const PictureFile pictures = std::array{PictureFile::png, PictureFile::exr, PictureFile::npy}[use - 6];
        inspect::ExtractParts parts{.formats = {pictures, use == 8 ? "f16" : ""}};
        parts.arguments = parts.buffers = parts.images = parts.modules = parts.stages = parts.presented = true;
        inspect::extract(archive, entries, parts, output, no_progress);
    } else if (use < 11) {
        dumps::export_dumps(archive, entries, {output, use == 9 ? dumps::Dialect::bridge : dumps::Dialect::windows},
                            no_progress);
    } else {
        copy_launches(archive, entries, output);
    }
    for (const auto& entry : std::filesystem::directory_iterator(folder)) {
        require(entry.path() == path || entry.path() == output, "nothing is written beside the output");
    }
}

Inputs archive_seeds() {
    Inputs seeds;
    for (const std::filesystem::path& path : seed_archives()) {
        // Bytes after the last record only change the use that an input is put to.
        for (std::string tail; tail.size() < 4; tail += 'x') {
            seeds.push_back(loosened(path, false) + tail);
            seeds.push_back(loosened(path, true) + tail);
        }
    }
    return seeds;
}

}  // namespace

const Target archive_target{"archive", run_archive, archive_seeds, mutate_loose_archive};

}  // namespace d4r::fuzz
