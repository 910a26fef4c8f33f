d4r_add_library(d4r_census FOLDERS . USES d4r_cpu_backend d4r_output d4r_ptx d4r_replay d4r_translate)
target_compile_options(d4r_census PRIVATE -O1)
set_target_properties(d4r_census PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
