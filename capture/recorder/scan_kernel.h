// The kernel that finds changed chunks and stored pointers on the GPU, and the memory that it shares with the host.
#pragma once

#include <array>
#include <string>

#include "formats/ids.h"

namespace d4r::capture {

// A block takes one chunk. It holds the chunk in registers, so the bytes that it sends are the bytes that it hashed.
std::string scan_kernel_ptx(bool reads_surfaces);
inline constexpr const char* scan_kernel_name = "d4r_scan";
inline constexpr unsigned scan_threads = 512;

// One run of chunks. All addresses are the device's.
struct ScanArguments {
    std::uint64_t data = 0;  // 16-byte aligned; with row_bytes, the handle of a 2D surface
    std::uint32_t size = 0;  // a multiple of 16
    std::uint32_t flags = 0;
    std::uint64_t seed = 0;
    std::uint64_t table = 0;      // each chunk's sums from the last scan, which this one replaces
    std::uint64_t workspace = 0;  // a ScanWorkspace
    std::uint64_t report = 0;     // a ScanReport, then room for a ScanRecord for each chunk
    std::uint64_t slots = 0;      // the addresses of places for the changed chunks, in order; 0 sends digests only
    std::uint64_t hits = 0;       // a u32 for each target: 0, or the complement of its first value's end in the data
    std::uint64_t produced = 0;   // produced_places sums, each XORed with the tag, at the place that its low bits give
    std::uint64_t produced_tag = 0;
    std::uint32_t row_bytes = 0;  // a multiple of 16
    std::uint32_t surface_offset = 0;
    std::uint64_t tallies = 0;  // ScanTallies of its own

    static constexpr std::uint32_t table_is_unknown = 1;  // every chunk counts as changed
    static constexpr std::uint32_t has_lead = 2;          // the four bytes before the data are the resource's too
    static constexpr std::uint32_t notes_produced = 4;    // changed chunks enter `produced`
    static constexpr std::uint32_t skips_produced = 8;    // changed chunks that are in it are not sent
    static constexpr std::uint64_t produced_places = 1 << 16;
};

// The kernel's one parameter. Its scans run side by side.
struct ScanLaunch {
    static constexpr std::size_t most_scans = 8;

    std::array<std::uint32_t, most_scans> first_blocks{};  // ascending; the largest number for a scan that is not used
    std::array<ScanArguments, most_scans> scans;
};

// A closed range of values.
struct ScanTarget {
    std::uint64_t first = ~std::uint64_t{0};
    std::uint64_t span = 0;

    bool holds(std::uint64_t value) const { return value - first <= span; }
};

// Followed by the sorted targets, addresses first.
struct alignas(16) ScanWorkspace {
    ScanTarget address_hull;
    ScanTarget handle_hull;
    std::uint32_t address_count = 0;
    std::uint32_t target_count = 0;
};

// Followed by a u32 for each target. A scan finds them all 0, and leaves them so.
struct ScanTallies {
    std::uint32_t changed_chunks = 0;
    std::uint32_t finished_blocks = 0;
};

struct alignas(16) ScanReport {
    std::uint32_t changed_chunks = 0;
};

struct alignas(16) ScanRecord {
    ChunkId sums;  // for lean_hash::finish
    std::uint32_t chunk = 0;
    std::uint32_t is_sent = 0;
};

static_assert(sizeof(ScanArguments) == 96 && sizeof(ScanLaunch) == 800 && sizeof(ScanWorkspace) == 48 &&
                  sizeof(ScanTallies) == 8 && sizeof(ScanReport) == 16 && sizeof(ScanRecord) == 32,
              "the PTX has these offsets");

}  // namespace d4r::capture
