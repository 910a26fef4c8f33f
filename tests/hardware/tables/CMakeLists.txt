add_executable(d4r-fit-tables main.cpp)
target_link_libraries(d4r-fit-tables PRIVATE d4r_hardware_frame)
target_compile_options(d4r-fit-tables PRIVATE -O1)
set_target_properties(d4r-fit-tables PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")
