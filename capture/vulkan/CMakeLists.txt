# The Vulkan layer. Its manifest names it by a relative path, so the folder can be moved.

d4r_sources_in(layer_sources .)
add_library(d4r_vulkan_layer MODULE ${layer_sources})
target_link_libraries(d4r_vulkan_layer PRIVATE d4r_capture d4r::vulkan)
set(exports "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
# nodelete: the loader unloads layers with each instance, and the archive belongs to the process.
target_link_options(d4r_vulkan_layer PRIVATE
    "LINKER:--version-script=${exports}" LINKER:-Bsymbolic LINKER:--no-undefined LINKER:-z,nodelete)
target_compile_options(d4r_vulkan_layer PRIVATE -O1)
set_target_properties(d4r_vulkan_layer PROPERTIES
    OUTPUT_NAME d4r-capture-vulkan LINK_DEPENDS "${exports}" UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
configure_file(manifest.json "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/share/vulkan/implicit_layer.d/d4r-capture.json" COPYONLY)
