d4r_add_tests(examples_tests FOLDERS . USES d4r_example_scene d4r_example_upscaler
    NEEDS d4r-example d4r_software_driver d4r_zluda_profile)

add_test(NAME ExamplePtx.MatchesItsSource
    COMMAND "${CMAKE_COMMAND}" "-DNVCC=${D4R_NVCC}" "-DEXAMPLES=${PROJECT_SOURCE_DIR}/examples"
        -P "${CMAKE_CURRENT_SOURCE_DIR}/check_ptx.cmake")
set_tests_properties(ExamplePtx.MatchesItsSource PROPERTIES SKIP_REGULAR_EXPRESSION "skipped:")
