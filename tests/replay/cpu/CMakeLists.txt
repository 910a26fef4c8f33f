d4r_add_tests(executor_tests FOLDERS . USES d4r_cpu)
