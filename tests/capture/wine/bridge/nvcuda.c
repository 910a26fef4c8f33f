// An nvcuda.dll for Wine that behaves as d4r's bridge does: it looks each call up in the library that
// D4R_ZLUDA_LIBCUDA names, and writes the input images past that library.
//
// TEST_BRIDGE_DEVICE names the driver again, which stands for HIP: it is called at addresses that no interposer hands
// out. With TEST_BRIDGE_WAITS the inputs are queued behind a stream wait, and come into being only once the program
// has queued its frame and waits for it.
#define _GNU_SOURCE
#include <cuda.h>
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WINDOWS_CALL __attribute__((ms_abi))

// Every argument of these entry points is an integer or a pointer, and a callee ignores those that it does not have.
typedef uintptr_t Word;
typedef CUresult (*Call)(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word);

enum { most_late_inputs = 32 };

static struct {
    void* pinned;
    void* texels;
    size_t size;
} late_inputs[most_late_inputs];
static int late_input_count;
static volatile uint32_t* gate;
static CUdeviceptr gate_address;

static void require(int holds, const char* what) {
    if (!holds) {
        fprintf(stderr, "nvcuda.dll: %s failed\n", what);
        abort();
    }
}

static Call cuda_call(const char* name) {
    static void* library;
    if (library == NULL) {
        library = dlopen(getenv("D4R_ZLUDA_LIBCUDA"), RTLD_NOW | RTLD_LOCAL);
    }
    void* address = library == NULL ? NULL : dlsym(library, name);
    require(address != NULL, name);
    return (Call)address;
}

static void call_device(const char* name, Word first, Word second, Word third, Word fourth) {
    void* (*plain_dlsym)(void*, const char*) = dlvsym(dlopen("libc.so.6", RTLD_NOW), "dlsym", "GLIBC_2.2.5");
    const Call call = (Call)plain_dlsym(dlopen(getenv("TEST_BRIDGE_DEVICE"), RTLD_NOW), name);
    require(call != NULL && call(first, second, third, fourth, 0, 0, 0, 0, 0, 0, 0) == CUDA_SUCCESS, name);
}

static void queue_late_input(CUDA_MEMCPY2D copy) {
    if (gate == NULL) {
        call_device("cuMemHostAlloc", (Word)&gate, sizeof *gate, CU_MEMHOSTALLOC_DEVICEMAP, 0);
        call_device("cuMemHostGetDevicePointer_v2", (Word)&gate_address, (Word)gate, 0, 0);
        *gate = 0;
    }
    require(late_input_count < most_late_inputs, "queueing an input");
    const size_t size = copy.srcPitch * copy.Height;
    void* pinned = NULL;
    call_device("cuMemHostAlloc", (Word)&pinned, size, 0, 0);
    memset(pinned, 0xAB, size);
    late_inputs[late_input_count].pinned = pinned;
    late_inputs[late_input_count].texels = memcpy(malloc(size), copy.srcHost, size);
    late_inputs[late_input_count++].size = size;

    copy.srcHost = pinned;
    call_device("cuStreamWaitValue32_v2", 0, gate_address, *gate + 1, CU_STREAM_WAIT_VALUE_GEQ);
    call_device("cuMemcpy2DAsync_v2", (Word)&copy, 0, 0, 0);
}

static void release_late_inputs(void) {
    if (late_input_count == 0) {
        return;
    }
    while (late_input_count > 0) {
        --late_input_count;
        memcpy(late_inputs[late_input_count].pinned, late_inputs[late_input_count].texels,
               late_inputs[late_input_count].size);
        free(late_inputs[late_input_count].texels);
    }
    __atomic_add_fetch(gate, 1, __ATOMIC_SEQ_CST);
}

WINDOWS_CALL CUresult bridge_cuMemcpy2D_v2(const CUDA_MEMCPY2D* copy) {
    if (copy->srcMemoryType == CU_MEMORYTYPE_HOST && getenv("TEST_BRIDGE_WAITS") != NULL) {
        queue_late_input(*copy);
    } else if (copy->srcMemoryType == CU_MEMORYTYPE_HOST) {
        call_device("cuMemcpy2D_v2", (Word)copy, 0, 0, 0);
    } else {
        return cuda_call("cuMemcpy2D_v2")((Word)copy, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0);
    }
    return CUDA_SUCCESS;
}

#define FORWARD(name)                                                                                           \
    WINDOWS_CALL CUresult bridge_##name(Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, Word i, \
                                        Word j, Word k) {                                                       \
        if (strcmp(#name, "cuLaunchKernel") != 0) {                                                             \
            release_late_inputs();                                                                              \
        }                                                                                                       \
        return cuda_call(#name)(a, b, c, d, e, f, g, h, i, j, k);                                               \
    }
#include "forwarded.inc"
