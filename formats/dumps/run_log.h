// The lines of the bridge's run.log that say how textures sample, and how launches ended.
#pragma once

#include <filesystem>
#include <map>

#include "formats/launch.h"

namespace d4r::dumps {

struct LoggedTexture {
    Sampler sampler;
    std::uint32_t resource_type = 0;  // CUresourcetype
    bool has_view = false;
    bool is_whole = true;  // the line gave the address modes and the flags, and not only the filter

    friend bool operator==(const LoggedTexture&, const LoggedTexture&) = default;
};

class RunLog {
public:
    // One that knows nothing.
    RunLog() = default;
    // Throws Error.
    explicit RunLog(const std::filesystem::path& path);

    // The handle's last creation before the launch. If the log does not have the launch, all its creations must agree.
    std::optional<LoggedTexture> texture(ObjectHandle handle, std::uint64_t sequence, const std::string& kernel) const;
    // The driver's answer to the wait for the launch, if that was an error; else 0.
    std::uint32_t failure(std::uint64_t sequence, const std::string& kernel) const;

private:
    struct LoggedLaunch {
        std::uint64_t line = 0;
        std::uint32_t result = 0;
    };

    std::map<ObjectHandle, std::map<std::uint64_t, LoggedTexture>> creations_;  // by line
    std::map<std::pair<std::uint64_t, std::string>, LoggedLaunch> launches_;
};

// As the bridge prints them, with their newlines.
std::string creation_line(const ImageObject& texture);
std::string launch_line(std::uint64_t sequence, std::string_view kernel);

}  // namespace d4r::dumps
