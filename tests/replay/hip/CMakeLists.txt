d4r_add_tests(d4r_hip_tests FOLDERS . USES d4r_hip_backend NEEDS d4r-capture d4r-example d4r-replay)
set_target_properties(d4r_hip_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

# The mock has the installed HIP's declarations and soname, so the very library that users run is what is tested.
if(TARGET d4r_hip_amd)
    file(STRINGS "${D4R_HIP_INCLUDE_DIR}/hip/hip_version.h" major REGEX "^#define HIP_VERSION_MAJOR ")
    string(REGEX MATCH "[0-9]+" major "${major}")
    add_library(d4r_mock_hip SHARED mock/kernels.cpp mock/runtime.cpp)
    target_include_directories(d4r_mock_hip SYSTEM PRIVATE "${D4R_HIP_INCLUDE_DIR}")
    target_compile_definitions(d4r_mock_hip PRIVATE __HIP_PLATFORM_AMD__)
    target_compile_options(d4r_mock_hip PRIVATE -O0)
    target_link_libraries(d4r_mock_hip PRIVATE d4r_formats)
    target_link_options(d4r_mock_hip PRIVATE LINKER:--exclude-libs,ALL)
    set_target_properties(d4r_mock_hip PROPERTIES
        OUTPUT_NAME amdhip64 SOVERSION ${major} LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/lib/hip")
    add_dependencies(d4r_hip_tests d4r_mock_hip)
endif()
