d4r_add_python_test(Docs docs_test.py)
