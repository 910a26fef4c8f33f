// Keeps a command from losing files: no output replaces an input, and none appears before it is whole.
#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace d4r {

// A file that a command reads, and what to call it: "the archive".
struct NamedInput {
    std::string path;
    std::string noun;
};

// Throws Error if the output is one of the inputs, under any name or through any link. `option` may be empty.
void refuse_to_overwrite(std::span<const NamedInput> inputs, std::string_view option,
                         const std::filesystem::path& output);

// For a command's own code. From now on no PendingFile of this process replaces the file, whatever asks for it.
void protect_input(const std::filesystem::path& path, std::string noun);
// The check that PendingFile makes, for a command that should fail before it does its work.
void refuse_to_overwrite(std::string_view option, const std::filesystem::path& output);

// The regular file that a path leads to, which need not exist yet. Nothing for a device, a pipe, a folder, or an open
// descriptor such as /dev/stdout.
std::optional<std::filesystem::path> replaceable_file(const std::filesystem::path& path);

// A file beside the one that the user named, which takes that one's place in keep() and otherwise disappears.
class PendingFile {
public:
    // Throws Error for a protected input, and for something other than a regular file. A link is followed, and stays.
    explicit PendingFile(const std::filesystem::path& path);
    ~PendingFile();
    PendingFile(const PendingFile&) = delete;
    PendingFile& operator=(const PendingFile&) = delete;

    // Where to write.
    const std::filesystem::path& path() const { return partial_path_; }
    // The file that it replaces passes its permissions on.
    void keep();

private:
    std::filesystem::path final_path_;
    std::filesystem::path partial_path_;
};

}  // namespace d4r
