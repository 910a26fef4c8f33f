// Claims are files made with O_EXCL, so two processes cannot take the same name.
#include "capture/tally.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>

#include "capture/settings.h"
#include "formats/files.h"

namespace d4r::capture {
namespace {

std::filesystem::path tally_path(const std::filesystem::path& run_folder, std::size_t ordinal) {
    return run_folder / text("tally-{}", ordinal);
}

// Null on failure; the process then prints its own summary. Writing first takes the space, so no store can fault.
Tally* map_tally(int file) {
    const std::array<std::byte, sizeof(Tally)> zeros{};
    if (write(file, zeros.data(), zeros.size()) != static_cast<ssize_t>(zeros.size())) {
        return nullptr;
    }
    void* memory = mmap(nullptr, sizeof(Tally), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    return memory == MAP_FAILED ? nullptr : static_cast<Tally*>(memory);
}

bool is_device(const std::filesystem::path& path) {
    std::error_code ignored;
    return std::filesystem::is_character_file(path, ignored);
}

}  // namespace

std::filesystem::path archive_path(const std::filesystem::path& output, unsigned ordinal) {
    if (ordinal == 1 || is_device(output)) {
        return output;
    }
    return output.parent_path() / text("{}.{}{}", output.stem().string(), ordinal, output.extension().string());
}

std::string summary_line(const Tally& tally, std::chrono::steady_clock::duration time,
                         const std::filesystem::path& archive) {
    std::string line =
        text("{}, {}, {}, {:.1f} s: {}", counted(tally.frames, "frame"), counted(tally.launches, "launch", "launches"),
             byte_count_text(tally.bytes), std::chrono::duration<double>(time).count(), archive.string());
    if (tally.flawed_launches != 0) {
        line += text(" ({} marked)", counted(tally.flawed_launches, "launch", "launches"));
    }
    return tally.is_complete ? line : line + " (incomplete)";
}

ArchiveClaim::ArchiveClaim(const std::filesystem::path& output) {
    const char* run_folder = std::getenv(run_folder_variable);
    // A container may hide the folder, and a process may outlive it.
    const bool is_shared = run_folder != nullptr && access(run_folder, W_OK) == 0;
    if (!is_shared && is_device(output)) {
        path_ = output;
        return;
    }
    for (unsigned ordinal = 1;; ++ordinal) {
        path_ = archive_path(output, ordinal);
        const std::filesystem::path claim = is_shared ? tally_path(run_folder, ordinal) : path_;
        const int file = open(claim.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (file >= 0) {
            shared_tally_ = is_shared ? map_tally(file) : nullptr;
            close(file);
            return;
        }
        if (errno != EEXIST) {
            fail("cannot create {}: {}", claim.string(), std::strerror(errno));
        }
    }
}

ArchiveClaim::~ArchiveClaim() {
    if (is_watched()) {
        munmap(shared_tally_, sizeof(Tally));
    }
}

void ArchiveClaim::publish(const Tally& tally) const {
    if (is_watched()) {
        *shared_tally_ = tally;
    }
}

std::vector<Tally> read_tallies(const std::filesystem::path& run_folder) {
    std::vector<Tally> tallies;
    while (std::filesystem::exists(tally_path(run_folder, tallies.size() + 1))) {
        const Bytes contents = read_file(tally_path(run_folder, tallies.size() + 1));
        tallies.push_back(contents.size() == sizeof(Tally) ? read_at<Tally>(contents, 0) : Tally{});
    }
    return tallies;
}

}  // namespace d4r::capture
