d4r_add_tests(vulkan_tests FOLDERS . USES d4r_vulkan_backend d4r_glsl)
set_target_properties(vulkan_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
