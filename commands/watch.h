// --watch: waits for files to change.
#pragma once

#include <filesystem>
#include <map>

namespace d4r {

// It polls, which also works where an editor replaces a file, and on network and container mounts.
class Watch {
public:
    // A file that has been written since the last wait ended counts as changed, even if it is added only afterwards.
    void add(const std::filesystem::path& file);
    std::size_t file_count() const { return stamps_.size(); }
    // Returns one that has changed, appeared or gone, once all have come to rest.
    std::filesystem::path wait_for_change();

private:
    using Stamp = std::pair<std::filesystem::file_time_type, std::uintmax_t>;

    static Stamp stamp_of(const std::filesystem::path& file);
    // Empty if none has changed since the last call.
    std::filesystem::path take_change();

    std::map<std::filesystem::path, Stamp> stamps_;
    std::filesystem::file_time_type since_ = std::filesystem::file_time_type::clock::now();
};

}  // namespace d4r
