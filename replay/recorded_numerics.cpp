// Tells from a recording's provenance whose arithmetic made it.
#include <algorithm>

#include "replay/replay.h"

namespace d4r::replay {

cpu::Numerics numerics_for(const Provenance& recording) {
    const std::vector<std::string>& names = numerics_names();
    for (const auto& [setting, value] : recording.settings) {
        if (const auto name = std::find(names.begin(), names.end(), value);
            setting == "--numerics" && name != names.end()) {
            return static_cast<cpu::Numerics>(name - names.begin());
        }
    }
    for (std::size_t index = 0; index < names.size(); ++index) {
        if (recording.device_name == text("d4r CPU reference ({})", names[index])) {
            return static_cast<cpu::Numerics>(index);
        }
    }
    const std::uint32_t capability = recording.compute_capability;
    if (recording.driver_kind == DriverKind::zluda) {
        return cpu::Numerics::ada;
    }
    if (recording.driver_kind == DriverKind::software || capability == 0 || capability / 10 == 9) {
        return cpu::Numerics::hopper;
    }
    if (capability >= 100) {
        return cpu::Numerics::blackwell;
    }
    return capability == 89 ? cpu::Numerics::ada : cpu::Numerics::ampere;
}

const std::vector<std::string>& numerics_names() {
    static const std::vector<std::string> names = {"hopper", "ada", "ampere", "blackwell", "ieee"};
    return names;
}

}  // namespace d4r::replay
