d4r_add_tests(example_engines_tests FOLDERS . USES d4r_cpu nlohmann_json::nlohmann_json
    NEEDS d4r-example d4r-capture d4r-replay d4r_software_driver)

add_test(NAME ExampleEngines.SpirvMatchesItsSource
    COMMAND "${CMAKE_COMMAND}" -DCHECK=ON -P "${PROJECT_SOURCE_DIR}/examples/engines/relaxed/compile.cmake")
