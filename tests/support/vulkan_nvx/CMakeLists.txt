# A Vulkan layer that gives lavapipe the two NVX extensions. tests/support/vulkan/environment.h enables it.
d4r_sources_in(sources .)
add_library(d4r_nvx_test_layer MODULE ${sources})
target_link_libraries(d4r_nvx_test_layer PRIVATE d4r_cpu d4r_vulkan_formats)
# The work is done in the executor; these files are small, and their headers are not.
target_compile_options(d4r_nvx_test_layer PRIVATE -Og)
# The executor's threads outlive dlclose.
target_link_options(d4r_nvx_test_layer PRIVATE "LINKER:-Bsymbolic,-z,defs,-z,nodelete,--exclude-libs,ALL")
set(folder "${PROJECT_BINARY_DIR}/tests/nvx_layer")
set_target_properties(d4r_nvx_test_layer PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY "${folder}" UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
configure_file(layer.json "${folder}/layer.json" COPYONLY)
