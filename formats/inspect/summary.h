// What an archive holds, for people and for programs. No buffer contents are read.
#pragma once

#include <map>
#include <optional>

#include "formats/archive/reader.h"

namespace d4r::inspect {

struct Summary {
    struct Kernel {
        std::string name;
        std::uint64_t launches = 0;
        LaunchShape first_shape;
    };
    struct CountedFlaw {
        Flaw flaw;
        std::uint64_t first_launch = 0;
        std::uint64_t launches = 0;
    };

    explicit Summary(const ArchiveReader& archive);

    // Why the archive is not complete: its gaps, and the launches that are unreadable or marked as incomplete.
    std::vector<std::string> shortcomings() const;

    std::uint64_t frames = 0;
    std::uint64_t first_frame = 0;
    std::uint64_t last_frame = 0;
    std::uint64_t launches = 0;
    std::uint64_t flawed_launches = 0;
    std::uint64_t incomplete_launches = 0;
    std::uint64_t lean_launches = 0;
    std::uint64_t full_states = 0;                       // of a lean archive
    std::map<std::string, std::uint64_t> kept_launches;  // lean ones whose results are stored, by the reason
    std::uint64_t resources = 0;
    std::uint64_t state_bytes = 0;  // of every launch's resources, before and after
    std::vector<Kernel> kernels;    // in order of first use
    std::vector<CountedFlaw> flaws;
    std::vector<std::string> gaps;
};

// `listed` adds those launches: as a table, or in detail if there is just one.
std::string info_text(const std::string& path, const ArchiveReader& archive,
                      const std::optional<std::vector<LaunchEntry>>& listed);
std::string info_json(const std::string& path, const ArchiveReader& archive,
                      const std::optional<std::vector<LaunchEntry>>& listed);

}  // namespace d4r::inspect
