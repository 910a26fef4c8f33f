// Opens the driver, and finds the device that --device names.
#include "replay/cuda/start.h"

#include "replay/gpu/device_choice.h"

namespace d4r::replay::cuda {

Driver start_driver(const BackendOptions& options, AddressClaim& claim) {
    Driver driver = Driver::open(options.driver);
    // With a driver that cannot use the addresses, the claim stays: a stale pointer then leads nowhere, and not into
    // some new allocation.
    if (driver.has(EntryPoint::cuMemAddressReserve)) {
        claim.release();
    }
    if (const CUresult result = D4R_CALL(driver, cuInit, 0); result != CUDA_SUCCESS) {
        fail("{} has no usable device: cuInit failed with {}; --backend cpu needs none", driver.path(),
             driver.describe(result));
    }
    return driver;
}

CUdevice choose_device(const Driver& driver, const std::string& wanted) {
    if (wanted.empty()) {
        return 0;
    }
    int count = 0;
    D4R_CHECK(driver, cuDeviceGetCount, &count);
    std::string list;
    for (int index = 0; index < count; ++index) {
        CUdevice device = 0;
        D4R_CHECK(driver, cuDeviceGet, &device, index);
        Provenance found;
        describe_device(driver, device, found);
        if (gpu::fits_device_wish(wanted, index, found.device_name)) {
            return device;
        }
        list += text("{}{} ({})", index == 0 ? "" : ", ", index, found.device_name);
    }
    fail("--device {} is none of its devices: {}", wanted, list);
}

OwnedContext create_context(const Driver& driver, CUdevice device, const BackendOptions& options,
                            const RecordedAddresses& addresses) {
    for (const Resource& resource : options.expected_resources) {
        if (options.may_restart && addresses.has_lost(resource)) {
            throw RestartWanted(text("this process already uses the recorded address {:#x}", raw(resource.address)));
        }
    }
    CUcontext context = nullptr;
    D4R_CHECK(driver, cuCtxCreate_v2, &context, 0, device);
    return {driver, context};
}

}  // namespace d4r::replay::cuda
