# Compiles bottleneck.comp to bottleneck.spv, which is committed because Debian 12's glslang has no cooperative matrices,
# and notes the digests of the binary and its sources. With -DCHECK=ON it only tells whether those still hold.
#
#     cmake -DGLSLANG=/path/to/glslang -P examples/engines/relaxed/compile.cmake

set(here "${CMAKE_CURRENT_LIST_DIR}")
if(NOT CHECK)
    find_program(GLSLANG NAMES glslang glslangValidator REQUIRED)
    execute_process(COMMAND "${GLSLANG}" --target-env vulkan1.3 -g0 -I../../../replay/probe/include
        bottleneck.comp -o bottleneck.spv
        WORKING_DIRECTORY "${here}" COMMAND_ERROR_IS_FATAL ANY)
endif()

set(digests "")
foreach(file bottleneck.spv bottleneck.comp bindings.glsl ../glsl/platform.glsl ../arithmetic/rounding.h
        ../stages/swin_layout.h ../stages/common.h)
    file(SHA256 "${here}/${file}" digest)
    string(APPEND digests "${digest}  ${file}\n")
endforeach()

if(CHECK)
    file(READ "${here}/bottleneck.sha256" committed)
    if(NOT committed STREQUAL digests)
        message(FATAL_ERROR "bottleneck.spv is older than its sources; with glslang 13 or later, run cmake -P "
            "${CMAKE_CURRENT_LIST_FILE}")
    endif()
else()
    file(WRITE "${here}/bottleneck.sha256" "${digests}")
endif()
