d4r_add_tests(bisect_tests FOLDERS . USES d4r_bisect d4r_engine d4r_explain nlohmann_json::nlohmann_json
    NEEDS d4r-replay d4r_software_driver)
set_target_properties(bisect_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
