# Everything but the profile, so that tests can build the same driver with another one.
d4r_sources_in(sources .)
list(FILTER sources EXCLUDE REGEX "/profile\\.cpp$")
add_library(d4r_software_driver_objects OBJECT ${sources})
target_link_libraries(d4r_software_driver_objects PUBLIC d4r_cpu d4r_formats)
# The work is done in the executor and in memcpy; these files are small, and their headers are not.
target_compile_options(d4r_software_driver_objects PRIVATE -O1)
set_target_properties(d4r_software_driver_objects PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
# The version script decides what is exported.
set_target_properties(d4r_software_driver_objects PROPERTIES CXX_VISIBILITY_PRESET default)
# Its weak symbols give way to the other files' only at link time.
set_source_files_properties(exports.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# d4r_add_software_driver(NAME PROFILE file.cpp EXPORTS file.map FOLDER folder): a libcuda in that folder.
function(d4r_add_software_driver name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "PROFILE;EXPORTS;FOLDER" "")
    cmake_path(ABSOLUTE_PATH arg_EXPORTS)
    add_library(${name} SHARED ${arg_PROFILE})
    target_link_libraries(${name} PRIVATE d4r_software_driver_objects)
    # Stream threads outlive dlclose and exit, so the library stays mapped and its statics are never destroyed.
    target_link_options(${name} PRIVATE
        "LINKER:-Bsymbolic,-z,defs,-z,nodelete,--wrap=__cxa_atexit,--version-script=${arg_EXPORTS}")
    set_target_properties(${name} PROPERTIES
        OUTPUT_NAME cuda LIBRARY_OUTPUT_DIRECTORY "${arg_FOLDER}" LINK_DEPENDS "${arg_EXPORTS}")
endfunction()

d4r_add_software_driver(d4r_software_driver
    PROFILE profile.cpp EXPORTS exports.map FOLDER "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/cpu")
set_target_properties(d4r_software_driver PROPERTIES SOVERSION 1)
