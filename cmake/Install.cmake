# What `cmake --install` puts under a prefix. Every part finds the others from where it lies, so the tree can be moved;
# that is also why the folders are fixed, and not those of GNUInstallDirs.
include(CMakePackageConfigHelpers)

set(d4r_commands d4r-archive d4r-capture d4r-compare d4r-ptx d4r-replay)
if(TARGET d4r-view)
    list(APPEND d4r_commands d4r-view)
endif()

# Man pages and completions, which the commands print from their own options.
set(d4r_manual_files "")
foreach(command IN LISTS d4r_commands ITEMS d4r-example)
    set(page "${PROJECT_BINARY_DIR}/share/man/man1/${command}.1")
    add_custom_command(OUTPUT "${page}" VERBATIM
        COMMAND "${CMAKE_COMMAND}" "-DPROGRAM=$<TARGET_FILE:${command}>" "-DSHARE=${PROJECT_BINARY_DIR}/share"
            -P "${CMAKE_CURRENT_LIST_DIR}/WriteManual.cmake"
        DEPENDS ${command} "${CMAKE_CURRENT_LIST_DIR}/WriteManual.cmake")
    list(APPEND d4r_manual_files "${page}")
endforeach()

# All that is installed, and no tests.
add_custom_target(d4r_product ALL DEPENDS ${d4r_manual_files})
add_dependencies(d4r_product ${d4r_commands} d4r-example d4r_software_driver d4r_reader)

foreach(target IN LISTS d4r_commands ITEMS d4r-example d4r_reader)
    string(REGEX REPLACE "^d4r[-_]" "" name ${target})
    set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
    install(TARGETS ${target} EXPORT d4rTargets
        RUNTIME DESTINATION bin LIBRARY DESTINATION lib INCLUDES DESTINATION include)
endforeach()
install(DIRECTORY "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}" DESTINATION lib USE_SOURCE_PERMISSIONS)
install(DIRECTORY replay/probe/include/d4r formats/reader/include/d4r DESTINATION include)
install(DIRECTORY "${PROJECT_BINARY_DIR}/share/" DESTINATION share)

# share/d4r is laid out as the checkout is, so the links between the manual, the schemas and the ports hold.
install(FILES README.md DESTINATION share/d4r)
install(DIRECTORY docs DESTINATION share/d4r)
install(DIRECTORY examples/ci examples/engines examples/kernels examples/reader
    DESTINATION share/d4r/examples
    PATTERN __pycache__ EXCLUDE PATTERN generate_tables.py EXCLUDE PATTERN build EXCLUDE PATTERN "*.d4r" EXCLUDE)
foreach(name README.md docs examples)
    file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/share/doc/d4r")
    file(CREATE_LINK "../../d4r/${name}" "${PROJECT_BINARY_DIR}/share/doc/d4r/${name}" SYMBOLIC)
endforeach()

# find_package(d4r), and pkg-config.
set(templates "${CMAKE_CURRENT_LIST_DIR}/package")
write_basic_package_version_file(d4rConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(EXPORT d4rTargets NAMESPACE d4r:: DESTINATION lib/cmake/d4r)
install(FILES "${templates}/d4rConfig.cmake" "${PROJECT_BINARY_DIR}/d4rConfigVersion.cmake" cmake/D4rTest.cmake
    DESTINATION lib/cmake/d4r)
configure_file("${templates}/d4r-reader.pc.in" d4r-reader.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/d4r-reader.pc" DESTINATION lib/pkgconfig)
