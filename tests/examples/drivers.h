// A fixture that runs a test once on the software driver and once on a GPU.
#pragma once

#include <gtest/gtest.h>

#include <stdexcept>
#include <string>

#include "examples/upscaler/device.h"
#include "tests/support/paths.h"

namespace example::test {

enum class DriverKind { software, system };

inline std::string software_driver() {
    return d4r::test::build_path("lib/d4r/cpu/libcuda.so.1");
}

class OnEachDriver : public testing::TestWithParam<DriverKind> {
protected:
    void SetUp() override {
        if (GetParam() == DriverKind::system) {
            try {
                const Device device(driver());
            } catch (const std::runtime_error& error) {
                GTEST_SKIP() << "no GPU: " << error.what();
            }
        }
    }

    static std::string driver() { return GetParam() == DriverKind::software ? software_driver() : "libcuda.so.1"; }
};

inline void PrintTo(DriverKind kind, std::ostream* stream) {
    *stream << (kind == DriverKind::software ? "software" : "system");
}

}  // namespace example::test
