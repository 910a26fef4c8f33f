// A resource's bytes at one moment, wherever they are kept, and the four states that one comparison looks at.
#pragma once

#include <array>
#include <functional>

#include "formats/chunks.h"
#include "formats/launch.h"

namespace d4r::compare {

// Any thread may call any function. Those that give bytes throw Error where they are damaged or were not recorded.
class State {
public:
    using Buffer = std::array<std::byte, chunk_bytes>;

    virtual ~State() = default;

    virtual std::uint64_t size() const = 0;
    // Chunks with one id have the same bytes.
    virtual ChunkId id(std::uint64_t chunk) const = 0;
    // `buffer` takes the bytes unless they are in memory.
    virtual ByteView view(std::uint64_t chunk, Buffer& buffer) const = 0;

    Bytes read(std::uint64_t offset, std::uint64_t length) const;
    Bytes read() const { return read(0, size()); }
};

// All have the resource's size.
struct States {
    const State& reference_before;
    const State& expected;
    const State& before;
    const State& actual;
};

struct ResourceResult;

// Is shown every resource that a launch was compared in, equal or not, for a report that displays contents. `launch`
// is that of LaunchResult::index. The states last only for the call. In a replay the call is made in a forked process.
using Witness = std::function<void(const std::string& archive, std::uint64_t launch, const Resource& resource,
                                   const ResourceResult& result, const States& states)>;

}  // namespace d4r::compare
