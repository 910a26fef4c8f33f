file(GLOB page_files CONFIGURE_DEPENDS page/*)
set(embedded "${CMAKE_CURRENT_BINARY_DIR}/page_files.cpp")
add_custom_command(OUTPUT "${embedded}"
    COMMAND "${CMAKE_COMMAND}" "-DOUTPUT=${embedded}" -P "${CMAKE_CURRENT_SOURCE_DIR}/embed_page.cmake"
    DEPENDS embed_page.cmake ${page_files})

d4r_add_library(d4r_viewer FOLDERS . USES d4r_compare d4r::zlib)
# The lint build runs no commands, so it leaves out what only a command makes.
add_library(d4r_page_files STATIC "${embedded}")
target_include_directories(d4r_page_files PRIVATE "${PROJECT_SOURCE_DIR}")
set_target_properties(d4r_page_files PROPERTIES UNITY_BUILD OFF EXPORT_COMPILE_COMMANDS OFF)
target_link_libraries(d4r_viewer PRIVATE d4r_page_files)

# Distributions build cpp-httplib as a shared library, whose classes depend on the macros that its .pc file lists.
find_package(PkgConfig QUIET)
if(PKG_CONFIG_FOUND)
    pkg_check_modules(D4R_HTTPLIB QUIET IMPORTED_TARGET GLOBAL cpp-httplib>=0.11)
endif()
if(D4R_HTTPLIB_FOUND)
    d4r_add_library(d4r_viewer_server FOLDERS server USES d4r_viewer PkgConfig::D4R_HTTPLIB)
else()
    message(WARNING "d4r-view will not be built: install libcpp-httplib-dev and pkgconf, or use ./run build")
endif()
