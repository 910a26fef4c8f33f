// One process's context on the GPU, in which cases are compiled and launched.
#pragma once

#include "formats/driver/driver.h"
#include "tests/hardware/frame/case.h"

namespace d4r::hardware {

// Holds its context, memory and modules until the process ends. Every function throws Error.
class Device {
public:
    explicit Device(const std::string& driver);

    std::string name() const;
    // The message of a failure has the compiler's log.
    CUmodule compile(const std::string& ptx, bool optimize) const;
    Bytes run(const Case& test_case, CUmodule module, const std::string& kernel);
    // False once a fault has poisoned the context.
    bool is_healthy() const;

private:
    std::vector<CUdeviceptr> place_buffers(const Case& test_case);
    void launch(const LaunchShape& shape, CUfunction function, const Case& test_case,
                std::vector<std::uint64_t>& words) const;

    Driver driver_;
    CUdevice device_ = 0;
    CUdeviceptr arena_ = 0;
    std::uint64_t arena_size_ = 0;
};

}  // namespace d4r::hardware
