d4r_add_tests(translate_tests FOLDERS . USES d4r_hardware_vulkan
    NEEDS d4r-replay d4r-ptx d4r-archive d4r-hardware)
set_target_properties(translate_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
