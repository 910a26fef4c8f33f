# The fuzz targets are one program, which needs clang and -DD4R_SANITIZERS=address,undefined. Elsewhere they are only
# declared, for lint.
d4r_sources_in(sources .)
add_library(d4r_fuzz_targets OBJECT EXCLUDE_FROM_ALL ${sources})
target_link_libraries(d4r_fuzz_targets PUBLIC d4r_test_support d4r_output d4r_ptx d4r::vulkan d4r::spirv_headers d4r::zlib)
set_target_properties(d4r_fuzz_targets PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
if(NOT D4R_FUZZERS)
    return()
endif()
# Branches of the targets themselves would only distract the fuzzer.
target_compile_options(d4r_fuzz_targets PRIVATE -O0 -fno-sanitize=fuzzer-no-link)

# Only the files that read, since their libraries would bring every back end along. The linker drops the functions in
# them that call anything else.
set(readers
    compare/ci/junit compare/ci/markdown compare/ci/stored_report compare/report compare/rules
    replay/engine/describe replay/engine/document replay/engine/expression replay/engine/growth
    replay/engine/manifest replay/engine/manifest_dispatch replay/engine/manifest_keys replay/engine/recipe_file
    replay/engine/rr_model replay/engine/sidecar
    replay/probe/log_buffer replay/probe/registers replay/probe/stage_file replay/probe/stage_spec
    replay/vulkan/constants replay/vulkan/flow replay/vulkan/shader replay/vulkan/spirv)
list(TRANSFORM readers REPLACE ".+" "${PROJECT_SOURCE_DIR}/\\0.cpp")
add_executable(d4r_fuzz ${readers})
foreach(reader IN LISTS readers)
    string(REGEX REPLACE ".*/([^/]+)/[^/]+$" "\\1" folder "${reader}")
    set_source_files_properties(${reader} PROPERTIES UNITY_GROUP ${folder})
endforeach()
set_target_properties(d4r_fuzz PROPERTIES
    UNITY_BUILD ON UNITY_BUILD_MODE GROUP RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")
target_compile_options(d4r_fuzz PRIVATE -ffunction-sections)
target_link_libraries(d4r_fuzz PRIVATE d4r_fuzz_targets d4r::spirv_tools nlohmann_json::nlohmann_json)
target_link_options(d4r_fuzz PRIVATE -fsanitize=fuzzer -fuse-ld=lld LINKER:--gc-sections)

foreach(target archive ptx module code_object manifest recipe dumps files)
    set(seeds "${CMAKE_CURRENT_BINARY_DIR}/seeds/${target}")
    add_test(NAME Fuzz.${target} COMMAND d4r_fuzz --target=${target} --seeds=${seeds} -runs=0 ${seeds})
endforeach()
