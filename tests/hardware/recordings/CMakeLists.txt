d4r_add_tests(recording_tests FOLDERS . NEEDS d4r-replay)
