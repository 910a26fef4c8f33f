d4r_add_tests(formats_tests FOLDERS . archive module)
