// Where tests find the checkout and the built programs, and where they write.
#pragma once

#include <filesystem>
#include <string>

namespace d4r::test {

// build_path("bin/d4r-replay"). Found from the running test program, so a build tree can be moved.
std::filesystem::path build_path(const std::string& relative);
// source_path("examples/upscaler")
std::filesystem::path source_path(const std::string& relative);

// An empty folder that is removed with this object.
class ScratchFolder {
public:
    ScratchFolder();
    ~ScratchFolder();
    ScratchFolder(const ScratchFolder&) = delete;
    ScratchFolder& operator=(const ScratchFolder&) = delete;

    const std::filesystem::path& path() const { return path_; }
    std::string operator/(const std::string& name) const { return path_ / name; }

private:
    std::filesystem::path path_;
};

}  // namespace d4r::test
