add_executable(frame_player player/main.cpp)
target_link_libraries(frame_player PRIVATE d4r::cuda d4r::fmt d4r::xxhash ${CMAKE_DL_LIBS})
target_include_directories(frame_player PRIVATE "${PROJECT_SOURCE_DIR}")
target_compile_options(frame_player PRIVATE -O0)
set_target_properties(frame_player PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/programs")

d4r_add_tests(trigger_tests FOLDERS . USES d4r_capture NEEDS frame_player d4r-capture d4r_software_driver)
set_target_properties(trigger_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
