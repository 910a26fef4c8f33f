d4r_add_library(d4r_cpu FOLDERS . chains instructions arithmetic matrix special texture USES d4r_formats d4r_ptx Threads::Threads)

# Lane loops become vector code only if the compiler may ignore errno and floating-point traps.
target_compile_options(d4r_cpu PRIVATE -fno-math-errno -fno-trapping-math
    $<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic> $<$<CXX_COMPILER_ID:Clang>:-Wno-pass-failed>)

# GCC clears a few rows with `rep stos`, which takes longer to start than memset does to finish.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
    target_compile_options(d4r_cpu PRIVATE $<$<CXX_COMPILER_ID:GNU>:-mmemset-strategy=libcall:-1:noalign>)
endif()
