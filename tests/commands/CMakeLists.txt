d4r_add_tests(commands_tests FOLDERS . USES nlohmann_json::nlohmann_json NEEDS d4r-archive d4r-replay d4r_software_driver)
d4r_add_python_test(Terminal terminal_test.py)
