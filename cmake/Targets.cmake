# The few kinds of target that the project has.

# Sets OUT to the C++ files directly inside each of the given folders.
function(d4r_sources_in out)
    list(TRANSFORM ARGN APPEND "/*.cpp" OUTPUT_VARIABLE patterns)
    file(GLOB sources CONFIGURE_DEPENDS ${patterns})
    set(${out} ${sources} PARENT_SCOPE)
endfunction()

# d4r_add_library(NAME FOLDERS folder... [USES target...]): a static library of the sources in those folders.
function(d4r_add_library name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "FOLDERS;USES")
    d4r_sources_in(sources ${arg_FOLDERS})
    add_library(${name} STATIC ${sources})
    target_include_directories(${name} PUBLIC "${PROJECT_SOURCE_DIR}")
    target_link_libraries(${name} PUBLIC ${arg_USES})
endfunction()

# d4r_add_tests(NAME FOLDERS folder... [USES target...] [NEEDS target...]): one GoogleTest program in build/tests/bin.
# NEEDS names the programs and libraries that the tests start.
function(d4r_add_tests name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "FOLDERS;USES;NEEDS")
    d4r_sources_in(sources ${arg_FOLDERS})
    add_executable(${name} ${sources})
    target_link_libraries(${name} PRIVATE d4r_test_support GTest::gtest_main ${arg_USES})
    # Optimising assertions triples their compile time and gains nothing.
    target_compile_options(${name} PRIVATE -O0)
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")
    if(arg_NEEDS)
        add_dependencies(${name} ${arg_NEEDS})
    endif()
    gtest_discover_tests(${name} NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 PROPERTIES TIMEOUT 600)
endfunction()

# d4r_add_python_test(NAME script): a script of the calling folder, which finds the build in D4R_BUILD and exits with 77
# to say that it was skipped. The distribution's Python is the one that has the packages which ./run installs.
function(d4r_add_python_test name script)
    find_program(D4R_SYSTEM_PYTHON python3 HINTS /usr/bin)
    if(D4R_SYSTEM_PYTHON)
        add_test(NAME ${name} COMMAND "${D4R_SYSTEM_PYTHON}" -B "${CMAKE_CURRENT_SOURCE_DIR}/${script}")
    else()
        add_test(NAME ${name} COMMAND sh -c "echo 'skipped: there is no python3'; exit 77")
    endif()
    set_tests_properties(${name} PROPERTIES
        ENVIRONMENT "D4R_BUILD=${PROJECT_BINARY_DIR}" SKIP_RETURN_CODE 77 TIMEOUT 600)
endfunction()
