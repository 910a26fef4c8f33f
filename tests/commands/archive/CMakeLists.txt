d4r_add_tests(archive_tools_tests FOLDERS . USES d4r_files nlohmann_json::nlohmann_json
    NEEDS scripted_program d4r-archive d4r-capture d4r-compare d4r-replay d4r-example d4r_software_driver)
set_target_properties(archive_tools_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
