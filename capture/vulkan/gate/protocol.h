// The memory that the layer shares with its gate kernel. Both compilers read this file; every address is the device's.
//
// A gate is launched just before and just after a kernel of the program's. Its site is empty, and it does nothing,
// unless the layer has put a job there when the command buffer was submitted. A job makes it look at all that the
// launch can reach, and send the chunks that changed through a mailbox, which a thread of the layer empties meanwhile.
#pragma once

#include <cstdint>

namespace d4r::capture::vulkan::gate {

constexpr unsigned threads = 256;
constexpr std::uint32_t mailbox_places = 256;
constexpr std::uint32_t digest_places = 1 << 18;
constexpr std::uint32_t no_source = ~0U;

// The gate's one parameter points at this.
struct Site {
    std::uint64_t job;  // the next one; 0 for none
    std::uint64_t workspace;
    std::uint64_t submission;  // a site of any other than the workspace's is stale
};

enum class Access : std::uint32_t { memory, surface, texture };
// How the results of a texture read become the bits that they were read from.
enum class Encoding : std::uint32_t { bits, small_float, unorm, snorm, srgb, shared_exponent };

// One level of one layer of an image, or of a volume.
struct Plane {
    std::uint32_t first_texel;
    std::uint32_t handle;
    std::uint32_t width;
    std::uint32_t height;
    std::uint32_t depth;
};

struct ImageLayout {
    std::uint32_t plane_count;
    std::uint32_t dimensions;
    std::uint32_t texel_bytes;
    Encoding encoding;
    std::uint32_t shifts[4];
    std::uint32_t bits[4];
};

// A resource.
struct Source {
    std::uint64_t address;  // of its bytes, or of an image's planes
    std::uint64_t size;
    std::uint64_t tag;          // tells its digests from all others
    std::uint32_t first_place;  // of its digests
    std::uint32_t is_writable;
    Access access;
    ImageLayout image;

    std::uint32_t found_by;  // the last job that came upon it in memory
    std::uint32_t next_chunk;
};

// A closed range of addresses, or a handle.
struct Target {
    std::uint64_t first;
    std::uint64_t span;
    std::uint32_t source;
    std::uint32_t found_by;
};

struct Job {
    std::uint64_t next;    // of the same site
    std::uint32_t number;  // counts from 1 within the submission
    std::uint32_t flags;
    std::uint64_t seeds;  // the sources that the arguments lead to
    std::uint32_t seed_count;
    std::uint64_t epoch;        // a new one makes every chunk count as changed
    std::uint64_t spare_bytes;  // for what is found in memory

    static constexpr std::uint32_t is_wanted = 1;
    static constexpr std::uint32_t is_after = 2;
    static constexpr std::uint32_t sends_bytes = 4;
    static constexpr std::uint32_t seeks_addresses = 8;
    static constexpr std::uint32_t seeks_handles = 16;
};

// Written anew ahead of each submission.
struct Setup {
    std::uint64_t submission;
    std::uint64_t mailbox;
    std::uint64_t replies;
    std::uint64_t clock;  // a counter that all queues share
    std::uint64_t seed;
    std::int64_t patience;  // in nanoseconds, for each wait
    std::uint64_t sources;
    std::uint64_t targets;  // sorted: addresses, then handles
    std::uint64_t found;    // room for a list of all sources, each as its index plus 1; starts as zeros
    std::uint32_t address_count;
    std::uint32_t target_count;

    // The gate's own, which start as zeros.
    std::uint32_t found_count;
    std::uint32_t busy_blocks;
    std::uint32_t arrived_blocks;
    std::uint32_t finished_blocks;
    std::uint64_t found_bytes;
};

struct Digest {
    std::uint64_t low;
    std::uint64_t high;
};

// One queue's.
struct Workspace {
    Setup setup;
    std::uint32_t sent_messages;
    // A place that several chunks share only has them sent more often.
    Digest digests[digest_places];
};

enum class MessageKind : std::uint32_t {
    begin,
    chunk,
    address,  // a value in memory leads to a target for the first time
    handle,
    end,
};

struct alignas(64) Message {
    std::uint32_t number;  // counts from 1, and is written last
    MessageKind kind;
    std::uint64_t submission;
    std::uint32_t job;
    std::uint32_t source;    // that has the chunk or holds the value
    std::uint64_t position;  // the chunk's index, or the value's offset
    std::uint64_t value;     // or the source's address, or the clock
    Digest sums;             // for lean_hash::finish
    std::uint32_t refused;   // the source that the value leads to, if it did not fit; else no_source
};

// In the device's memory, where the host can write. NVIDIA's Vulkan lets the GPU cache the host's memory until the next
// barrier, so a gate that waited for a change there would never see it.
struct Replies {
    std::uint32_t taken_messages;
    std::uint32_t is_closed;  // by either side, for good: gates then send nothing
};

// In the host's memory. Gates only write to it.
struct Mailbox {
    std::uint32_t is_closed;  // set with that of Replies, which the host would be slow to read
    Message messages[mailbox_places];
    alignas(64) unsigned char chunks[mailbox_places][1 << 16];
};

}  // namespace d4r::capture::vulkan::gate
