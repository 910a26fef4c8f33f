#!/bin/bash
# Makes the compilers' PTX in the folder above again, with each compiler that is installed. The files named
# tinygrad_style, builder_style and spellings are written directly. Record the corpus family's answers again afterwards.
set -euo pipefail
sources=$(cd "$(dirname "$0")" && pwd)
corpus=$(dirname "$sources")

# Debug information names the folder in which the compiler ran.
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp "$sources"/*.cu "$scratch"
cd "$scratch"

if command -v nvcc >/dev/null; then
    nvcc -ptx -arch=sm_89 everyday.cu -o "$corpus/nvcc_everyday.ptx"
    nvcc -ptx -arch=sm_90 --use_fast_math everyday.cu -o "$corpus/nvcc_fast_math.ptx"
    nvcc -ptx -arch=sm_89 -G portable.cu -o "$corpus/nvcc_debug.ptx"
    nvcc -ptx -arch=sm_75 -rdc=true -lineinfo portable.cu -o "$corpus/nvcc_rdc_lineinfo.ptx"
fi
if command -v clang++ >/dev/null; then
    clang=(clang++ -x cuda -nocudainc -nocudalib --cuda-path=none --cuda-device-only --cuda-gpu-arch=sm_80 -S
        -Xclang -target-feature -Xclang +ptx72 portable.cu)
    "${clang[@]}" -O2 -o "$corpus/clang_optimised.ptx"
    "${clang[@]}" -O0 -o "$corpus/clang_unoptimised.ptx"
fi
for producer in triton numba; do
    if python3 -c "import $producer" 2>/dev/null; then
        python3 "$sources/${producer}_kernels.py" "$corpus"
    fi
done
# Triton names its own library's files by their full paths.
sed -i -E '/\.file/s|"/.*/(triton/)|"\1|' "$corpus"/*triton*.ptx
