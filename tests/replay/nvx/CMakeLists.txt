add_executable(nvx-views views/main.cpp views/cases.cpp)
target_link_libraries(nvx-views PRIVATE d4r_vulkan_rig)
target_compile_options(nvx-views PRIVATE -O0)
set_target_properties(nvx-views PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin" UNITY_BUILD ON)

d4r_add_tests(nvx_tests FOLDERS . USES d4r_vulkan_rig NEEDS nvx-views d4r_nvx_test_layer d4r-archive d4r-ptx d4r-replay
    d4r_software_driver d4r_zluda_profile)
set_target_properties(nvx_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
if(TARGET d4r_mock_hip)
    add_dependencies(nvx_tests d4r_mock_hip)
endif()
