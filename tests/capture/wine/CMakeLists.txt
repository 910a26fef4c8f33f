d4r_add_tests(wine_tests FOLDERS . NEEDS d4r-capture d4r-replay d4r_software_driver d4r_zluda_profile)

# Debian's wine, the script, complains where the 32-bit Wine is missing.
find_program(D4R_WINE NAMES wine64 wine PATHS /usr/lib/wine)
find_program(D4R_WINESERVER NAMES wineserver64 wineserver PATHS /usr/lib/wine)
find_program(D4R_WINEGCC NAMES winegcc winegcc-stable)
find_program(D4R_MINGW NAMES x86_64-w64-mingw32-g++-posix x86_64-w64-mingw32-g++)
if(NOT (D4R_WINE AND D4R_WINESERVER AND D4R_WINEGCC AND D4R_MINGW))
    return()
endif()
target_compile_definitions(wine_tests PRIVATE "D4R_WINE=\"${D4R_WINE}\"" "D4R_WINESERVER=\"${D4R_WINESERVER}\"")
set(windows "${PROJECT_BINARY_DIR}/tests/windows")
set(work "${CMAKE_CURRENT_BINARY_DIR}")
file(MAKE_DIRECTORY "${windows}")

# Copies, because their folders may hold Linux's C library too.
configure_file("${D4R_CUDA_INCLUDE_DIR}/cuda.h" include/cuda.h COPYONLY)
configure_file("${D4R_XXHASH_INCLUDE_DIR}/xxhash.h" include/xxhash.h COPYONLY)

set(forwarded cuArray3DCreate_v2 cuArrayDestroy cuCtxCreate_v2 cuCtxDestroy_v2 cuCtxSynchronize cuDeviceGet
    cuGetErrorString cuInit cuLaunchKernel cuMemAlloc_v2 cuMemFree_v2 cuMemcpyHtoD_v2 cuMemsetD8_v2 cuModuleGetFunction
    cuModuleLoadData cuModuleUnload cuSurfObjectCreate cuSurfObjectDestroy cuTexObjectCreate cuTexObjectDestroy)
string(REGEX REPLACE "([^;]+);?" "FORWARD(\\1)\n" definitions "${forwarded}")
string(REGEX REPLACE "([^;]+);?" "@ stdcall \\1() bridge_\\1\n" exports "${forwarded};cuMemcpy2D_v2")
file(GENERATE OUTPUT include/forwarded.inc CONTENT "${definitions}")
file(GENERATE OUTPUT nvcuda.spec CONTENT "${exports}")
add_custom_command(OUTPUT "${windows}/nvcuda.dll.so" DEPENDS bridge/nvcuda.c "${work}/nvcuda.spec" VERBATIM
    COMMAND "${D4R_WINEGCC}" -m64 -shared -fPIC -U_WIN32 -Iinclude "${CMAKE_CURRENT_SOURCE_DIR}/bridge/nvcuda.c"
        nvcuda.spec -o "${windows}/nvcuda.dll" -ldl)

# The example, with one source for each of its folders.
set(examples "${PROJECT_SOURCE_DIR}/examples")
set(ptx_files exposure input network output)
list(TRANSFORM ptx_files REPLACE ".+" "${examples}/kernels/\\0.ptx")
list(JOIN ptx_files "," ptx_list)
set(inputs ${ptx_files})
foreach(folder game scene upscaler)
    file(GLOB files CONFIGURE_DEPENDS "${examples}/${folder}/*")
    list(APPEND inputs ${files})
    list(FILTER files INCLUDE REGEX "\\.cpp$")
    string(REGEX REPLACE "([^;]+);?" "#include \"\\1\"\n" includes "${files}")
    file(GENERATE OUTPUT ${folder}.cpp CONTENT "${includes}")
endforeach()
file(GLOB headers CONFIGURE_DEPENDS "${examples}/*.h" "${examples}/kernels/*.h")
add_custom_command(OUTPUT "${windows}/d4r-example.exe" DEPENDS ${inputs} ${headers} VERBATIM
    COMMAND "${CMAKE_COMMAND}" "-DFILES=${ptx_list}" -DOUTPUT=embedded_ptx.cpp -P "${examples}/embed_ptx.cmake"
    COMMAND "${D4R_MINGW}" -std=c++20 -DNOMINMAX -DWIN32_LEAN_AND_MEAN -static -s -isystem include
        "-I${PROJECT_SOURCE_DIR}" game.cpp scene.cpp upscaler.cpp embedded_ptx.cpp -o "${windows}/d4r-example.exe")

add_custom_target(d4r_windows_example DEPENDS "${windows}/nvcuda.dll.so" "${windows}/d4r-example.exe")
add_dependencies(wine_tests d4r_windows_example)
