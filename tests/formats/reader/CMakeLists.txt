d4r_add_tests(reader_tests FOLDERS . USES d4r_reader)
set_target_properties(reader_tests PROPERTIES BUILD_RPATH_USE_ORIGIN ON)
