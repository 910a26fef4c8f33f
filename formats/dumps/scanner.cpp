// Lists a folder in an order that does not depend on the file system.
#include "formats/dumps/scanner.h"

#include <algorithm>

namespace d4r::dumps {

std::vector<std::filesystem::path> entries_of(const std::filesystem::path& folder) {
    std::vector<std::filesystem::path> entries;
    std::error_code error;
    for (std::filesystem::directory_iterator next(folder, error), end; !error && next != end; next.increment(error)) {
        entries.push_back(next->path());
    }
    if (error) {
        fail("cannot list {}: {}", folder.string(), error.message());
    }
    std::ranges::sort(entries);
    return entries;
}

}  // namespace d4r::dumps
