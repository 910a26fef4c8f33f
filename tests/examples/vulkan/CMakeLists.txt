d4r_add_tests(example_vulkan_tests FOLDERS . USES d4r_example_vulkan NEEDS d4r-example)
