# The programs that the tests capture, with the files that they load.
set(programs "${PROJECT_BINARY_DIR}/tests/programs")
file(MAKE_DIRECTORY "${programs}")
file(GLOB ptx_files CONFIGURE_DEPENDS programs/*.ptx)
foreach(ptx_file IN LISTS ptx_files)
    configure_file("${ptx_file}" "${programs}/" COPYONLY)
endforeach()

file(GLOB scenario_sources CONFIGURE_DEPENDS programs/*_scenarios.cpp)
add_executable(scenarios programs/program.cpp programs/scenario_main.cpp ${scenario_sources})
# No run path: which libcuda.so.1 it gets is each test's choice.
target_link_libraries(scenarios PRIVATE d4r_software_driver d4r::vulkan)
# Tensor maps are passed by value.
target_compile_options(scenarios PRIVATE -Wno-psabi)
set_target_properties(scenarios PROPERTIES SKIP_BUILD_RPATH ON)

# Under a capture, the name libcuda is the interposer's, so the driver behind this one has another.
set(driver "${PROJECT_SOURCE_DIR}/replay/driver")
d4r_add_software_driver(inner_driver PROFILE "${driver}/profile.cpp" EXPORTS "${driver}/exports.map" FOLDER "${programs}")
set_target_properties(inner_driver PROPERTIES OUTPUT_NAME inner_driver)
add_library(refusing_driver MODULE programs/refusing_driver.cpp)
target_link_libraries(refusing_driver PRIVATE inner_driver ${CMAKE_DL_LIBS})
target_link_options(refusing_driver PRIVATE LINKER:--no-as-needed)
set_target_properties(refusing_driver PROPERTIES BUILD_RPATH_USE_ORIGIN ON CXX_VISIBILITY_PRESET default)

add_library(wrapping SHARED programs/wrapping_library.cpp)
add_executable(loader programs/program.cpp programs/loader_main.cpp)
target_link_libraries(loader PRIVATE wrapping ${CMAKE_DL_LIBS})
set_target_properties(loader PROPERTIES BUILD_RPATH_USE_ORIGIN ON)

foreach(program scenarios refusing_driver loader wrapping)
    target_link_libraries(${program} PRIVATE d4r::cuda Threads::Threads)
    target_include_directories(${program} PRIVATE "${PROJECT_SOURCE_DIR}")
    target_compile_options(${program} PRIVATE -O0)
    set_target_properties(${program} PROPERTIES
        RUNTIME_OUTPUT_DIRECTORY "${programs}" LIBRARY_OUTPUT_DIRECTORY "${programs}" UNITY_BUILD ON)
endforeach()

# d4r_compile_for_tests(OUTPUT SOURCE flag...): makes a file with nvcc, where there is one.
function(d4r_compile_for_tests output source)
    if(D4R_NVCC)
        add_custom_command(OUTPUT "${programs}/${output}" DEPENDS "programs/${source}" VERBATIM
            COMMAND "${D4R_NVCC}" ${ARGN} "${CMAKE_CURRENT_SOURCE_DIR}/programs/${source}" -o "${programs}/${output}")
        target_sources(compiled_for_capture_tests PRIVATE "${programs}/${output}")
    endif()
endfunction()
add_custom_target(compiled_for_capture_tests)
d4r_compile_for_tests(kernels.fatbin kernels.ptx -fatbin -arch=sm_90)
d4r_compile_for_tests(kernels.cubin kernels.ptx -cubin -arch=sm_90)
d4r_compile_for_tests(runtime_static runtime.cu -arch=sm_80 -cudart static)
d4r_compile_for_tests(runtime_shared runtime.cu -arch=sm_80 -cudart shared)

cmake_path(GET D4R_CUDA_INCLUDE_DIR PARENT_PATH cuda_root)
find_path(D4R_CUPTI_INCLUDE_DIR cupti.h HINTS "${cuda_root}" "${cuda_root}/extras/CUPTI" PATH_SUFFIXES include)
find_library(D4R_CUPTI_LIBRARY cupti HINTS "${cuda_root}" "${cuda_root}/extras/CUPTI" PATH_SUFFIXES lib64 lib)
if(D4R_CUPTI_INCLUDE_DIR AND D4R_CUPTI_LIBRARY)
    add_library(kernel_counter MODULE programs/kernel_counter.cpp)
    target_include_directories(kernel_counter SYSTEM PRIVATE "${D4R_CUPTI_INCLUDE_DIR}")
    target_link_libraries(kernel_counter PRIVATE d4r::cuda "${D4R_CUPTI_LIBRARY}")
    set_target_properties(kernel_counter PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${programs}")
    add_dependencies(compiled_for_capture_tests kernel_counter)
endif()

d4r_add_tests(capture_tests FOLDERS . USES d4r_capture nlohmann_json::nlohmann_json
    NEEDS scenarios loader refusing_driver compiled_for_capture_tests
    d4r-archive d4r-capture d4r-replay d4r-example d4r_zluda_profile)
set_target_properties(capture_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
