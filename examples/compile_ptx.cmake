# Run with cmake -DNVCC=... -DSOURCE=x.cu -DPTX=x.ptx -P. Compiles one module of the example.

cmake_path(GET CMAKE_CURRENT_LIST_DIR PARENT_PATH root)
execute_process(COMMAND "${NVCC}" -std=c++17 -arch=compute_89 -fmad=false -I "${root}" -ptx "${SOURCE}" -o "${PTX}"
    COMMAND_ERROR_IS_FATAL ANY)

# A driver refuses PTX that is newer than itself, and the kernels need nothing later than 8.7 (CUDA 12.8).
file(READ "${PTX}" text)
string(REGEX REPLACE "\n\\.version [0-9.]+\n" "\n.version 8.7\n" text "${text}")
# nvcc puts a hash of the source's path into the names of static things.
string(REGEX REPLACE "_INTERNAL_[0-9a-f]+_" "_INTERNAL_00000000_" text "${text}")
file(WRITE "${PTX}" "${text}")
