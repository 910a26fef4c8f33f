# Everything but the calls into HIP, so that it builds and starts without HIP.
d4r_add_library(d4r_hip_backend FOLDERS . USES d4r_formats d4r_gpu d4r_nvrtc)
target_compile_options(d4r_hip_backend PRIVATE -O1)
set_target_properties(d4r_hip_backend PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

set(folder "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/hip")
foreach(file changes.hip nvidia_headers/hip/hip_runtime.h nvidia_headers/hip/hip_fp16.h)
    configure_file(${file} "${folder}/${file}" COPYONLY)
endforeach()

add_executable(d4r-hiprtc platform/hiprtc_main.cpp)
target_link_libraries(d4r-hiprtc PRIVATE d4r_formats)
target_compile_options(d4r-hiprtc PRIVATE -O0)
set_target_properties(d4r-hiprtc PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${folder}")
add_dependencies(d4r_hip_backend d4r-hiprtc)

find_path(D4R_HIP_INCLUDE_DIR hip/hip_runtime_api.h HINTS "$ENV{ROCM_PATH}/include" /opt/rocm/include)
find_library(D4R_HIP_LIBRARY amdhip64 HINTS "${D4R_HIP_INCLUDE_DIR}/../lib")

# Builds the calls into HIP as lib/d4r/hip/PLATFORM.so.
function(d4r_add_hip_platform platform)
    string(TOUPPER ${platform} macro)
    add_library(d4r_hip_${platform} MODULE platform/runtime.cpp)
    target_include_directories(d4r_hip_${platform} PRIVATE "${PROJECT_SOURCE_DIR}")
    target_include_directories(d4r_hip_${platform} SYSTEM PRIVATE "${D4R_HIP_INCLUDE_DIR}")
    target_compile_definitions(d4r_hip_${platform} PRIVATE __HIP_PLATFORM_${macro}__)
    target_compile_options(d4r_hip_${platform} PRIVATE -O1)
    target_link_libraries(d4r_hip_${platform} PRIVATE d4r::fmt ${ARGN})
    # A run path that LD_LIBRARY_PATH can override.
    target_link_options(d4r_hip_${platform} PRIVATE LINKER:--enable-new-dtags,--exclude-libs,ALL)
    set_target_properties(d4r_hip_${platform} PROPERTIES
        PREFIX "" OUTPUT_NAME ${platform} LIBRARY_OUTPUT_DIRECTORY "${folder}")
    add_dependencies(d4r_hip_backend d4r_hip_${platform})
endfunction()

if(D4R_HIP_INCLUDE_DIR AND D4R_HIP_LIBRARY)
    d4r_add_hip_platform(amd "${D4R_HIP_LIBRARY}")
endif()

# HIP's NVIDIA platform is a layer of headers over the CUDA runtime. Those of ROCm 5 do not compile with CUDA 13.
set(D4R_HIP_CUDA_ROOT "${PROJECT_SOURCE_DIR}/.cache/hip-cuda" CACHE PATH "A CUDA runtime for HIP's NVIDIA platform")
set(cuda_folders "${D4R_HIP_CUDA_ROOT}" "${D4R_HIP_CUDA_ROOT}/targets/x86_64-linux")
find_path(D4R_HIP_CUDA_INCLUDE_DIR cuda_runtime.h PATHS ${cuda_folders} PATH_SUFFIXES include NO_DEFAULT_PATH)
find_library(D4R_HIP_CUDA_RUNTIME cudart_static PATHS ${cuda_folders} PATH_SUFFIXES lib lib64 NO_DEFAULT_PATH)
if(EXISTS "${D4R_HIP_INCLUDE_DIR}/hip/nvidia_detail" AND D4R_HIP_CUDA_INCLUDE_DIR AND D4R_HIP_CUDA_RUNTIME)
    # The software driver stands in at link time, for the soname libcuda.so.1; no run path leads to it.
    d4r_add_hip_platform(nvidia "${D4R_HIP_CUDA_RUNTIME}" d4r_software_driver Threads::Threads ${CMAKE_DL_LIBS} rt)
    set_target_properties(d4r_hip_nvidia PROPERTIES SKIP_BUILD_RPATH ON)
    target_include_directories(d4r_hip_nvidia SYSTEM BEFORE PRIVATE "${D4R_HIP_CUDA_INCLUDE_DIR}")
    target_compile_options(d4r_hip_nvidia PRIVATE -include "${CMAKE_CURRENT_SOURCE_DIR}/platform/nvidia_prelude.h")
endif()
