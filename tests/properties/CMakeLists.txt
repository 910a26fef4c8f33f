find_library(D4R_RAPIDCHECK librapidcheck.a)
if(NOT D4R_RAPIDCHECK)
    add_test(NAME Properties COMMAND "${CMAKE_COMMAND}" -E echo "skipped: no RapidCheck; ./run test installs it")
    set_tests_properties(Properties PROPERTIES SKIP_REGULAR_EXPRESSION "skipped")
    return()
endif()

d4r_add_tests(properties_tests FOLDERS . USES d4r_files d4r_ptx "${D4R_RAPIDCHECK}")
# RapidCheck's headers take longer to compile than the tests do.
set_target_properties(properties_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
