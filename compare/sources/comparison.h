// Compares two recordings as they are, with the gates and the report of a replay.
#pragma once

#include "compare/report.h"
#include "compare/sources/source.h"

namespace d4r::compare {

struct ComparisonOptions {
    Selection selection;  // in the reference's numbers
    Gates gates;
    std::int64_t frame_offset = 0;
    unsigned threads = 0;
    Witness witness;
    ProgressCallback progress;
};

// The report's `archive` is the other side, and its launches and resources have the reference's numbers. What stops the
// whole comparison is the report's `failure`.
Report compare_sources(const Source& reference, const Source& other, const ComparisonOptions& options);

// A report with no launches yet.
Report empty_comparison(const std::string& reference, const std::string& other, const ComparisonOptions& options);

}  // namespace d4r::compare
