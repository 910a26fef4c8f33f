// Notes which bytes of a plan's resources its kernels read and write.
#pragma once

#include <atomic>
#include <mutex>
#include <set>

#include "replay/backend.h"
#include "replay/cpu/executor.h"

namespace d4r::replay {

class Tracer final : public cpu::AccessWatcher {
public:
    // All resources come before the first access.
    void add(ResourceId resource, ByteView bytes);

    void accessed(ByteView bytes, bool reads) override;
    void sampled(ByteView image) override;

    Footprint footprint() const;

private:
    using Touches = std::array<std::atomic<std::uint8_t>, chunk_bytes>;

    struct Watched {
        ResourceId resource{};
        std::uint64_t size = 0;
        std::vector<std::atomic<Touches*>> chunks;  // made at their first access
    };

    Touches& touches_of(Watched& watched, std::uint64_t chunk);

    std::map<const std::byte*, Watched> watched_;  // by their ends
    std::mutex mutex_;
    std::vector<std::unique_ptr<Touches>> made_;
    std::set<std::pair<const std::byte*, std::size_t>> sampled_;
};

}  // namespace d4r::replay
