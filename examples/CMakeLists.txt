# The example game. It links none of the project's libraries: it stands for somebody else's program.

set(kernels "${CMAKE_CURRENT_SOURCE_DIR}/kernels")
set(modules exposure input network output)
list(TRANSFORM modules REPLACE ".+" "${kernels}/\\0.ptx" OUTPUT_VARIABLE ptx_files)

# An e4m3 mma with f16 accumulators came with CUDA 12.8.
set(nvcc_release 0)
if(D4R_NVCC)
    execute_process(COMMAND "${D4R_NVCC}" --version OUTPUT_VARIABLE nvcc_banner)
    if(nvcc_banner MATCHES "release ([0-9]+\\.[0-9]+)")
        set(nvcc_release ${CMAKE_MATCH_1})
    endif()
endif()
if(nvcc_release VERSION_GREATER_EQUAL 12.8)
    set(compile_script "${CMAKE_CURRENT_SOURCE_DIR}/compile_ptx.cmake")
    set(regenerate "")
    foreach(module IN LISTS modules)
        list(APPEND regenerate COMMAND "${CMAKE_COMMAND}" "-DNVCC=${D4R_NVCC}" "-DSOURCE=${kernels}/${module}.cu"
            "-DPTX=${kernels}/${module}.ptx" -P "${compile_script}")
    endforeach()
    add_custom_target(d4r_example_regenerate_ptx ${regenerate} VERBATIM)

    set(large_ptx "${CMAKE_CURRENT_BINARY_DIR}/large.ptx")
    add_custom_command(OUTPUT "${large_ptx}"
        COMMAND "${CMAKE_COMMAND}" "-DNVCC=${D4R_NVCC}" "-DSOURCE=${kernels}/large.cu" "-DPTX=${large_ptx}"
            -P "${compile_script}"
        DEPENDS kernels/large.cu kernels/swin.cuh kernels/instructions.cuh kernels/network.h kernels/arguments.h
            "${compile_script}"
        VERBATIM)
    list(APPEND ptx_files "${large_ptx}")
endif()

list(JOIN ptx_files "," ptx_list)
add_custom_command(OUTPUT embedded_ptx.cpp
    COMMAND "${CMAKE_COMMAND}" "-DFILES=${ptx_list}" -DOUTPUT=embedded_ptx.cpp
        -P "${CMAKE_CURRENT_SOURCE_DIR}/embed_ptx.cmake"
    DEPENDS ${ptx_files} embed_ptx.cmake
    VERBATIM)
add_library(d4r_example_ptx STATIC embedded_ptx.cpp)
target_include_directories(d4r_example_ptx PRIVATE "${PROJECT_SOURCE_DIR}")
# Its source does not exist until the build runs, so clang-tidy must not look for it.
set_target_properties(d4r_example_ptx PROPERTIES EXPORT_COMPILE_COMMANDS OFF UNITY_BUILD OFF)

d4r_add_library(d4r_example_scene FOLDERS scene USES Threads::Threads)
d4r_add_library(d4r_example_upscaler FOLDERS upscaler USES d4r_example_ptx d4r::cuda ${CMAKE_DL_LIBS})

# The shaders are compiled while configuring, so that lint finds them too.
set(generated "${CMAKE_CURRENT_BINARY_DIR}/generated")
file(MAKE_DIRECTORY "${generated}/examples/vulkan")
foreach(shader sprite.vert sprite.frag display.vert display.frag)
    execute_process(COMMAND "${D4R_GLSLANG_PROGRAM}" --target-env vulkan1.2 --quiet -x -o shader.new
        "${CMAKE_CURRENT_SOURCE_DIR}/vulkan/shaders/${shader}"
        WORKING_DIRECTORY "${generated}" COMMAND_ERROR_IS_FATAL ANY)
    file(COPY_FILE "${generated}/shader.new" "${generated}/examples/vulkan/${shader}.inc" ONLY_IF_DIFFERENT)
endforeach()
file(GLOB shader_files CONFIGURE_DEPENDS vulkan/shaders/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${shader_files})

# Only XCB's header is needed: the library is opened at run time, by --window.
d4r_find_dependency(xcb HEADER xcb/xcb.h PACKAGE libxcb1-dev)
d4r_add_library(d4r_example_vulkan FOLDERS vulkan USES d4r_example_scene d4r_example_upscaler d4r::vulkan)
target_link_libraries(d4r_example_vulkan PRIVATE d4r::xcb)
target_include_directories(d4r_example_vulkan PRIVATE "${generated}")
set_target_properties(d4r_example_vulkan PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(d4r_example_vulkan PRIVATE -O1)

d4r_sources_in(game_sources game)
add_executable(d4r-example ${game_sources})
target_link_libraries(d4r-example PRIVATE d4r_example_vulkan d4r::png d4r::xxhash)
