d4r_add_library(d4r_bisect FOLDERS . USES d4r_replay d4r_cpu_backend d4r_probe)
# These files are small, and their headers are not.
set_target_properties(d4r_bisect PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
