// The choice between portable loops and those for AVX2. Only functions that carry the mark use more than the baseline.
#pragma once

#include <cstdlib>
#include <string_view>

#define D4R_COMPARE_AVX2 __attribute__((target("avx2,fma,f16c,bmi,lzcnt,popcnt")))

namespace d4r::compare {

// Every processor with AVX2 has the others too. D4R_CPU_PORTABLE=1 turns it off, as it does in the CPU executor.
inline bool has_avx2() {
    static const bool has = [] {
        const char* portable = std::getenv("D4R_CPU_PORTABLE");
        return __builtin_cpu_supports("avx2") && (portable == nullptr || std::string_view(portable) != "1");
    }();
    return has;
}

}  // namespace d4r::compare
