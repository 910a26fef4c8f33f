add_executable(scripted_program program/main.cpp)
target_link_libraries(scripted_program PRIVATE d4r_software_driver d4r::cuda)
target_compile_options(scripted_program PRIVATE -O0)
set_target_properties(scripted_program PROPERTIES
    SKIP_BUILD_RPATH ON RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/programs")

d4r_add_tests(replay_modes_tests FOLDERS . USES nlohmann_json::nlohmann_json
    NEEDS scripted_program d4r-archive d4r-capture d4r-replay d4r-example d4r_zluda_profile)
set_target_properties(replay_modes_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
