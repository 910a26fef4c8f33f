# Run with cmake -DNVCC=... -P. Makes gate.ptx, which is checked in so that the product builds without nvcc.

set(here "${CMAKE_CURRENT_LIST_DIR}")
execute_process(COMMAND "${NVCC}" -std=c++20 -arch=compute_75 -I "${here}/../../.." -ptx "${here}/gate.cu"
    -o "${here}/gate.ptx" COMMAND_ERROR_IS_FATAL ANY)

# A driver refuses PTX that is newer than itself, and the kernel needs nothing later than the first for Turing.
file(READ "${here}/gate.ptx" text)
string(REGEX REPLACE "^.*\n\\.version [0-9.]+\n" "// Made from gate.cu by compile.cmake.\n.version 6.3\n" text "${text}")
string(REGEX REPLACE "[ \t]+//[^\n]*\n|[ \t]*\\.pragma \"used_bytes_mask[^\n]*\n" "" text "${text}")
file(WRITE "${here}/gate.ptx" "${text}")
