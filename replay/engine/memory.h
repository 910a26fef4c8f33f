// The engine's own buffers: scratch, private state and replacement weights.
#pragma once

#include <tuple>

#include "replay/substitution.h"

namespace d4r::replay::engine {

class EngineMemory {
public:
    static constexpr std::uint64_t largest_buffer = std::uint64_t{1} << 36;

    // The same request gives the same resource. Without a size, it is that of the file. Throws Error.
    const EngineResource& buffer(const std::string& name, std::optional<std::uint64_t> size,
                                 const std::filesystem::path& file, bool lasting);

    // All that it has read or tried to.
    std::vector<std::filesystem::path> files() const;

private:
    std::map<std::filesystem::path, SharedBytes> contents_;
    std::map<std::tuple<std::string, std::uint64_t, std::filesystem::path, bool>, EngineResource> buffers_;
    DeviceAddress next_address_ = first_engine_address;
};

}  // namespace d4r::replay::engine
