d4r_add_tests(splice_tests FOLDERS . USES d4r_engine d4r_hardware_families NEEDS d4r-example d4r-ptx d4r-replay)
set_target_properties(splice_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
