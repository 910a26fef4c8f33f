# CPack's settings for the .deb and the tarball that `./run package` makes.

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_FILE_NAME "d4r-${PROJECT_VERSION}-linux-x86_64")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "capture and replay of CUDA kernel launches")
set(CPACK_PRE_BUILD_SCRIPTS "${CMAKE_CURRENT_LIST_DIR}/package/Finish.cmake")
set(CPACK_THREADS 0)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_D4R_STRIP "${CMAKE_STRIP}")

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE xz)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
string(JOIN "\n" CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "Records every CUDA kernel launch of a program, and replays any of them on the"
    "CPU, CUDA, Vulkan or HIP, as recorded or with a kernel of your own in its"
    "place. It names the first launch that differs, and the instruction at fault.")
# These are loaded at run time, and only by the back ends that use them. Finish.cmake finds what is linked.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libvulkan1, mesa-vulkan-drivers | vulkan-icd")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA "${CMAKE_CURRENT_LIST_DIR}/package/triggers")
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS OFF)
set(CPACK_SOURCE_GENERATOR "")

include(CPack)
