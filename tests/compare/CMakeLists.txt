d4r_add_tests(compare_tests FOLDERS . USES d4r_comparison NEEDS d4r-archive d4r-compare d4r-replay d4r-capture
    d4r-example d4r_software_driver)

d4r_add_python_test(Compare.files files_test.py)
d4r_add_python_test(Compare.reports reports_test.py)
