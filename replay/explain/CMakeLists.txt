d4r_add_library(d4r_explain FOLDERS . USES d4r_bisect)
set_target_properties(d4r_explain PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
