// d4r's contract for a native kernel: the kernels that run around it, their shapes, and when its _prep may be skipped.
#pragma once

#include <functional>

#include "formats/launch.h"

namespace d4r::replay::hip {

// What a module exports.
struct Exports {
    std::function<bool(const std::string&)> has_kernel;
    std::function<std::uint32_t(const std::string&)> word;  // a u32 variable's value; 0 if there is none
};

struct Phase {
    std::string kernel;
    LaunchShape shape;
};

class Contract {
public:
    // Throws Error where the exports contradict each other.
    Contract(const std::string& kernel, const Exports& exports);

    const std::optional<Phase>& prep() const { return prep_; }
    // Where the u64 lies in the arguments that decides what the _prep makes.
    std::optional<std::uint32_t> key_offset() const { return key_offset_; }
    std::uint32_t key_slots() const { return key_slots_; }
    // The kernel itself and its _post kernels, for a launch that was recorded in this shape.
    std::vector<Phase> phases(const LaunchShape& recorded) const;

private:
    struct Post {
        std::uint32_t grid_x = 0;
        std::uint32_t grid_y = 0;
        Dimensions block;
    };

    std::string kernel_;
    std::optional<Phase> prep_;
    std::optional<std::uint32_t> key_offset_;
    std::uint32_t key_slots_ = 0;
    std::uint32_t block_z_ = 0;
    std::uint32_t grid_x_ = 0;
    std::vector<Post> posts_;
};

// Mirrors the images that a _prep keeps on the device: one for the last key, or one for each of the first `slots` keys.
class PrepCache {
public:
    explicit PrepCache(std::uint32_t slots) : slots_(slots) {}

    // `version` stands for the bytes behind the key. A game keeps its weights where they are, but a replay frees and
    // refills buffers as it goes, so an address alone does not name them.
    struct Key {
        std::uint64_t value = 0;  // 0 is never kept
        std::uint64_t version = 0;

        friend bool operator==(const Key&, const Key&) = default;
    };

    bool holds(const Key& key) const;
    void note_prepared(const Key& key);

private:
    std::uint32_t slots_;
    std::vector<Key> kept_;
};

}  // namespace d4r::replay::hip
