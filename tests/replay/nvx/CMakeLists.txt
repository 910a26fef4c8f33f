add_executable(nvx-views views/main.cpp views/cases.cpp)
target_link_libraries(nvx-views PRIVATE d4r_vulkan_rig)
target_compile_options(nvx-views PRIVATE -O0)
set_target_properties(nvx-views PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin" UNITY_BUILD ON)
