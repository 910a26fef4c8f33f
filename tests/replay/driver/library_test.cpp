// The software driver as a library: its symbols, its settings, and its life in a process.
#include "tests/replay/driver/fixture.h"
#include "tests/support/process.h"

namespace d4r::test {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

ProcessResult life_cycle(const std::string& mode, const std::vector<std::string>& environment = {}) {
    return run_process({build_path("tests/programs/d4r_driver_life_cycle"), mode}, environment);
}

TEST_F(SoftwareDriver, ExportsEveryDriverSymbolAndNothingElse) {
    std::string expected;
    for (const EntryPointInfo& entry : entry_points()) {
        expected += text("{}\n", entry.symbol);
    }
    EXPECT_EQ(run_process({"nm", "-D", "--defined-only", "-j", driver.path()}, {"LC_ALL=C"}).output, expected);
}

TEST_F(SoftwareDriver, LooksUpTheVariantForAVersionAndAStreamMode) {
    const auto look_up = [&](const char* name, int version, cuuint64_t flags) {
        void* function = nullptr;
        CUdriverProcAddressQueryResult status{};
        CU(cuGetProcAddress_v2, name, &function, version, flags, &status);
        return std::pair(function, status);
    };
    EXPECT_EQ(look_up("cuCtxCreate", 11030, 0).first, driver.address(EntryPoint::cuCtxCreate_v2));
    EXPECT_EQ(look_up("cuCtxCreate", 13030, 0).first, driver.address(EntryPoint::cuCtxCreate_v4));
    EXPECT_EQ(look_up("cuMemcpyHtoD", 12090, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM).first,
              driver.address(EntryPoint::cuMemcpyHtoD_v2_ptds));
    EXPECT_EQ(look_up("cuLibraryLoadData", 11030, 0).second, CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT);
    EXPECT_EQ(look_up("cuNothing", 13000, 0).second, CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
    void* function = nullptr;
    EXPECT_EQ(CU_RESULT(cuGetProcAddress, "cuNothing", &function, 11030, 0), CUDA_ERROR_NOT_FOUND);
}

TEST_F(SoftwareDriver, IsKnownForWhatItIs) {
    Provenance provenance;
    describe_device(driver, 0, provenance);
    EXPECT_EQ(provenance.driver_kind, DriverKind::software);
    EXPECT_EQ(provenance.compute_capability, 90);
}

TEST_F(SoftwareDriver, ThePrimaryContextLivesWhileItIsRetained) {
    CUcontext first = nullptr;
    CUcontext second = nullptr;
    CU(cuDevicePrimaryCtxRetain, &first, 0);
    CU(cuDevicePrimaryCtxRetain, &second, 0);
    EXPECT_EQ(first, second);
    CU(cuCtxPushCurrent_v2, first);
    const CUdeviceptr word = allocate(4);
    CU(cuDevicePrimaryCtxRelease_v2, 0);
    EXPECT_EQ(read(word), 0);
    CU(cuDevicePrimaryCtxRelease_v2, 0);
    EXPECT_EQ(CU_RESULT(cuCtxSynchronize), CUDA_ERROR_CONTEXT_IS_DESTROYED);
    CU(cuCtxPopCurrent_v2, &second);
    EXPECT_EQ(CU_RESULT(cuMemFree_v2, word), CUDA_ERROR_INVALID_VALUE);
}

TEST(SoftwareDriverProcess, RefusesByNameOnceEach) {
    const ProcessResult result = life_cycle("unsupported");
    EXPECT_EQ(result.output, "801 801 801 801 801 801 ");
    EXPECT_EQ(std::count(result.errors.begin(), result.errors.end(), '\n'), 3);
    EXPECT_THAT(result.errors, HasSubstr("cuIpcGetMemHandle is not supported"));
    EXPECT_THAT(result.errors, HasSubstr("cuGraphicsMapResources_ptsz is not supported"));
    EXPECT_THAT(result.errors, HasSubstr("uses the CUDA runtime"));
}

TEST(SoftwareDriverProcess, ExitsWhileStreamsAreBusy) {
    const ProcessResult result = life_cycle("exit-busy");
    EXPECT_EQ(result.status, 0) << result.output << result.errors;
}

TEST(SoftwareDriverProcess, AForkedChildIsTurnedAwayAndTheParentGoesOn) {
    EXPECT_EQ(life_cycle("fork-busy").output, "child: 3\nparent: 0, 0\n");
}

TEST(SoftwareDriverProcess, WorksInExitHandlersAndRepeatsItsAddresses) {
    EXPECT_THAT(life_cycle("at-exit").output, StartsWith("d4r CPU reference (hopper), 42 at 0x"));
    EXPECT_EQ(life_cycle("at-exit").output, life_cycle("describe").output);
}

TEST(SoftwareDriverProcess, TakesSettingsFromTheEnvironment) {
    EXPECT_THAT(life_cycle("describe", {"D4R_NUMERICS=ada", "D4R_CPU_THREADS=1"}).output, HasSubstr("(ada), 42"));
    EXPECT_THAT(life_cycle("describe", {"D4R_NUMERICS=volta"}).errors, HasSubstr("D4R_NUMERICS is 'volta'"));
    EXPECT_THAT(life_cycle("describe", {"D4R_CPU_THREADS=2x"}).errors, HasSubstr("D4R_CPU_THREADS is '2x'"));
}

class ZludaProfile : public SoftwareDriver {
protected:
    ZludaProfile() : SoftwareDriver("tests/lib/zluda") {}
};

TEST_F(ZludaProfile, LacksWhatZludaLacks) {
    for (const EntryPoint missing :
         {EntryPoint::cuGetProcAddress, EntryPoint::cuFuncGetParamInfo, EntryPoint::cuMemcpy2DAsync_v2,
          EntryPoint::cuMemcpy3D_v2, EntryPoint::cuMemAllocHost_v2, EntryPoint::cuMemAddressReserve}) {
        EXPECT_FALSE(driver.has(missing)) << info_of(missing).symbol;
    }
    Provenance provenance;
    describe_device(driver, 0, provenance);
    EXPECT_EQ(provenance.driver_kind, DriverKind::zluda);
    EXPECT_EQ(provenance.device_name, "d4r CPU reference (ada) [ZLUDA]");
}

TEST_F(ZludaProfile, SurfaceHandlesPointToRecordsAndDescriptorsCannotBeQueried) {
    CUDA_ARRAY_DESCRIPTOR descriptor{4, 4, static_cast<CUarray_format>(80), 4};
    CUDA_RESOURCE_DESC resource{.resType = CU_RESOURCE_TYPE_ARRAY};
    CU(cuArrayCreate_v2, &resource.res.array.hArray, &descriptor);
    CUsurfObject surface = 0;
    CU(cuSurfObjectCreate, &surface, &resource);
    EXPECT_EQ(CU_RESULT(cuMemsetD8_v2, surface + 84, 0, 12), CUDA_SUCCESS);
    EXPECT_EQ(CU_RESULT(cuMemsetD8_v2, surface + 84, 0, 13), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQ(CU_RESULT(cuArrayGetDescriptor_v2, &descriptor, resource.res.array.hArray), CUDA_ERROR_NOT_SUPPORTED);
    EXPECT_EQ(CU_RESULT(cuSurfObjectGetResourceDesc, &resource, surface), CUDA_ERROR_NOT_SUPPORTED);
}

TEST_F(ZludaProfile, AddressesDifferFromProcessToProcess) {
    const std::vector<std::string> preload{"LD_PRELOAD=" + driver.path()};
    const std::string first = life_cycle("describe", preload).output;
    EXPECT_THAT(first, HasSubstr("[ZLUDA], 42"));
    EXPECT_TRUE(life_cycle("describe", preload).output != first || life_cycle("describe", preload).output != first);
}

}  // namespace
}  // namespace d4r::test
