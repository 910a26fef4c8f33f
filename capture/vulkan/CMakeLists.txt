# The Vulkan layer. Its manifest names it by a relative path, so the folder can be moved.

d4r_sources_in(layer_sources .)
add_library(d4r_vulkan_layer MODULE ${layer_sources})
target_link_libraries(d4r_vulkan_layer PRIVATE d4r_capture d4r_vulkan_formats)
set(exports "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
# nodelete: the loader unloads layers with each instance, and the archive belongs to the process.
target_link_options(d4r_vulkan_layer PRIVATE
    "LINKER:--version-script=${exports}" LINKER:-Bsymbolic LINKER:--no-undefined LINKER:-z,nodelete)
target_compile_options(d4r_vulkan_layer PRIVATE -O1)
set_target_properties(d4r_vulkan_layer PROPERTIES
    OUTPUT_NAME d4r-capture-vulkan LINK_DEPENDS "${exports}" UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
configure_file(manifest.json "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/share/vulkan/implicit_layer.d/d4r-capture.json" COPYONLY)

# The gate kernel's PTX, as a string literal. It is made while configuring, so the lint build has it too.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS gate/gate.ptx)
file(READ gate/gate.ptx gate_ptx)
file(CONFIGURE OUTPUT generated/capture/vulkan/gate/ptx.inc CONTENT "R\"ptx(@gate_ptx@)ptx\"" @ONLY)
target_include_directories(d4r_vulkan_layer PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/generated")
if(D4R_NVCC)
    add_custom_target(d4r_regenerate_gate VERBATIM
        COMMAND "${CMAKE_COMMAND}" "-DNVCC=${D4R_NVCC}" -P "${CMAKE_CURRENT_SOURCE_DIR}/gate/compile.cmake")
endif()
