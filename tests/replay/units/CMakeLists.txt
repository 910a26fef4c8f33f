# The tensor cores, the special-function unit and the texture unit. Their agreement with a GPU is tested in tests/hardware.
d4r_add_tests(units_tests FOLDERS . USES d4r_hardware_frame d4r_ptx)
