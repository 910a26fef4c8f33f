d4r_add_tests(present_tests FOLDERS . USES d4r_files d4r_vulkan_rig
    NEEDS d4r-archive d4r-capture d4r-example d4r_software_driver d4r_vulkan_layer d4r_nvx_test_layer)
target_sources(present_tests PRIVATE "${PROJECT_SOURCE_DIR}/capture/vulkan/present_layout.cpp")
set_target_properties(present_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
