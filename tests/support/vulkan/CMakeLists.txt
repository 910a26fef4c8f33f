# For programs that launch kernels through Vulkan, and for the tests that start them.
d4r_add_library(d4r_vulkan_rig FOLDERS . USES d4r_vulkan_formats d4r_test_support)
target_compile_options(d4r_vulkan_rig PRIVATE -O0)
set_target_properties(d4r_vulkan_rig PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
