// The spacing of full states, and the causes for which outputs may not regenerate.
#include "capture/writing/lean_policy.h"

#include <sys/random.h>

#include <chrono>
#include <utility>

#include "formats/module/image.h"

namespace d4r::capture {
namespace {

// Keeps seeking short where frames are long, or the whole run is one.
constexpr std::uint64_t launches_counted_as_frame = 100;

// Empty if any part lacks PTX, or has PTX that cannot be read.
OrderDependence analyse_images(std::span<const ByteView> images, std::uint32_t compute_capability) {
    try {
        std::string all;
        for (const ByteView image : images) {
            const std::optional<std::string> ptx = ptx_for(image, compute_capability);
            if (!ptx) {
                return {};
            }
            all += *ptx + "\n";
        }
        return find_order_dependence(all);
    } catch (const Error&) {
        return {};
    }
}

}  // namespace

std::uint64_t random_seed() {
    std::uint64_t seed = 0;
    if (getrandom(&seed, sizeof seed, GRND_NONBLOCK) != sizeof seed) {
        seed = std::chrono::system_clock::now().time_since_epoch().count();
    }
    return seed;
}

Lean LeanPolicy::decide(const Launch& launch, std::span<const ByteView> images, const Provenance& device) {
    const std::uint64_t spacing = settings_.frames_between_full_states;
    const bool follows_break = launch.frame > std::exchange(last_frame_, launch.frame) + 1;
    if (full_state_ == 0 || follows_break || launch.frame >= full_state_frame_ + spacing ||
        launches_since_ >= spacing * launches_counted_as_frame) {
        full_state_ = launch.index;
        full_state_frame_ = launch.frame;
        launches_since_ = 0;
    }
    ++launches_since_;
    return {seed_, full_state_, reason_to_keep(launch, images, device)};
}

std::string LeanPolicy::reason_to_keep(const Launch& launch, std::span<const ByteView> images,
                                       const Provenance& device) {
    const KeptOutputs& kept = settings_.kept_outputs;
    if (kept.of_other_drivers && device.driver_kind != DriverKind::nvidia) {
        return "the driver is not NVIDIA's";
    }
    if (!kept.without_ptx && !kept.order_dependent) {
        return {};
    }
    const auto [module, is_new] = modules_.try_emplace(launch.module);
    if (is_new) {
        module->second = analyse_images(images, device.compute_capability);
    }
    const auto kernel = module->second.find(launch.kernel);
    if (kernel == module->second.end()) {
        return kept.without_ptx ? "its kernel has no PTX" : "";
    }
    return kept.order_dependent && !kernel->second.empty() ? "its kernel uses " + kernel->second : "";
}

}  // namespace d4r::capture
