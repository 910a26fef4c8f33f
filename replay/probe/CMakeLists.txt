d4r_add_library(d4r_probe FOLDERS . USES d4r_replay d4r_engine d4r_ptx)
# These files are small, and their headers are not.
target_compile_options(d4r_probe PRIVATE -O1)
set_target_properties(d4r_probe PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

# The engine puts this folder on every compiler's include path.
foreach(file probe.h probe.glsl)
    configure_file(include/d4r/${file} "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/include/d4r/${file}" COPYONLY)
endforeach()
