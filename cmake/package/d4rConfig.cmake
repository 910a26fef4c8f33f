# What find_package(d4r) gives:
#   d4r::reader            the archive reader, <d4r/reader.h>
#   d4r::probe             the include path of <d4r/probe.h>
#   d4r::replay and so on  the commands
#   d4r_add_replay_test    see D4rTest.cmake

if(CMAKE_VERSION VERSION_LESS 3.18)
    set(d4r_FOUND FALSE)
    set(d4r_NOT_FOUND_MESSAGE "d4r's package needs CMake 3.18 or later")
    return()
endif()

# The package may have been found in /lib, which is a link to /usr/lib and has no include beside it.
get_filename_component(_d4r_folder "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
include("${_d4r_folder}/d4rTargets.cmake")
include("${_d4r_folder}/D4rTest.cmake")
unset(_d4r_folder)

if(NOT TARGET d4r::probe)
    add_library(d4r::probe INTERFACE IMPORTED)
    target_include_directories(d4r::probe INTERFACE "$<TARGET_PROPERTY:d4r::reader,INTERFACE_INCLUDE_DIRECTORIES>")
endif()
