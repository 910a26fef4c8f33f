d4r_add_tests(engine_tests FOLDERS . USES d4r_engine NEEDS d4r-archive d4r-capture d4r-example d4r-ptx d4r-replay d4r_software_driver)
set_target_properties(engine_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
