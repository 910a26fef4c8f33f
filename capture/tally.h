// How the processes of one run share out archive names, and tell d4r-capture what they recorded.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace d4r::capture {

struct Tally {
    std::uint64_t frames = 0;
    std::uint64_t launches = 0;
    std::uint64_t flawed_launches = 0;
    std::uint64_t bytes = 0;
    bool is_complete = false;
};

// "run.d4r" for the first process to record, then "run.2.d4r" and so on. A device, such as /dev/null, serves them all.
std::filesystem::path archive_path(const std::filesystem::path& output, unsigned ordinal);

// "4 frames, 56 launches, 12.3 MB, 1.2 s: run.d4r"
std::string summary_line(const Tally& tally, std::chrono::steady_clock::duration time,
                         const std::filesystem::path& archive);

// One process's right to an archive name. Under d4r-capture it is a file in the run's folder, which also carries the
// tally. Without d4r-capture nothing tells this run's archives from older ones, so the first unused name is taken.
class ArchiveClaim {
public:
    // Throws Error.
    explicit ArchiveClaim(const std::filesystem::path& output);
    ~ArchiveClaim();
    ArchiveClaim(const ArchiveClaim&) = delete;
    ArchiveClaim& operator=(const ArchiveClaim&) = delete;

    const std::filesystem::path& path() const { return path_; }
    // Whether d4r-capture will print the summary.
    bool is_watched() const { return shared_tally_ != nullptr; }
    void publish(const Tally& tally) const;

private:
    std::filesystem::path path_;
    // A mapping, because the program may close a descriptor and give its number to a file of its own.
    Tally* shared_tally_ = nullptr;
};

// In the order of the archives' ordinals.
std::vector<Tally> read_tallies(const std::filesystem::path& run_folder);

}  // namespace d4r::capture
