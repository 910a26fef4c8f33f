// An external merge sort of index entries.
#include "formats/archive/index_builder.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include "formats/nameless_file.h"

namespace d4r::archive {
namespace {

// Null if that fails.
void* mapped_copy(ByteView bytes, const std::filesystem::path& folder) {
    const int descriptor = open_nameless_file(folder);
    if (descriptor < 0) {
        return nullptr;
    }
    const bool is_written = write(descriptor, bytes.data(), bytes.size()) == static_cast<ssize_t>(bytes.size());
    void* mapping = is_written ? mmap(nullptr, bytes.size(), PROT_READ, MAP_SHARED, descriptor, 0) : MAP_FAILED;
    close(descriptor);
    return mapping == MAP_FAILED ? nullptr : mapping;
}

}  // namespace

IndexBuilder::IndexBuilder(std::filesystem::path folder, std::size_t run_entries)
    : folder_(std::move(folder)), run_entries_(run_entries) {}

void IndexBuilder::add(const IndexEntry& entry) {
    latest_.push_back(entry);
    ++count_;
    if (latest_.size() % run_entries_ == 0) {
        spill();
    }
}

void IndexBuilder::spill() {
    std::sort(latest_.begin(), latest_.end());
    if (void* mapping = mapped_copy(std::as_bytes(std::span(latest_)), folder_)) {
        runs_.emplace_back(new std::span(static_cast<IndexEntry*>(mapping), latest_.size()),
                           [](std::span<IndexEntry>* run) {
                               munmap(run->data(), run->size_bytes());
                               delete run;
                           });
        latest_.clear();
    }
}

void IndexBuilder::for_each_page(std::size_t page_entries,
                                 const std::function<void(std::span<const IndexEntry>)>& take) {
    using Rest = std::span<const IndexEntry>;
    std::sort(latest_.begin(), latest_.end());
    std::vector<Rest> heap(latest_.empty() ? 0 : 1, latest_);
    for (const auto& run : runs_) {
        heap.emplace_back(*run);
    }
    const auto starts_later = [](Rest left, Rest right) { return right.front() < left.front(); };
    std::make_heap(heap.begin(), heap.end(), starts_later);

    std::vector<IndexEntry> page;
    for (std::uint64_t merged = 1; !heap.empty(); ++merged) {
        std::pop_heap(heap.begin(), heap.end(), starts_later);
        page.push_back(heap.back().front());
        heap.back() = heap.back().subspan(1);
        if (heap.back().empty()) {
            heap.pop_back();
        } else {
            std::push_heap(heap.begin(), heap.end(), starts_later);
        }
        if (page.size() == page_entries || heap.empty()) {
            take(page);
            page.clear();
        }
        if (merged % run_entries_ == 0 || heap.empty()) {
            // Pages that have been read would otherwise stay in this process's memory.
            for (const auto& run : runs_) {
                madvise(run->data(), run->size_bytes(), MADV_DONTNEED);
            }
        }
    }
}

}  // namespace d4r::archive
