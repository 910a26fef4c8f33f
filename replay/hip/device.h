// The chosen HIP device, and owners of its objects.
#pragma once

#include <utility>

#include "replay/gpu/staging.h"
#include "replay/hip/runtime.h"

namespace d4r::replay::hip {

using gpu::DeviceRange;

// A call that HIP turned down.
class RuntimeError : public Error {
public:
    using Error::Error;
};

void check(Status status);

class Owned {
public:
    Owned() = default;
    Owned(Runtime& runtime, HandleKind kind, Handle handle) : runtime_(&runtime), kind_(kind), handle_(handle) {}
    Owned(Owned&& other) noexcept { *this = std::move(other); }
    Owned& operator=(Owned&& other) noexcept {
        std::swap(runtime_, other.runtime_);
        std::swap(kind_, other.kind_);
        std::swap(handle_, other.handle_);
        return *this;
    }
    ~Owned() {
        if (runtime_ != nullptr) {
            runtime_->release(kind_, handle_);
        }
    }

    explicit operator bool() const { return runtime_ != nullptr; }
    Handle get() const { return handle_; }

private:
    Runtime* runtime_ = nullptr;
    HandleKind kind_{};
    Handle handle_ = 0;
};

// Its functions throw RuntimeError.
class Device final : public gpu::Staging {
public:
    // Loads HIP for the platform that HIP_PLATFORM names. `choice` is as in BackendOptions. Throws Error.
    explicit Device(const std::string& choice);

    Runtime& runtime() const { return runtime_; }
    const DeviceInfo& info() const { return info_; }
    std::string target() const;
    bool is_amd() const { return target().starts_with("gfx"); }

    // Owns what a function of the runtime puts in its first parameter.
    template <typename... Parameters, typename... Arguments>
    Owned create(HandleKind kind, Status (Runtime::*function)(Handle&, Parameters...),
                 const Arguments&... arguments) const {
        Handle handle = 0;
        check((runtime_.*function)(handle, arguments...));
        return {runtime_, kind, handle};
    }
    Owned allocate(std::uint64_t size) const;

    // These two wait for the copy.
    void write(Handle address, ByteView bytes);
    void read(MutableByteView bytes, Handle address);
    void copy_within_device(Handle destination, DeviceRange source) override;

private:
    void* pin(std::size_t buffer, std::uint64_t size) override;
    void copy_to_device(Handle address, ByteView bytes) override;
    void copy_to_host(MutableByteView bytes, Handle address) override;
    void mark(std::size_t buffer) override;
    void wait_for_mark(std::size_t buffer) override;

    Runtime& runtime_;
    DeviceInfo info_;
    std::array<Owned, buffer_count> pinned_;
    std::array<Owned, buffer_count> marks_;
};

}  // namespace d4r::replay::hip
