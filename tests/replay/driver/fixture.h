// A context on the software driver, and the few kernels that its tests share.
#pragma once

#include <gmock/gmock.h>

#include <atomic>
#include <vector>

#include "formats/driver/driver.h"
#include "tests/support/paths.h"

// The first throws unless the call succeeds; the second gives its result.
#define CU(symbol, ...) D4R_CHECK(driver, symbol, __VA_ARGS__)
#define CU_RESULT(symbol, ...) D4R_CALL(driver, symbol, __VA_ARGS__)

namespace d4r::test {

constexpr const char* driver_test_ptx = R"(
.version 7.8
.target sm_80
.address_size 64

.visible .global .align 4 .u32 table[2] = {7, 9};
.visible .global .align 8 .u64 table_pointer = generic(table);

// words[thread] = words[thread] * 10 + digit, so the result spells the order of the launches.
.visible .entry append(.param .u64 words, .param .u32 digit)
{
    .reg .b32 %thread, %value, %digit;
    .reg .b64 %address;
    ld.param.u64 %address, [words];
    ld.param.u32 %digit, [digit];
    mov.u32 %thread, %tid.x;
    mad.wide.u32 %address, %thread, 4, %address;
    ld.global.u32 %value, [%address];
    mad.lo.u32 %value, %value, 10, %digit;
    st.global.u32 [%address], %value;
    ret;
}

// Stores the texel at (1, 1).
.visible .entry fetch(.param .u64 word, .param .u64 texture)
{
    .reg .b32 %r<4>, %one;
    .reg .b64 %address, %texture;
    ld.param.u64 %address, [word];
    ld.param.u64 %texture, [texture];
    mov.u32 %one, 1;
    tex.2d.v4.u32.s32 {%r0, %r1, %r2, %r3}, [%texture, {%one, %one}];
    st.global.u32 [%address], %r0;
    ret;
}

// values[0] = values[0] * values[0] + values[1]
.visible .entry square(.param .u64 values)
{
    .reg .f32 %x, %y, %product;
    .reg .b64 %address;
    ld.param.u64 %address, [values];
    ld.global.v2.f32 {%x, %y}, [%address];
    mul.f32 %product, %x, %x;
    add.f32 %y, %product, %y;
    st.global.f32 [%address], %y;
    ret;
}
)";

class SoftwareDriver : public testing::Test {
protected:
    explicit SoftwareDriver(const char* folder = "lib/d4r/cpu") : driver(Driver::open(build_path(folder))) {
        CU(cuInit, 0);
        CU(cuCtxCreate_v2, &context, 0, 0);
        CU(cuModuleLoadData, &module, driver_test_ptx);
        void* memory = nullptr;
        CU(cuMemHostAlloc, &memory, 64, 0);
        pinned = static_cast<std::uint32_t*>(memory);
    }
    ~SoftwareDriver() override { EXPECT_EQ(CU_RESULT(cuCtxDestroy_v2, context), CUDA_SUCCESS); }

    static CUdeviceptr address_of(const void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }

    CUdeviceptr allocate(std::size_t size) {
        CUdeviceptr address = 0;
        CU(cuMemAlloc_v2, &address, size);
        return address;
    }

    CUstream create_stream(unsigned flags) {
        CUstream stream = nullptr;
        CU(cuStreamCreate, &stream, flags);
        return stream;
    }

    CUfunction kernel(const char* name) {
        CUfunction function = nullptr;
        CU(cuModuleGetFunction, &function, module, name);
        return function;
    }

    template <typename... Arguments>
    CUresult launch(CUfunction function, CUstream stream, Arguments... arguments) {
        void* values[] = {&arguments...};
        return CU_RESULT(cuLaunchKernel, function, 1, 1, 1, 1, 1, 1, 0, stream, values, nullptr);
    }

    void append(CUstream stream, CUdeviceptr word, std::uint32_t digit) {
        driver.check(EntryPoint::cuLaunchKernel, launch(kernel("append"), stream, word, digit));
    }

    template <typename Value = std::uint32_t>
    Value read(CUdeviceptr address) {
        Value value{};
        CU(cuMemcpyDtoH_v2, &value, address, sizeof value);
        return value;
    }

    // Holds the stream until open_gate().
    void close_gate(CUstream stream) {
        CU(cuStreamWaitValue32_v2, stream, address_of(pinned), 1, CU_STREAM_WAIT_VALUE_EQ);
    }
    void open_gate() { std::atomic_ref(*pinned).store(1); }

    Driver driver;
    CUcontext context = nullptr;
    CUmodule module = nullptr;
    std::uint32_t* pinned = nullptr;  // 16 words, of which the first is the gate
};

}  // namespace d4r::test
