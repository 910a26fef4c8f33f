d4r_add_tests(compare_tests FOLDERS . USES d4r_comparison NEEDS d4r-archive d4r-compare d4r-replay d4r-capture
    d4r-example d4r_software_driver)

# The distribution's Python is the one that has its scikit-image and jsonschema.
find_program(D4R_SYSTEM_PYTHON python3 HINTS /usr/bin)
if(D4R_SYSTEM_PYTHON)
    foreach(script files reports)
        add_test(NAME Compare.${script} COMMAND "${D4R_SYSTEM_PYTHON}" -B "${CMAKE_CURRENT_SOURCE_DIR}/${script}_test.py")
        set_tests_properties(Compare.${script} PROPERTIES
            ENVIRONMENT "D4R_BUILD=${PROJECT_BINARY_DIR}" SKIP_RETURN_CODE 77 TIMEOUT 600)
    endforeach()
endif()
