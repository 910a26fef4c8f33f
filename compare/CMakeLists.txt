d4r_add_library(d4r_compare FOLDERS . USES d4r_output)
# These loops are written for the vectoriser, which g++ mostly leaves off at -O2.
set_source_files_properties(comparer.cpp ssim.cpp PROPERTIES COMPILE_OPTIONS -O3 SKIP_UNITY_BUILD_INCLUSION ON)
