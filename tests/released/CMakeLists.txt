d4r_add_tests(released_tests FOLDERS . NEEDS d4r-archive d4r-compare d4r-ptx d4r-replay d4r_software_driver)
