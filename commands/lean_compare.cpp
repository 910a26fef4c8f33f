// The selection names the reference's launches, so the other side needs a wider one.
#include "commands/lean_compare.h"

#include <algorithm>
#include <cstdlib>

#include "formats/archive/lean_archive.h"
#include "formats/archive/recognition.h"

namespace d4r {
namespace {

// Its launches may have other numbers, and its frames may be offset, or late.
Selection with_neighbours(const compare::ComparisonOptions& options) {
    constexpr std::uint64_t lateness = 2;
    const std::uint64_t margin = lateness + std::abs(options.frame_offset);
    std::string list;
    for (const auto [first, last] : options.selection.frames.ranges()) {
        list += text("{}{}-{}", list.empty() ? "" : ",", first - std::min(first - 1, margin),
                     last + std::min(UINT64_MAX - last, margin));
    }
    return {.frames = {list, "--frames"}, .kernel = options.selection.kernel};
}

}  // namespace

std::unique_ptr<compare::Source> LeanCompare::open(const std::string& path, const compare::ComparisonOptions& options,
                                                   bool is_reference) {
    try {
        if (!is_archive(path) || !is_lean(ArchiveReader(path))) {
            return nullptr;
        }
        regeneration_.settings.threads = options.threads;
        regenerated_.push_back(regeneration_.open(path, is_reference ? options.selection : with_neighbours(options)));
        return compare::archive_source(std::make_shared<ArchiveReader>(regenerated_.back()->path()), path);
    } catch (const Error& error) {
        fail("{}: {}", path, error.what());
    }
}

}  // namespace d4r
