d4r_add_software_driver(d4r_zluda_profile
    PROFILE zluda/profile.cpp EXPORTS zluda/exports.map FOLDER "${PROJECT_BINARY_DIR}/tests/lib/zluda")

add_executable(d4r_driver_life_cycle programs/life_cycle.cpp)
target_include_directories(d4r_driver_life_cycle PRIVATE "${PROJECT_SOURCE_DIR}")
target_link_libraries(d4r_driver_life_cycle PRIVATE d4r_software_driver d4r::cuda)
target_compile_options(d4r_driver_life_cycle PRIVATE -O0)
set_target_properties(d4r_driver_life_cycle PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/programs" BUILD_RPATH_USE_ORIGIN ON)

d4r_add_tests(d4r_driver_tests FOLDERS . NEEDS d4r_software_driver d4r_zluda_profile d4r_driver_life_cycle)
set_target_properties(d4r_driver_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
