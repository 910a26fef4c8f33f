// Module images as programs hand them to the driver: PTX text, cubins and fatbins.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/bytes.h"

namespace d4r {

enum class ImageKind { ptx, cubin, fatbin };

ImageKind image_kind(ByteView image);

// The driver takes a bare pointer, so an image's end has to be read from its headers. Steps through the runtime's
// fatbin wrapper; PTX ends before its NUL. Only for pointers that a program has passed to a driver.
ByteView image_at(const void* pointer);

struct FatbinEntry {
    enum class Kind { ptx, cubin, other };
    enum class Compression { none, lz4, zstd };
    enum class Reach { later_devices, family, one_device };  // sm_100, sm_100f, sm_100a

    Kind kind = Kind::other;
    std::uint32_t architecture = 0;  // 89 for sm_89
    Reach reach = Reach::later_devices;
    Compression compression = Compression::none;
    ByteView stored;  // into the image
    std::uint64_t expanded_size = 0;

    // Machine code, and PTX for a family, run on later chips of the same major version only.
    bool runs_on(std::uint32_t compute_capability) const;
};

// These throw Error for a cut or inconsistent image.
std::vector<FatbinEntry> fatbin_entries(ByteView image);
Bytes expand(const FatbinEntry& entry);

// The PTX that a device of this compute capability would compile, without trailing NULs: the entry with the highest
// target that is not above it, or else the lowest. Failing that, the copy that machine code compiled with -lineinfo
// carries. Nothing if the image has no PTX.
std::optional<std::string> ptx_for(ByteView image, std::uint32_t compute_capability);

// The machine code that such a device would load in preference to PTX, if the image has any.
std::optional<Bytes> cubin_for(ByteView image, std::uint32_t compute_capability);

// Whether that machine code says that ptxas was told not to fuse multiply-adds, or not to optimise.
bool was_compiled_unfused(ByteView image, std::uint32_t compute_capability);

}  // namespace d4r
