// Finding, opening and identifying a CUDA driver library.
#include "formats/driver/driver.h"

#include <dlfcn.h>

#include "formats/files.h"

namespace d4r {
namespace {

DriverKind driver_kind_of(std::string_view device_name) {
    if (device_name.find("ZLUDA") != std::string_view::npos) {
        return DriverKind::zluda;
    }
    if (device_name.starts_with("d4r ")) {
        return DriverKind::software;
    }
    for (const char* brand : {"NVIDIA", "GeForce", "Tesla", "Quadro", "TITAN"}) {
        if (device_name.find(brand) != std::string_view::npos) {
            return DriverKind::nvidia;
        }
    }
    return DriverKind::other;
}

}  // namespace

std::string driver_library_for(const std::string& choice) {
    if (choice == "system") {
        return "libcuda.so.1";
    }
    const std::filesystem::path path = choice == "cpu" ? support_folder() / "cpu" : std::filesystem::absolute(choice);
    std::error_code ignored;
    for (const auto& candidate : {path, path / "libcuda.so.1", path / "libcuda.so"}) {
        if (std::filesystem::is_regular_file(candidate, ignored)) {
            return candidate;
        }
    }
    fail("no driver library at {}; --driver takes system, cpu or the path of a libcuda", path.string());
}

Driver Driver::open(const std::string& choice) {
    void* library = dlopen(driver_library_for(choice).c_str(), RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr) {
        fail("cannot load the CUDA driver ({}); --driver cpu needs no GPU", dlerror());
    }
    Driver driver(library, dlsym);
    if (!driver.has(EntryPoint::cuInit)) {
        fail("{} is not a CUDA driver: it has no cuInit", choice);
    }
    return driver;
}

Driver::Driver(void* library, SymbolFinder find_symbol) : library_(library) {
    for (const EntryPointInfo& entry : entry_points()) {
        addresses_[raw(entry.id)] = find_symbol(library, entry.symbol);
    }
    dlerror();  // Missing symbols are normal; the program must not find their message later.
    Dl_info origin{};
    if (has(EntryPoint::cuInit) && dladdr(address(EntryPoint::cuInit), &origin) != 0) {
        path_ = origin.dli_fname;
    }
}

void Driver::check(EntryPoint entry_point, CUresult result) const {
    if (result == CUDA_SUCCESS) {
        return;
    }
    const char* symbol = info_of(entry_point).symbol;
    throw DriverError(result, has(entry_point) ? text("{} failed: {}", symbol, describe(result))
                                               : text("the driver has no {}", symbol));
}

std::string Driver::describe(CUresult result) const {
    const char* name = nullptr;
    if (D4R_CALL(*this, cuGetErrorName, result, &name) != CUDA_SUCCESS) {
        D4R_CALL(*this, cuGetErrorString, result, &name);
    }
    return text("{} ({})", name == nullptr ? "CUDA error" : name, static_cast<int>(result));
}

void describe_device(const Driver& driver, CUdevice device, Provenance& provenance) {
    const auto attribute = [&](CUdevice_attribute which) {
        int value = 0;
        D4R_CALL(driver, cuDeviceGetAttribute, &value, which, device);
        return static_cast<std::uint32_t>(value);
    };
    std::array<char, 256> name{};
    D4R_CALL(driver, cuDeviceGetName, name.data(), static_cast<int>(name.size() - 1), device);
    int version = 0;
    D4R_CALL(driver, cuDriverGetVersion, &version);

    provenance.device_name = name.data();
    provenance.compute_capability = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) * 10 +
                                    attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    provenance.multiprocessors = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    provenance.driver_kind = driver_kind_of(provenance.device_name);
    provenance.driver_path = driver.path();
    provenance.driver_version = static_cast<std::uint32_t>(version);
}

}  // namespace d4r
