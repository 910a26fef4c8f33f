// The one table of back ends.
#include "commands/backends.h"

#include "replay/cpu_backend/backend.h"
#include "replay/cuda/backend.h"
#include "replay/engine/engine.h"
#include "replay/hip/backend.h"
#include "replay/vulkan/backend.h"

namespace d4r {

// cuda comes first, so that it can claim the recorded addresses before another runtime takes them.
std::vector<replay::BackendChoice> all_backends(const replay::Relaxations& relaxed) {
    return {
        {"cuda", replay::make_cuda_backend},
        {"cpu", replay::make_cpu_backend},
        {"vulkan", [relaxed](const auto& options) { return replay::make_relaxed_vulkan_backend(options, relaxed); }},
        {"hip", replay::make_hip_backend},
    };
}

replay::EngineFactory engine_factory(const std::string& path) {
    return [path](const ArchiveReader& archive) { return replay::load_engine(path, archive, {cache_folder()}); };
}

std::map<std::string, std::string> devices_named(std::string_view list) {
    std::map<std::string, std::string> devices;
    while (!list.empty()) {
        const std::string_view item = list.substr(0, list.find(','));
        list.remove_prefix(std::min(item.size() + 1, list.size()));
        const std::size_t equals = item.find('=');
        const std::string backend(equals == std::string_view::npos ? "" : item.substr(0, equals));
        if (equals != std::string_view::npos && backend != "cuda" && backend != "vulkan" && backend != "hip") {
            fail("--device {}: expected cuda, vulkan or hip before the =", item);
        }
        devices[backend] = equals == std::string_view::npos ? item : item.substr(equals + 1);
    }
    return devices;
}

}  // namespace d4r
