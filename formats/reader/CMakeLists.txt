# The one library that other projects link. It carries its dependencies, and exports only what its C header declares.
d4r_sources_in(sources .)
add_library(d4r_reader SHARED ${sources})
target_link_libraries(d4r_reader PRIVATE d4r_formats)
target_compile_definitions(d4r_reader PRIVATE D4R_VERSION="${PROJECT_VERSION}")
target_include_directories(d4r_reader PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>")
set(exports "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
target_link_options(d4r_reader PRIVATE "LINKER:--version-script=${exports},-z,defs,--gc-sections")
set_target_properties(d4r_reader PROPERTIES
    OUTPUT_NAME d4r-reader SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib" LINK_DEPENDS "${exports}"
    UNITY_BUILD ON)
