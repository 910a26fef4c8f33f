# Lets vkcube run on a GPU that has no display. tests/support/vulkan/environment.h enables it.
d4r_find_dependency(xcb HEADER xcb/xcb.h PACKAGE libxcb1-dev)
add_library(d4r_offscreen_test_layer MODULE layer.cpp windows.cpp)
target_link_libraries(d4r_offscreen_test_layer PRIVATE d4r_vulkan_formats d4r::xcb)
target_compile_options(d4r_offscreen_test_layer PRIVATE -O0)
target_link_options(d4r_offscreen_test_layer PRIVATE "LINKER:-Bsymbolic,-z,defs")
set(folder "${PROJECT_BINARY_DIR}/tests/lib/offscreen")
set_target_properties(d4r_offscreen_test_layer PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY "${folder}" CXX_VISIBILITY_PRESET default)
configure_file(layer.json "${folder}/layer.json" COPYONLY)
