// The words of module globals that a loader fills with addresses.
//
// Such a word differs from load to load, so the recorded value would be a wild pointer on the device, and the device's
// would be a difference in the report. It is translated on its way to the device, and translated back on its return.
#pragma once

#include <map>

#include "replay/backend.h"

namespace d4r::replay {

using AddressOffsets = std::map<std::string, std::vector<std::uint64_t>>;

// By the name of the global. Code that cannot be outlined has none.
AddressOffsets address_offsets_in(const ModuleCode& code, std::uint32_t compute_capability);

struct Placement {
    DeviceAddress recorded{};
    std::uint64_t size = 0;
    DeviceAddress actual{};
};

class LoaderWords {
public:
    LoaderWords() = default;
    // Reads what the back end's loader wrote, so the global must have just been created.
    LoaderWords(Backend& backend, const Resource& global, std::span<const std::uint64_t> offsets);

    bool any_in(std::uint64_t chunk) const { return by_chunk_.contains(chunk); }

    // The program may have stored another pointer since the load. So a word that points into one of the launch's
    // resources goes on pointing there, null stays null, and only the rest, such as functions, get the loader's value.
    // These two may be called for different chunks at once.
    void to_device(std::uint64_t chunk, MutableByteView bytes, std::span<const Placement> placements);
    // Leaves a word alone if the kernel has changed it.
    void from_device(std::uint64_t chunk, MutableByteView bytes) const;

private:
    struct Word {
        std::uint64_t offset = 0;  // in its chunk
        std::uint64_t loaded = 0;
        std::uint64_t recorded = 0;
        std::uint64_t uploaded = 0;
    };

    std::map<std::uint64_t, std::vector<Word>> by_chunk_;
};

}  // namespace d4r::replay
