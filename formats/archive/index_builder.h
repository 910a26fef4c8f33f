// Gathers one table of an archive's index while it is written, in memory that does not grow with the archive.
#pragma once

#include <functional>
#include <memory>

#include "formats/archive/index.h"

namespace d4r::archive {

// Not thread-safe.
class IndexBuilder {
public:
    // Each `run_entries` entries move to a nameless file in `folder`, or stay in memory if none can be made.
    explicit IndexBuilder(std::filesystem::path folder, std::size_t run_entries = std::size_t{1} << 16);

    void add(const IndexEntry& entry);
    std::uint64_t count() const { return count_; }
    // All entries so far, in order, at most `page_entries` at a time. More may be added afterwards.
    void for_each_page(std::size_t page_entries, const std::function<void(std::span<const IndexEntry>)>& take);

private:
    void spill();

    std::filesystem::path folder_;
    std::size_t run_entries_;
    std::uint64_t count_ = 0;
    std::vector<IndexEntry> latest_;
    // Sorted, and mapped rather than open: a captured program may close any descriptor.
    std::vector<std::shared_ptr<std::span<IndexEntry>>> runs_;
};

}  // namespace d4r::archive
