if(NOT TARGET benchmark::benchmark)
    return()
endif()

d4r_sources_in(sources .)
add_executable(d4r_benchmarks EXCLUDE_FROM_ALL ${sources})
target_link_libraries(d4r_benchmarks PRIVATE
    d4r_comparison d4r_cpu d4r_test_support d4r_example_scene d4r_example_upscaler benchmark::benchmark)
# The baselines are scalar code, and some compilers vectorise at -O2.
target_compile_options(d4r_benchmarks PRIVATE -O2 -fno-tree-vectorize -fno-tree-slp-vectorize)
set_target_properties(d4r_benchmarks PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")
add_dependencies(d4r_benchmarks d4r_software_driver d4r-capture d4r-example d4r-replay d4r-ptx)
