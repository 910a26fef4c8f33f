// The JSON that tells the page about runs and launches. page/types.js has its shapes.
#pragma once

#include "compare/report.h"
#include "formats/archive/reader.h"
#include "formats/output/json.h"

namespace d4r::viewer {

struct Run {
    const compare::Report& report;
    // The archive whose launches the report's indices name, if there is one.
    const ArchiveReader* archive = nullptr;
    // If not, the report only lists an archive's launches.
    bool compared = true;
};

// For a window's title: "FAIL: launch 12 (encode, frame 1) differs from the recording".
std::string title_of(std::span<const compare::Report> reports, bool compared);
std::string index_document(std::span<const compare::Report> reports, bool compared,
                           const std::vector<std::string>& left_out);
// A short row for each launch.
std::string launches_document(const Run& run);

// Nothing where the archive has no such launch. Throws Error for damage.
std::optional<Launch> find_launch(const ArchiveReader* archive, std::uint64_t index);
// All but the contents of one launch.
std::string detail_document(const Run& run, const compare::LaunchResult& result,
                            std::span<const compare::StageOutcome> stages);

}  // namespace d4r::viewer
