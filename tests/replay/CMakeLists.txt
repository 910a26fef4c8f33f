d4r_add_tests(replay_tests FOLDERS . USES d4r_replay)
