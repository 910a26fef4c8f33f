d4r_sources_in(program_sources program)
add_executable(layer_scenarios ${program_sources})
target_link_libraries(layer_scenarios PRIVATE d4r_vulkan_rig)
target_compile_options(layer_scenarios PRIVATE -O0)
set_target_properties(layer_scenarios PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/programs" UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
if(D4R_NVCC)
    foreach(module kernels counter)
        set(fatbin "${PROJECT_BINARY_DIR}/tests/programs/layer_${module}.fatbin")
        add_custom_command(OUTPUT "${fatbin}" DEPENDS program/${module}.ptx VERBATIM
            COMMAND "${D4R_NVCC}" -fatbin -gencode "arch=compute_75,code=[compute_75,sm_90]"
                "${CMAKE_CURRENT_SOURCE_DIR}/program/${module}.ptx" -o "${fatbin}")
        target_sources(layer_scenarios PRIVATE "${fatbin}")
    endforeach()
endif()

d4r_add_tests(vulkan_layer_tests FOLDERS . USES d4r_vulkan_rig
    NEEDS layer_scenarios d4r_nvx_test_layer d4r_offscreen_test_layer d4r_software_driver
        d4r-archive d4r-capture d4r-example d4r-replay)
target_sources(vulkan_layer_tests PRIVATE ../captured_run.cpp "${PROJECT_SOURCE_DIR}/capture/vulkan/value_flow.cpp")
set_target_properties(vulkan_layer_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
