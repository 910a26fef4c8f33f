d4r_add_library(d4r_engine FOLDERS . USES d4r_compare d4r_glsl d4r_hip_backend d4r_nvrtc d4r_output d4r_ptx d4r_replay d4r_translate)
target_link_libraries(d4r_engine PRIVATE nlohmann_json::nlohmann_json)
# An engine plans a launch in microseconds either way, and these files are small where their headers are not.
target_compile_options(d4r_engine PRIVATE -Og)
set_target_properties(d4r_engine PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
