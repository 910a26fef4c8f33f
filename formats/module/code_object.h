// AMD code objects (.hsaco), alone or in clang's offload bundles: their kernels, resource figures and variables.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "formats/bytes.h"

namespace d4r {

struct AmdKernel {
    std::string name;
    std::uint64_t argument_bytes = 0;  // up to the end of the last argument that the source declares
    std::uint64_t vgprs = 0;
    std::uint64_t sgprs = 0;
    std::uint64_t lds_bytes = 0;      // of one workgroup, without the dynamic part
    std::uint64_t scratch_bytes = 0;  // of one thread: spilled registers and private arrays
    std::uint64_t spilled_vgprs = 0;
    std::uint64_t spilled_sgprs = 0;
    std::uint64_t wave_size = 0;  // 32 or 64
    std::uint64_t largest_workgroup = 0;
    bool spans_two_compute_units = false;  // WGP mode, as against CU mode
};

struct CodeObject {
    std::string target;  // "gfx1101", without feature suffixes
    std::vector<AmdKernel> kernels;
    std::map<std::string, std::uint64_t, std::less<>> variables;  // the size of each exported one
    std::map<std::string, std::uint32_t, std::less<>> words;      // the initial value of each that has 4 bytes

    const AmdKernel* find_kernel(std::string_view name) const;
};

// Whether it starts like a code object or a bundle. The other functions throw Error for one that is damaged.
bool is_amd_code(ByteView image);

// The bundle's code object for a target, or with no target its first. A lone code object is returned whatever it is
// for.
Bytes unbundle(ByteView image, std::string_view target = {});

// For code object versions 4 and later, which are those of ROCm 4.1 and later.
CodeObject read_code_object(ByteView image);

// How many of its waves one SIMD holds, as registers and LDS allow. Nothing for targets other than gfx10.3, gfx11 and
// gfx12.
std::optional<std::uint64_t> waves_per_simd(const AmdKernel& kernel, std::string_view target,
                                            std::uint64_t workgroup_threads, std::uint64_t dynamic_lds_bytes = 0);

}  // namespace d4r
