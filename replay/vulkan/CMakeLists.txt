d4r_add_library(d4r_glsl FOLDERS glsl USES d4r_formats)
target_link_libraries(d4r_glsl PRIVATE d4r::glslang)

d4r_add_library(d4r_vulkan_backend FOLDERS . USES d4r_gpu d4r_translate d4r::vulkan d4r::spirv_headers d4r::spirv_tools)

# The work is done on the device; these files are small, and their headers are not.
foreach(target d4r_glsl d4r_vulkan_backend)
    target_compile_options(${target} PRIVATE -O1)
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endforeach()

# The back end's own shader is compiled while configuring, so that lint finds it too.
set(generated "${CMAKE_CURRENT_BINARY_DIR}/generated")
file(MAKE_DIRECTORY "${generated}/replay/vulkan")
execute_process(COMMAND "${D4R_GLSLANG_PROGRAM}" --target-env vulkan1.3 --quiet -x -o changes.new
    "${CMAKE_CURRENT_SOURCE_DIR}/changes.comp" WORKING_DIRECTORY "${generated}" COMMAND_ERROR_IS_FATAL ANY)
file(COPY_FILE "${generated}/changes.new" "${generated}/replay/vulkan/changes.inc" ONLY_IF_DIFFERENT)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS changes.comp)
target_include_directories(d4r_vulkan_backend PRIVATE "${generated}")
