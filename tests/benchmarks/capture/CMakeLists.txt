# The capture benchmark needs an NVIDIA GPU for figures that mean anything, and runs for minutes: a program of its own.
add_library(d4r_dumping_driver MODULE EXCLUDE_FROM_ALL dumping_driver.cpp)
# The symbols that it lacks come from whichever libcuda.so.1 the loader finds, so it has no run path.
target_link_libraries(d4r_dumping_driver PRIVATE d4r::cuda d4r_software_driver ${CMAKE_DL_LIBS})
target_link_options(d4r_dumping_driver PRIVATE LINKER:--no-as-needed)
target_include_directories(d4r_dumping_driver PRIVATE "${PROJECT_SOURCE_DIR}")
set_target_properties(d4r_dumping_driver PROPERTIES
    SKIP_BUILD_RPATH ON LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/lib" CXX_VISIBILITY_PRESET default)

add_executable(d4r_capture_benchmark EXCLUDE_FROM_ALL changed_size.cpp main.cpp players.cpp)
target_link_libraries(d4r_capture_benchmark PRIVATE d4r_command_line d4r_example_scene d4r_example_upscaler)
set_target_properties(d4r_capture_benchmark PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")
add_dependencies(d4r_capture_benchmark d4r_dumping_driver d4r-capture)

add_subdirectory(vulkan)
