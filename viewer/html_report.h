// The report as one HTML file, which needs no server and no network.
#pragma once

#include <mutex>

#include "viewer/description.h"
#include "viewer/excerpts.h"

namespace d4r::viewer {

struct HtmlOptions {
    static constexpr double default_megabytes = 20;

    // The file keeps within this, unless the page itself and the list of launches do not.
    std::uint64_t most_bytes = static_cast<std::uint64_t>(default_megabytes * 1e6);
    // Buffers and registers can hold weights. Without this the file has only their first few differing values.
    bool with_contents = false;
};

class HtmlReport {
public:
    // Throws Error. It must be made before a replay forks.
    explicit HtmlReport(const HtmlOptions& options) : options_(options) {}

    // Keeps parts of what differs, at several sizes, since it is not yet known how much else will. It never changes a
    // comparison's outcome: what it cannot read, the report names as absent.
    compare::Witness witness();

    // Forgets what was witnessed, so that another round of comparisons may follow.
    std::string render(std::span<const compare::Report> reports);

private:
    void keep(Piece piece, const Resource& resource, const compare::ResourceResult& result,
              const compare::States& states);
    // These give the size of the smallest piece, which is kept whatever the allowance.
    std::uint64_t keep_image(Piece piece, const SlicePair& slices, std::uint64_t allowance);
    std::uint64_t keep_buffer(Piece piece, const compare::States& states, std::uint64_t offset,
                              std::uint64_t allowance);
    void keep_absence(Piece piece, std::string_view reason);
    void keep_inputs(const Run& run, const compare::LaunchResult& result);

    HtmlOptions options_;
    Spool spool_;
    std::mutex mutex_;
};

}  // namespace d4r::viewer
