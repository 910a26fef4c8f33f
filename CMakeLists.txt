cmake_minimum_required(VERSION 3.25)
project(d4r VERSION 0.2.1 LANGUAGES C CXX)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
option(D4R_BUILD_TESTS "Build the tests and benchmarks" ON)
option(D4R_WARNINGS_AS_ERRORS "Fail the build on a compiler warning" OFF)

list(APPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/cmake")
include(Toolchain)
include(Sanitizers)
include(Dependencies)
include(Targets)

# A folder may use only the folders that its link list names.
set(d4r_folders formats ptx compare viewer capture replay commands examples)
if(D4R_BUILD_TESTS)
    enable_testing()
    list(APPEND d4r_folders tests)
endif()
foreach(folder IN LISTS d4r_folders)
    add_subdirectory(${folder})
endforeach()

include(Install)
include(Package)
