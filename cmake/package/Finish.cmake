# CPack runs this on the staged tree before it packs it. Variables that are set here reach its generator.

set(prefix "${CPACK_TEMPORARY_DIRECTORY}")
if(CPACK_GENERATOR STREQUAL DEB)
    string(APPEND prefix /usr)
endif()

function(run)
    execute_process(${ARGV} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

# lib/d4r is installed as a folder, so CPack would not strip what is in it.
set(binaries "")
file(GLOB_RECURSE files "${prefix}/bin/*" "${prefix}/lib/*")
foreach(file IN LISTS files)
    file(READ "${file}" start LIMIT 4 HEX)
    if(start STREQUAL 7f454c46 AND NOT IS_SYMLINK "${file}")
        list(APPEND binaries "${file}")
    endif()
endforeach()
run(COMMAND "${CPACK_D4R_STRIP}" --strip-unneeded --remove-section=.comment ${binaries})

# The notices of the libraries that are linked in, where the distribution has them.
set(notices "")
foreach(package glslang-dev libcli11-dev libfmt-dev liblz4-dev libpng-dev libtinyexr-dev libxxhash-dev libzstd-dev
        nlohmann-json3-dev spirv-tools zlib1g-dev)
    if(EXISTS /usr/share/doc/${package}/copyright)
        file(READ /usr/share/doc/${package}/copyright notice)
        string(APPEND notices "\n======== ${package}\n\n${notice}")
    endif()
endforeach()
if(notices)
    file(WRITE "${prefix}/share/d4r/third-party-notices.txt" "Libraries that d4r's binaries carry.\n${notices}")
endif()

if(CPACK_GENERATOR STREQUAL DEB)
    include("${CMAKE_CURRENT_LIST_DIR}/FinishDebian.cmake")
endif()
# Whatever the builder's umask.
run(COMMAND chmod -R u=rwX,go=rX "${CPACK_TEMPORARY_DIRECTORY}")
