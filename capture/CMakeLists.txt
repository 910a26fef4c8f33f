d4r_add_library(d4r_capture FOLDERS . frames recorder writing USES d4r_formats)

d4r_sources_in(interposer_sources interposer)
add_library(d4r_interposer MODULE ${interposer_sources})
target_link_libraries(d4r_interposer PRIVATE d4r_capture)
set(exports "${CMAKE_CURRENT_SOURCE_DIR}/interposer/exports.map")
# nodelete: the journal's thread and the exit handler must outlive a dlclose.
target_link_options(d4r_interposer PRIVATE
    "LINKER:--version-script=${exports}" LINKER:-Bsymbolic LINKER:--no-undefined LINKER:-z,nodelete)
set_target_properties(d4r_interposer PROPERTIES OUTPUT_NAME d4r-capture LINK_DEPENDS "${exports}")
# The hooks are hundreds of small wrappers, none of them hot.
target_compile_options(d4r_interposer PRIVATE -O1)
# Each source would compile the same large headers, and the launch hook's short way gains from inlining across them.
set_target_properties(d4r_capture d4r_interposer PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

# d4r-capture preloads preload/$PLATFORM/libd4r-capture.so: the interposer in a 64-bit process, and in a 32-bit one a
# library with nothing in it, which takes no 32-bit C library to link.
set(preload "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/preload")
foreach(platform x86_64 haswell xeon_phi i386 i486 i586 i686)
    set(library ../../libd4r-capture.so)
    if(platform MATCHES "^i")
        set(library ../empty32.so)
    endif()
    file(MAKE_DIRECTORY "${preload}/${platform}")
    file(CREATE_LINK ${library} "${preload}/${platform}/libd4r-capture.so" SYMBOLIC)
endforeach()
add_custom_command(OUTPUT "${preload}/empty32.so" VERBATIM
    COMMAND "${CMAKE_CXX_COMPILER}" -m32 -shared -nostdlib -Wl,-z,noexecstack -x assembler /dev/null
        -o "${preload}/empty32.so")
add_custom_target(d4r_empty32 DEPENDS "${preload}/empty32.so")
add_dependencies(d4r_interposer d4r_empty32)

add_subdirectory(vulkan)
