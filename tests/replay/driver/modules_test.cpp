// Loading code into the software driver, and the ways of launching it.
#include "tests/replay/driver/fixture.h"

namespace d4r::test {
namespace {

TEST_F(SoftwareDriver, GlobalsAreInitialisedWithValuesAndAddresses) {
    CUdeviceptr table = 0;
    CUdeviceptr pointer = 0;
    std::size_t size = 0;
    CU(cuModuleGetGlobal_v2, &table, &size, module, "table");
    CU(cuModuleGetGlobal_v2, &pointer, nullptr, module, "table_pointer");
    EXPECT_EQ(size, 8);
    EXPECT_EQ(read(table + 4), 9);
    EXPECT_EQ(read<CUdeviceptr>(pointer), table);
    EXPECT_EQ(CU_RESULT(cuModuleGetGlobal_v2, &table, &size, module, "chair"), CUDA_ERROR_NOT_FOUND);
    EXPECT_EQ(CU_RESULT(cuMemFree_v2, pointer), CUDA_ERROR_INVALID_VALUE);
}

TEST_F(SoftwareDriver, LaunchesInEveryStyle) {
    struct {
        CUdeviceptr word;
        std::uint32_t digit;
    } block{allocate(4), 1};
    std::size_t size = 12;
    void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &block, CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_END};
    void* values[] = {&block.word, &block.digit};
    CUfunction function = kernel("append");
    close_gate(nullptr);
    CU(cuLaunchKernel, function, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, extra);
    block.digit = 2;
    const CUlaunchConfig configuration{1, 1, 1, 1, 1, 1};
    CU(cuLaunchKernelEx, &configuration, function, values, nullptr);
    block.digit = 3;
    CU(cuLaunchCooperativeKernel, function, 1, 1, 1, 1, 1, 1, 0, nullptr, values);
    open_gate();
    EXPECT_EQ(read(block.word), 123);

