# The part of Finish.cmake that follows Debian's policy, and finds the package's dependencies.

# The project names no maintainer, so whoever builds a package may name themselves, as for Debian's own tools.
if(DEFINED ENV{DEBFULLNAME} AND DEFINED ENV{DEBEMAIL})
    set(CPACK_DEBIAN_PACKAGE_MAINTAINER "$ENV{DEBFULLNAME} <$ENV{DEBEMAIL}>")
else()
    set(CPACK_DEBIAN_PACKAGE_MAINTAINER unspecified)
endif()
file(WRITE "${prefix}/share/doc/d4r/copyright"
    "d4r's sources name no copyright holder and no licence.\n"
    "The notices of the libraries that its binaries carry are in\n/usr/share/d4r/third-party-notices.txt.\n")
configure_file("${CMAKE_CURRENT_LIST_DIR}/lintian-overrides" "${prefix}/share/lintian/overrides/d4r" COPYONLY)

file(GLOB pages "${prefix}/share/man/man1/*.1")
run(COMMAND gzip -9 --no-name ${pages})
file(RENAME "${prefix}/share/zsh/site-functions" "${prefix}/share/zsh/vendor-completions")
set(libraries ${binaries})
list(FILTER libraries INCLUDE REGEX "\\.so[.0-9]*$")
run(COMMAND chmod a-x ${libraries})

# dpkg-shlibdeps wants to be in a source package.
set(scratch "${CPACK_TOPLEVEL_DIRECTORY}/dependencies")
file(WRITE "${scratch}/debian/control" "")
function(find_needed_packages out)
    execute_process(COMMAND dpkg-shlibdeps -O --warnings=0 --ignore-missing-info ${ARGN}
        WORKING_DIRECTORY "${scratch}" OUTPUT_VARIABLE line ERROR_VARIABLE errors RESULT_VARIABLE status
        OUTPUT_STRIP_TRAILING_WHITESPACE)
    if(NOT status EQUAL 0)
        message(FATAL_ERROR "dpkg-shlibdeps (of dpkg-dev) failed: ${status}\n${errors}")
    endif()
    string(REPLACE "shlibs:Depends=" "" line "${line}")
    set(${out} "${line}" PARENT_SCOPE)
endfunction()

# HIP's platforms are opened only for that back end, so nobody else has to install a GPU runtime.
list(FILTER binaries EXCLUDE REGEX "/lib/d4r/(hip/[a-z]+|preload/empty32)\\.so$")
find_needed_packages(CPACK_DEBIAN_PACKAGE_DEPENDS ${binaries})
if(EXISTS "${prefix}/lib/d4r/hip/amd.so")
    find_needed_packages(hip_needs "${prefix}/lib/d4r/hip/amd.so")
    string(REGEX MATCH "[^ ,]*hip[^ ,]*" CPACK_DEBIAN_PACKAGE_SUGGESTS "${hip_needs}")
endif()

file(WRITE "${scratch}/shlibs" "libd4r-reader 1 d4r (>= ${CPACK_PACKAGE_VERSION})\n")
list(APPEND CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA "${scratch}/shlibs")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
