d4r_add_library(d4r_nvrtc FOLDERS . USES d4r_formats)
target_compile_options(d4r_nvrtc PRIVATE -O1)
set_target_properties(d4r_nvrtc PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
