d4r_add_tests(example_vulkan_tests FOLDERS . USES d4r_example_vulkan d4r_vulkan_rig
    NEEDS d4r-capture d4r-replay d4r-example d4r_nvx_test_layer d4r_software_driver)
set_target_properties(example_vulkan_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
