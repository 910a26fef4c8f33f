// The run-time choice between the AVX2 handlers and the portable ones.
#include "replay/cpu/handlers.h"

#include <cstdlib>
#include <string_view>

#ifdef D4R_AVX2
#include <cpuid.h>
#endif

namespace d4r::cpu {
namespace {

bool processor_has_avx2() {
#ifdef D4R_AVX2
    __builtin_cpu_init();
    unsigned eax = 0;
    unsigned ebx = 0;
    unsigned ecx = 0;
    unsigned edx = 0;
    const bool has_f16c = __get_cpuid(1, &eax, &ebx, &ecx, &edx) != 0 && (ecx & bit_F16C) != 0;
    return has_f16c && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
           __builtin_cpu_supports("bmi2");
#else
    return false;
#endif
}

bool portable_requested() {
    const char* const setting = std::getenv("D4R_CPU_PORTABLE");
    return setting != nullptr && std::string_view(setting) == "1";
}

// The environment is too slow to read for each instruction.
thread_local bool avx2_chosen = processor_has_avx2() && !portable_requested();

}  // namespace

bool use_avx2() {
    return avx2_chosen;
}

void choose_processor_path() {
    static const bool available = processor_has_avx2();
    avx2_chosen = available && !portable_requested();
}

}  // namespace d4r::cpu
