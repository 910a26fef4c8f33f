d4r_add_library(d4r_cpu FOLDERS . chains instructions arithmetic matrix special texture USES d4r_formats d4r_ptx Threads::Threads)

# Lane loops become vector code only if the compiler may ignore errno and floating-point traps.
target_compile_options(d4r_cpu PRIVATE -fno-math-errno -fno-trapping-math
    $<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic> $<$<CXX_COMPILER_ID:Clang>:-Wno-pass-failed>)
