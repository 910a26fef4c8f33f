// A resource's bytes at one moment, wherever they are kept, and the four states that one comparison looks at.
#pragma once

#include <array>
#include <functional>

#include "compare/comparer.h"
#include "formats/chunks.h"
#include "formats/parallel.h"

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

// Bytes in memory. An id is computed each time that it is asked for.
class HeldState : public State {
public:
    explicit HeldState(Bytes bytes) : bytes_(std::move(bytes)) {}

    std::uint64_t size() const override { return bytes_.size(); }
    ChunkId id(std::uint64_t chunk) const override { return chunk_id_of(chunk_of(ByteView(bytes_), chunk)); }
    ByteView view(std::uint64_t chunk, Buffer& /*buffer*/) const override { return chunk_of(ByteView(bytes_), chunk); }

private:
    Bytes bytes_;
};

bool is_all_zeros(const State& state);

// All have the resource's size.
struct States {
    const State& reference_before;
    const State& expected;
    const State& before;
    const State& actual;
    // If not, as with files, the two befores are only stand-ins, and everything counts as written.
    bool knows_before = true;
};

// Expands only the chunks whose ids show that they matter. With `inherits`, what neither side changed in a buffer does
// not count. An image that either side wrote counts as a whole, so that its PSNR is that of the picture.
Difference compare_states(const States& states, const Resource& resource, const ResourceRule& rule, bool inherits,
                          WorkerPool& workers);

// Sets the SSIM of an image that differs, unless NaNs or infinities do not match. It is the mean, over the channels and
// slices of psnr(), of Wang and others' index for each 7x7 window, with sample variances: scikit-image's default. The
// window shrinks to fit a smaller image. One whose centre is ignored is left out.
void add_ssim(const States& states, const Resource& resource, const ResourceRule& rule, Difference& difference,
              WorkerPool& workers);

struct ResourceResult;

// Is shown every resource that a launch was compared in, equal or not, for a report that displays contents. `launch`
// is that of LaunchResult::index. The states last only for the call. In a replay the call is made in a forked process.
using Witness = std::function<void(const std::string& archive, std::uint64_t launch, const Resource& resource,
                                   const ResourceResult& result, const States& states)>;

}  // namespace d4r::compare
