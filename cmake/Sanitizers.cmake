# Builds everything under sanitizers, with -DD4R_SANITIZERS=address,undefined or =thread.

set(D4R_SANITIZERS "" CACHE STRING "The sanitizers to build with, as -fsanitize takes them")
if(NOT D4R_SANITIZERS)
    return()
endif()

add_compile_options(-fsanitize=${D4R_SANITIZERS} -fno-sanitize-recover=all -fno-omit-frame-pointer)
add_link_options(-fsanitize=${D4R_SANITIZERS})
# An index past a vector's size is often within its capacity, where AddressSanitizer sees nothing.
add_compile_definitions(_GLIBCXX_ASSERTIONS)

# libFuzzer comes with clang, and needs to see the branches of the code that it drives.
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND D4R_SANITIZERS MATCHES "address")
    set(D4R_FUZZERS ON)
    add_compile_options(-fsanitize=fuzzer-no-link)
endif()
