# Finds the third-party libraries. All are linked statically or are headers; GPU runtimes are loaded at run time.

find_package(Threads REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(CLI11 REQUIRED)

# Defines the target d4r::NAME from a header and, if given, a static archive.
function(d4r_find_dependency name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "HEADER;ARCHIVE;PACKAGE" "HINTS;USES")
    string(TOUPPER "D4R_${name}" prefix)
    find_path(${prefix}_INCLUDE_DIR ${arg_HEADER} HINTS ${arg_HINTS})
    if(arg_ARCHIVE)
        find_library(${prefix}_LIBRARY ${arg_ARCHIVE})
    endif()
    if(NOT ${prefix}_INCLUDE_DIR OR (arg_ARCHIVE AND NOT ${prefix}_LIBRARY))
        message(FATAL_ERROR "${arg_HEADER} ${arg_ARCHIVE} not found: install ${arg_PACKAGE}, or use ./run build")
    endif()
    add_library(d4r::${name} INTERFACE IMPORTED)
    target_include_directories(d4r::${name} INTERFACE "${${prefix}_INCLUDE_DIR}")
    target_link_libraries(d4r::${name} INTERFACE ${${prefix}_LIBRARY} ${arg_USES})
endfunction()

d4r_find_dependency(fmt HEADER fmt/core.h PACKAGE libfmt-dev)
d4r_find_dependency(xxhash HEADER xxhash.h PACKAGE libxxhash-dev)
d4r_find_dependency(zstd HEADER zstd.h ARCHIVE libzstd.a PACKAGE libzstd-dev)
d4r_find_dependency(lz4 HEADER lz4.h ARCHIVE liblz4.a PACKAGE liblz4-dev)
d4r_find_dependency(zlib HEADER zlib.h ARCHIVE libz.a PACKAGE zlib1g-dev)
d4r_find_dependency(png HEADER png.h ARCHIVE libpng.a PACKAGE libpng-dev USES d4r::zlib)
d4r_find_dependency(tinyexr HEADER tinyexr.h PACKAGE libtinyexr-dev USES d4r::zlib)

d4r_find_dependency(vulkan HEADER vulkan/vulkan_core.h PACKAGE libvulkan-dev)
d4r_find_dependency(spirv_headers HEADER spirv/unified1/spirv.hpp PACKAGE spirv-headers)
d4r_find_dependency(spirv_tools HEADER spirv-tools/libspirv.h ARCHIVE libSPIRV-Tools.a PACKAGE spirv-tools)
# glslang's versions split it into different archives, listed here so that each comes before those that it uses.
set(glslang_parts "")
foreach(part SPIRV glslang MachineIndependent GenericCodeGen OSDependent OGLCompiler SPIRV-Tools-opt)
    find_library(D4R_GLSLANG_PART_${part} lib${part}.a)
    if(D4R_GLSLANG_PART_${part})
        list(APPEND glslang_parts "${D4R_GLSLANG_PART_${part}}")
    endif()
endforeach()
d4r_find_dependency(glslang HEADER glslang/Public/ResourceLimits.h ARCHIVE libglslang-default-resource-limits.a
    PACKAGE glslang-dev USES ${glslang_parts} "${D4R_SPIRV_TOOLS_LIBRARY}")
find_program(D4R_GLSLANG_PROGRAM NAMES glslangValidator glslang)
if(NOT D4R_GLSLANG_PROGRAM)
    message(FATAL_ERROR "glslangValidator not found: install glslang-tools, or use ./run build")
endif()

set(cuda_roots "$ENV{CUDA_HOME}" "$ENV{CUDA_PATH}" /usr/local/cuda /opt/cuda "$ENV{CONDA_PREFIX}"
    "${PROJECT_SOURCE_DIR}/.cache/cuda")
list(FILTER cuda_roots EXCLUDE REGEX "^$")
list(TRANSFORM cuda_roots APPEND /include OUTPUT_VARIABLE cuda_includes)
list(TRANSFORM cuda_roots APPEND /targets/x86_64-linux/include OUTPUT_VARIABLE cuda_target_includes)
d4r_find_dependency(cuda HEADER cuda.h HINTS ${cuda_includes} ${cuda_target_includes}
    PACKAGE "the CUDA headers, 11.8 or later (nvidia-cuda-dev, or conda-forge's cuda-cudart-dev_linux-64)")

# nvcc is optional: it regenerates the checked-in PTX and builds the large example and a few tests.
option(D4R_USE_NVCC "Use nvcc where it is installed" ON)
if(D4R_USE_NVCC)
    list(TRANSFORM cuda_roots APPEND /bin OUTPUT_VARIABLE cuda_programs)
    find_program(D4R_NVCC nvcc HINTS ${cuda_programs})
    find_program(D4R_PTXAS ptxas HINTS ${cuda_programs})
else()
    set(D4R_NVCC "")
    set(D4R_PTXAS "")
endif()

if(D4R_BUILD_TESTS)
    find_package(GTest REQUIRED)
    find_package(benchmark QUIET)
endif()
