d4r_add_library(d4r_replay FOLDERS . USES d4r_compare d4r_gpu d4r_ptx)
# These files are small, and their headers are not.
set_target_properties(d4r_replay PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

foreach(folder cpu cpu_backend gpu cuda driver translate vulkan hip nvrtc engine regenerate probe bisect explain census)
    add_subdirectory(${folder})
endforeach()
