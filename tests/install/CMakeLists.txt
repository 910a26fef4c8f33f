d4r_add_python_test(Install install_test.py)
set_property(TEST Install APPEND PROPERTY ENVIRONMENT "CMAKE=${CMAKE_COMMAND}")
