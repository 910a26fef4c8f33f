add_executable(hostile_archives archives.cpp)
target_link_libraries(hostile_archives PRIVATE d4r_test_support)
target_compile_options(hostile_archives PRIVATE -O0)
set_target_properties(hostile_archives PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/programs")

foreach(script limits names outputs)
    d4r_add_python_test(Hostile.${script} ${script}_test.py)
endforeach()
