add_executable(viewer_fixtures fixtures/main.cpp)
target_link_libraries(viewer_fixtures PRIVATE d4r_test_support)
set_target_properties(viewer_fixtures PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")

d4r_add_tests(viewer_tests FOLDERS . USES d4r_viewer)

# Each file is one test, which says that it was skipped where it lacks Node, its packages, a browser or d4r-view.
file(GLOB browser_tests CONFIGURE_DEPENDS browser/*_test.js)
foreach(script IN LISTS browser_tests)
    cmake_path(GET script STEM name)
    add_test(NAME Viewer.${name}
        COMMAND sh -c [[command -v node >/dev/null || { echo "skipped: no node"; exit 77; }; exec node "$0"]] "${script}")
    set_tests_properties(Viewer.${name} PROPERTIES
        ENVIRONMENT "D4R_BUILD=${PROJECT_BINARY_DIR}" SKIP_RETURN_CODE 77 TIMEOUT 600)
endforeach()
