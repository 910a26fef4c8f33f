// Checks every byte of an archive.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace d4r {

struct Verification {
    std::uint64_t launches = 0;
    std::uint64_t chunks = 0;
    std::uint64_t expanded_bytes = 0;  // of those chunks
    // Each says what is wrong and where. Neither an early end nor a gap nor a flaw that the recorder noted is damage.
    std::vector<std::string> damage;
};

// Verifies each record's checksum, each chunk's digest, the index against a scan, and all that each launch refers to.
// Throws Error for a file that cannot be opened as an archive.
Verification verify_archive(const std::filesystem::path& path,
                            const std::function<void(std::uint64_t done, std::uint64_t total)>& progress = {});

}  // namespace d4r
