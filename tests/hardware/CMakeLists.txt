d4r_add_library(d4r_hardware_frame FOLDERS frame USES d4r_cpu)
target_compile_options(d4r_hardware_frame PRIVATE -O1)

# Families register themselves and nothing refers to them, so they are linked as objects.
d4r_sources_in(family_sources families)
add_library(d4r_hardware_families OBJECT ${family_sources})
target_link_libraries(d4r_hardware_families PUBLIC d4r_hardware_frame d4r_ptx d4r_test_support)
target_compile_options(d4r_hardware_families PRIVATE -Og)

# These files are small, and their headers are not.
set_target_properties(d4r_hardware_frame d4r_hardware_families PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

d4r_add_library(d4r_hardware_vulkan FOLDERS vulkan USES d4r_hardware_frame d4r_vulkan_backend)
target_compile_options(d4r_hardware_vulkan PRIVATE -O0)

add_executable(d4r-hardware tool/main.cpp)
target_link_libraries(d4r-hardware PRIVATE d4r_hardware_families d4r_hardware_vulkan)
target_compile_options(d4r-hardware PRIVATE -O0)
set_target_properties(d4r-hardware PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")

d4r_add_tests(hardware_tests FOLDERS . USES d4r_hardware_families NEEDS d4r-hardware d4r_software_driver)