    size = sizeof block;
    EXPECT_EQ(CU_RESULT(cuLaunchKernelEx, &configuration, function, nullptr, extra),
              CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
    EXPECT_EQ(CU_RESULT(cuLaunchKernelEx, &configuration, function, values, extra), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQ(CU_RESULT(cuLaunchKernel, function, 1, 1, 1, 33, 32, 1, 0, nullptr, values, nullptr),
              CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQ(CU_RESULT(cuLaunchCooperativeKernel, function, 265, 1, 1, 1024, 1, 1, 0, nullptr, values),
              CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);
}

TEST_F(SoftwareDriver, LargeDynamicSharedMemoryMustBeAskedFor) {
    CUdeviceptr word = allocate(4);
    std::uint32_t digit = 1;
    void* values[] = {&word, &digit};
    CUfunction function = kernel("append");
    const CUlaunchConfig configuration{1, 1, 1, 1, 1, 1, 100'000};
    EXPECT_EQ(CU_RESULT(cuLaunchKernelEx, &configuration, function, values, nullptr), CUDA_ERROR_INVALID_VALUE);
    CU(cuFuncSetAttribute, function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 100'000);
    CU(cuLaunchKernelEx, &configuration, function, values, nullptr);
    EXPECT_EQ(read(word), 1);
    int blocks = 0;
    CU(cuOccupancyMaxActiveBlocksPerMultiprocessor, &blocks, function, 64, 100'000);
    EXPECT_EQ(blocks, 2);
    int threads = 0;
    CU(cuOccupancyMaxPotentialBlockSize, &blocks, &threads, function, nullptr, 0, 0);
    EXPECT_EQ(std::pair(blocks, threads), std::pair(264, 1024));
}

TEST_F(SoftwareDriver, ALibraryKernelLaunchesButIsNotAFunction) {
    CUlibrary library = nullptr;
    CUkernel handle = nullptr;
    CU(cuLibraryLoadData, &library, driver_test_ptx, nullptr, nullptr, 0, nullptr, nullptr, 0);
    CU(cuLibraryGetKernel, &handle, library, "append");
    auto* as_function = reinterpret_cast<CUfunction>(handle);
    const CUdeviceptr word = allocate(4);
    ASSERT_EQ(launch(as_function, nullptr, word, 8), CUDA_SUCCESS);
    EXPECT_EQ(read(word), 8);

    std::size_t offset = 0;
    std::size_t size = 0;
    CU(cuKernelGetParamInfo, handle, 1, &offset, &size);
    EXPECT_EQ(offset, 8);
    EXPECT_EQ(size, 4);
    EXPECT_EQ(CU_RESULT(cuKernelGetParamInfo, handle, 2, &offset, &size), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQ(CU_RESULT(cuFuncGetParamInfo, as_function, 0, &offset, &size), CUDA_ERROR_INVALID_HANDLE);
    CUfunction function = nullptr;
    const char* name = nullptr;
    CU(cuKernelGetFunction, &function, handle);
    CU(cuFuncGetName, &name, function);
    EXPECT_STREQ(name, "append");
    CU(cuLibraryUnload, library);
    EXPECT_EQ(launch(function, nullptr, word, 8), CUDA_ERROR_INVALID_HANDLE);
}

TEST_F(SoftwareDriver, LinksPtxInputs) {
    const std::string header = ".version 7.8\n.target sm_80\n.address_size 64\n";
    std::string user = header + R"(.extern .global .u32 answer;
        .visible .entry tell(.param .u64 word) {
            .reg .b32 %value; .reg .b64 %word;
            ld.param.u64 %word, [word]; ld.global.u32 %value, [answer]; st.global.u32 [%word], %value; ret;
        })";
    std::string definition = header + ".visible .global .u32 answer = 42;";
    CUlinkState link = nullptr;
    CU(cuLinkCreate_v2, 0, nullptr, nullptr, &link);
    for (std::string* input : {&user, &definition}) {
        CU(cuLinkAddData_v2, link, CU_JIT_INPUT_PTX, input->data(), input->size(), "input", 0, nullptr, nullptr);
    }
    void* image = nullptr;
    std::size_t size = 0;
    CU(cuLinkComplete, link, &image, &size);
    CU(cuModuleLoadData, &module, image);
    CU(cuLinkDestroy, link);
    const CUdeviceptr word = allocate(4);
    ASSERT_EQ(launch(kernel("tell"), nullptr, word), CUDA_SUCCESS);
    EXPECT_EQ(read(word), 42);
}

TEST_F(SoftwareDriver, OptimisationLevelZeroTurnsFusionOff) {
    const auto square_at_level = [&](std::uintptr_t level) {
        CUjit_option option = CU_JIT_OPTIMIZATION_LEVEL;
        void* value = reinterpret_cast<void*>(level);
        CU(cuModuleLoadDataEx, &module, driver_test_ptx, 1, &option, &value);
        const std::array<float, 2> inputs{1 + 0x1p-13F, -(1 + 0x1p-12F)};
        const CUdeviceptr values = allocate(sizeof inputs);
        CU(cuMemcpyHtoD_v2, values, inputs.data(), sizeof inputs);
        EXPECT_EQ(launch(kernel("square"), nullptr, values), CUDA_SUCCESS);
        return read<float>(values);
    };
    EXPECT_EQ(square_at_level(4), 0x1p-26F);
    EXPECT_EQ(square_at_level(0), 0);
}

TEST_F(SoftwareDriver, BadPtxIsExplainedInTheErrorLog) {
    std::array<char, 200> log{};
    CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    void* values[] = {log.data(), reinterpret_cast<void*>(log.size())};
    EXPECT_EQ(CU_RESULT(cuModuleLoadDataEx, &module, ".version 7.8\n.target sm_80\n.nonsense;", 2, options, values),
              CUDA_ERROR_INVALID_PTX);
    EXPECT_THAT(log.data(), testing::HasSubstr("line 3"));
    EXPECT_EQ(CU_RESULT(cuModuleLoad, &module, "no such file"), CUDA_ERROR_FILE_NOT_FOUND);
}

}  // namespace
}  // namespace d4r::test
