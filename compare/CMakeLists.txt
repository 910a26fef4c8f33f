d4r_add_library(d4r_compare FOLDERS . ci USES d4r_output)
target_link_libraries(d4r_compare PRIVATE nlohmann_json::nlohmann_json)
set_source_files_properties(ci/stored_report.cpp PROPERTIES COMPILE_OPTIONS -Og SKIP_UNITY_BUILD_INCLUSION ON)
# These loops are written for the vectoriser, which g++ mostly leaves off at -O2.
set_source_files_properties(comparer.cpp ssim.cpp PROPERTIES
    COMPILE_OPTIONS "-O3;-fno-trapping-math" SKIP_UNITY_BUILD_INCLUSION ON)

# Comparing without replaying, which brings the readers of other programs' files.
d4r_add_library(d4r_comparison FOLDERS sources USES d4r_compare d4r_files)
