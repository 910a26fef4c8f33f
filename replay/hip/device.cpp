// Loads HIP, chooses a device, and copies to and from it.
#include "replay/hip/device.h"

#include <dlfcn.h>

#include "formats/files.h"
#include "replay/gpu/device_choice.h"

#define D4R_QUOTE_EXPANDED(name) #name
#define D4R_QUOTE(name) D4R_QUOTE_EXPANDED(name)

namespace d4r::replay::hip {
namespace {

Runtime& load_runtime() {
    const char* variable = std::getenv("HIP_PLATFORM");
    const std::string platform = variable == nullptr || *variable == '\0' ? "amd" : variable;
    if (platform != "amd" && platform != "nvidia") {
        fail("HIP_PLATFORM is \"{}\"; it takes amd or nvidia", platform);
    }
    const std::filesystem::path path = support_folder() / "hip" / (platform + ".so");
    if (!std::filesystem::exists(path)) {
        fail("this build has no hip back end for the {} platform; install {}, and build again", platform,
             platform == "amd" ? "HIP (libamdhip64-dev, or ROCm's hip-runtime-amd and hip-dev)"
                               : "HIP's headers and those of CUDA 12, as docs/hip.md describes");
    }
    void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    void* entry = library == nullptr ? nullptr : dlsym(library, D4R_QUOTE(D4R_HIP_RUNTIME_ENTRY));
    if (entry == nullptr) {
        fail(
            "cannot load HIP ({}); install that library, name its folder in LD_LIBRARY_PATH, or build again against "
            "the HIP that is installed",
            dlerror());
    }
    return *reinterpret_cast<Runtime* (*)()>(entry)();
}

Handle address_of(ByteView bytes) {
    return reinterpret_cast<Handle>(bytes.data());
}

}  // namespace

void check(Status status) {
    if (status.failed()) {
        throw RuntimeError(text("{} failed with {}", status.call, status.error));
    }
}

Device::Device(const std::string& choice) : runtime_(load_runtime()) {
    int count = 0;
    if (const Status status = runtime_.count_devices(count); status.failed() || count == 0) {
        fail("HIP has no usable device ({}); an AMD GPU needs the amdgpu driver and access to /dev/kfd",
             status.failed() ? status.error : "it counts none");
    }
    std::string others;
    for (int index = 0; index < count; ++index) {
        check(runtime_.describe_device(index, info_));
        const std::string name = text("{} ({})", info_.name.data(), target());
        if (gpu::fits_device_wish(choice, index, name)) {
            check(runtime_.use_device(index));
            return;
        }
        others += text("{}{}: {}", index == 0 ? "" : ", ", index, name);
    }
    fail("HIP has no device \"{}\"; it has {}", choice, others);
}

std::string Device::target() const {
    const std::string_view full = info_.target.data();
    return std::string(full.substr(0, full.find(':')));
}

Owned Device::allocate(std::uint64_t size) const {
    return create(HandleKind::buffer, &Runtime::allocate, std::max<std::uint64_t>(size, 1));
}

void Device::write(Handle address, ByteView bytes) {
    copy_to_device(address, bytes);
    check(runtime_.synchronize());
}

void Device::read(MutableByteView bytes, Handle address) {
    copy_to_host(bytes, address);
    check(runtime_.synchronize());
}

void Device::copy_within_device(Handle destination, DeviceRange source) {
    check(runtime_.copy(Direction::within_device, destination, source.start, source.size));
}

void* Device::pin(std::size_t buffer, std::uint64_t size) {
    pinned_[buffer] = create(HandleKind::pinned, &Runtime::allocate_pinned, size);
    return reinterpret_cast<void*>(pinned_[buffer].get());
}

void Device::copy_to_device(Handle address, ByteView bytes) {
    check(runtime_.copy(Direction::to_device, address, address_of(bytes), bytes.size()));
}

void Device::copy_to_host(MutableByteView bytes, Handle address) {
    check(runtime_.copy(Direction::to_host, address_of(bytes), address, bytes.size()));
}

void Device::mark(std::size_t buffer) {
    if (!marks_[buffer]) {
        marks_[buffer] = create(HandleKind::event, &Runtime::create_event);
    }
    check(runtime_.record_event(marks_[buffer].get()));
}

void Device::wait_for_mark(std::size_t buffer) {
    if (marks_[buffer]) {
        check(runtime_.wait_for_event(marks_[buffer].get()));
    }
}

}  // namespace d4r::replay::hip
