d4r_add_tests(compare_tests FOLDERS . USES d4r_compare)
