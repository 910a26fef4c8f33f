// The JIT options that an archive keeps and a replay passes on.
#pragma once

#include <algorithm>
#include <cstdint>

#include "formats/driver/cuda_api.h"

namespace d4r {

// Those that shape the code and are plain numbers. Many others hold host pointers, and an archive is untrusted.
inline bool is_kept_jit_option(std::uint32_t option) {
    constexpr std::uint32_t kept[] = {
        CU_JIT_MAX_REGISTERS,
        CU_JIT_THREADS_PER_BLOCK,
        CU_JIT_OPTIMIZATION_LEVEL,
        CU_JIT_FALLBACK_STRATEGY,
        CU_JIT_GENERATE_DEBUG_INFO,
        CU_JIT_CACHE_MODE,
        31,  // CU_JIT_MIN_CTA_PER_SM, which old headers lack, as they do the next two
        32,  // CU_JIT_MAX_THREADS_PER_BLOCK
        33,  // CU_JIT_OVERRIDE_DIRECTIVE_VALUES
    };
    return std::ranges::find(kept, option) != std::end(kept);
}

}  // namespace d4r
