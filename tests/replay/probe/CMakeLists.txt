d4r_add_tests(probe_tests FOLDERS . USES d4r_probe d4r_files nlohmann_json::nlohmann_json
    NEEDS d4r-archive d4r-replay d4r_software_driver)
set_target_properties(probe_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
