d4r_add_library(d4r_regenerate FOLDERS . USES d4r_replay d4r_output)
# These files are small, and their headers are not.
set_target_properties(d4r_regenerate PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
