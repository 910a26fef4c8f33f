# Writes the executor's special-function tables in the language of the ports. Run with cmake -P; with -DCHECK=ON it only
# tells whether the file is up to date.

set(header "${CMAKE_CURRENT_LIST_DIR}/arithmetic/special_tables.h")
file(READ "${CMAKE_CURRENT_LIST_DIR}/../../replay/cpu/special/tables.cpp" source)

set(text "// The special-function unit's tables, as generate_tables.cmake takes them from the CPU executor. Do not edit.
#ifndef PORT_SPECIAL_TABLES_H
#define PORT_SPECIAL_TABLES_H

struct TableRow {
    int base;
    int slope;
    int curve;
};

// clang-format off
")
foreach(name rcp rsqrt ex2 lg2)
    if(NOT source MATCHES "Table<([0-9]+)> ${name}_table{([0-9]+), {{([^;]*)}}};")
        message(FATAL_ERROR "replay/cpu/special/tables.cpp has no ${name}_table in the form that this script knows")
    endif()
    string(APPEND text "const int ${name}_bias = ${CMAKE_MATCH_2};\n"
        "TABLE TableRow ${name}_rows[${CMAKE_MATCH_1}] = {${CMAKE_MATCH_3}};\n\n")
endforeach()
string(APPEND text "// clang-format on\n\n#endif\n")

if(CHECK)
    file(READ "${header}" committed)
    if(NOT committed STREQUAL text)
        message(FATAL_ERROR "${header} is out of date; run cmake -P ${CMAKE_CURRENT_LIST_FILE}")
    endif()
else()
    file(WRITE "${header}" "${text}")
endif()
