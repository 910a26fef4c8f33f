# For other projects: include this file, or a copy of it, to run recordings as CTest tests.
#
# d4r_add_replay_test(NAME name ARCHIVES file... [ENGINE manifest] [SHARDS count] [OPTIONS word...] [LABELS label...])
#
# Relative paths start at the calling folder. The test leaves NAME.json, NAME.xml and NAME.md in d4r-reports, in the
# calling folder's build folder. With SHARDS, NAME.1 and so on replay the parts, and NAME joins their reports.
# Set D4R_REPLAY and D4R_COMPARE where the commands are neither targets of this build nor on the PATH.
include_guard(GLOBAL)

function(d4r_find_command out name)
    string(TOUPPER "D4R_${name}" variable)
    if(TARGET d4r-${name} AND NOT ${variable})
        set(${out} "$<TARGET_FILE:d4r-${name}>" PARENT_SCOPE)
        return()
    endif()
    find_program(${variable} d4r-${name} HINTS "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../build/bin" REQUIRED)
    set(${out} "${${variable}}" PARENT_SCOPE)
endfunction()

function(d4r_add_replay_test)
    cmake_parse_arguments(PARSE_ARGV 0 arg "" "NAME;ENGINE;SHARDS" "ARCHIVES;OPTIONS;LABELS")
    if(NOT DEFINED arg_NAME OR NOT DEFINED arg_ARCHIVES OR DEFINED arg_UNPARSED_ARGUMENTS)
        message(FATAL_ERROR "d4r_add_replay_test needs NAME and ARCHIVES, and takes ENGINE, SHARDS, OPTIONS and LABELS")
    endif()
    if(DEFINED arg_SHARDS AND NOT arg_SHARDS MATCHES "^[1-9][0-9]*$")
        message(FATAL_ERROR "d4r_add_replay_test: SHARDS ${arg_SHARDS} is not a number above 0")
    endif()

    d4r_find_command(replay replay)
    list(APPEND replay ${arg_ARCHIVES} ${arg_OPTIONS})
    if(DEFINED arg_ENGINE)
        list(APPEND replay --engine "${arg_ENGINE}")
    endif()
    file(MAKE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/d4r-reports")
    string(REPLACE "/" "_" stem "${arg_NAME}")
    set(stem "${CMAKE_CURRENT_BINARY_DIR}/d4r-reports/${stem}")
    set(reports --json "${stem}.json" --junit "${stem}.xml" --markdown "${stem}.md")
    set(tests "${arg_NAME}")

    if(NOT DEFINED arg_SHARDS)
        add_test(NAME "${arg_NAME}" COMMAND ${replay} ${reports})
    else()
        set(parts "")
        set(shards "")
        foreach(shard RANGE 1 ${arg_SHARDS})
            list(APPEND parts "${stem}.${shard}.json")
            list(APPEND shards "${arg_NAME}.${shard}")
            add_test(NAME "${arg_NAME}.${shard}"
                COMMAND ${replay} --shard ${shard}/${arg_SHARDS} --json "${stem}.${shard}.json")
        endforeach()
        d4r_find_command(compare compare)
        add_test(NAME "${arg_NAME}" COMMAND "${compare}" --merge ${parts} ${reports})
        set_tests_properties("${arg_NAME}" PROPERTIES DEPENDS "${shards}")
        list(APPEND tests ${shards})
        # So that no report of an earlier run is ever joined.
        add_test(NAME "${arg_NAME}.clean" COMMAND "${CMAKE_COMMAND}" -E rm -f ${parts})
        set_tests_properties("${arg_NAME}.clean" PROPERTIES FIXTURES_SETUP "${arg_NAME}.clean")
        set_tests_properties(${tests} PROPERTIES FIXTURES_REQUIRED "${arg_NAME}.clean")
    endif()
    list(APPEND arg_LABELS d4r)
    set_tests_properties(${tests} PROPERTIES WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}" LABELS "${arg_LABELS}")
endfunction()
