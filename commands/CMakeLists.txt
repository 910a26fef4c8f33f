# Parsing a command line takes no time, and optimising CLI11 takes long.
add_library(d4r_command_line STATIC cache_folder.cpp command_line.cpp manual/completions.cpp manual/pages.cpp)
target_link_libraries(d4r_command_line PUBLIC d4r_formats PRIVATE CLI11::CLI11)
target_compile_options(d4r_command_line PRIVATE -O0)

# d4r_add_command(NAME SOURCES file... USES target...)
function(d4r_add_command name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES")
    add_executable(${name} ${arg_SOURCES})
    target_link_libraries(${name} PRIVATE d4r_command_line ${arg_USES})
endfunction()

d4r_add_command(d4r-capture SOURCES capture_main.cpp USES d4r_capture)
add_dependencies(d4r-capture d4r_interposer d4r_vulkan_layer)

# Where a lean archive's results are computed again, for every command that reads states.
add_library(d4r_regeneration_options STATIC lean_replay.cpp regeneration_options.cpp)
target_link_libraries(d4r_regeneration_options PUBLIC d4r_command_line d4r_regenerate d4r_cpu_backend d4r_cuda_backend)

add_library(d4r_translation_options STATIC translation_options.cpp)
target_link_libraries(d4r_translation_options PUBLIC d4r_command_line d4r_translate)

file(GLOB archive_sources CONFIGURE_DEPENDS archive_*.cpp)
d4r_add_command(d4r-archive SOURCES ${archive_sources}
    USES d4r_regeneration_options d4r_translation_options d4r_engine d4r_output)
# These files are small, and their headers are not.
set_target_properties(d4r-archive PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(d4r-archive PRIVATE -O0)

# The gates and reports that d4r-replay and d4r-compare share.
add_library(d4r_report_options STATIC gate_options.cpp html_options.cpp report_options.cpp)
target_link_libraries(d4r_report_options PUBLIC d4r_command_line d4r_compare d4r_viewer)

d4r_add_command(d4r-replay
    SOURCES replay_main.cpp replay_arguments.cpp probe_options.cpp bisect_options.cpp backends.cpp watch.cpp
    USES d4r_report_options d4r_replay d4r_engine d4r_cpu_backend d4r_cuda_backend d4r_hip_backend d4r_vulkan_backend)
target_link_libraries(d4r-replay PRIVATE d4r_probe d4r_explain d4r_regeneration_options d4r_translation_options)
d4r_add_command(d4r-compare SOURCES compare_main.cpp lean_compare.cpp
    USES d4r_report_options d4r_comparison d4r_regeneration_options)

file(GLOB ptx_sources CONFIGURE_DEPENDS ptx_*.cpp)
d4r_add_command(d4r-ptx SOURCES ${ptx_sources}
    USES d4r_census d4r_regeneration_options d4r_engine d4r_output d4r_ptx d4r_translation_options)

if(TARGET d4r_viewer_server)
    d4r_add_command(d4r-view SOURCES view_main.cpp lean_compare.cpp
        USES d4r_report_options d4r_comparison d4r_regeneration_options d4r_viewer_server)
    # cpp-httplib brings the shared C++ runtime, and a second copy must not stand beside it.
    get_target_property(link_options d4r-view LINK_OPTIONS)
    list(FILTER link_options EXCLUDE REGEX "^-static-")
    set_target_properties(d4r-view PROPERTIES LINK_OPTIONS "${link_options}")
    # Only the demangler is taken from the static one, since formats/names.cpp can bound its work.
    target_link_options(d4r-view PRIVATE LINKER:-u,__gcclibcxx_demangle_callback)
    target_link_libraries(d4r-view PRIVATE "-Wl,--no-as-needed,-lstdc++,-lsupc++")
endif()
