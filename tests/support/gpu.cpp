// Asks the system's driver for its first device, in a child process.
#include "tests/support/gpu.h"

#include <sys/wait.h>
#include <unistd.h>

#include "formats/driver/driver.h"

namespace d4r::test {
namespace {

bool first_device_is_nvidia() {
    try {
        const Driver driver = Driver::open("system");
        D4R_CHECK(driver, cuInit, 0);
        Provenance device;
        describe_device(driver, 0, device);
        return device.driver_kind == DriverKind::nvidia;
    } catch (const Error&) {
        return false;
    }
}

}  // namespace

bool has_nvidia_gpu() {
    static const bool answer = [] {
        const pid_t child = fork();
        if (child == 0) {
            _exit(first_device_is_nvidia() ? 0 : 1);
        }
        int status = 1;
        return waitpid(child, &status, 0) == child && status == 0;
    }();
    return answer;
}

}  // namespace d4r::test
