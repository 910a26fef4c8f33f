// An X server with no screen, for one test.
#pragma once

#include <sys/types.h>

#include <string>

namespace d4r::test {

class VirtualDisplay {
public:
    VirtualDisplay();
    ~VirtualDisplay();
    VirtualDisplay(const VirtualDisplay&) = delete;
    VirtualDisplay& operator=(const VirtualDisplay&) = delete;

    // ":1", or empty where Xvfb is not installed.
    const std::string& name() const { return name_; }

private:
    pid_t server_ = 0;
    std::string name_;
};

}  // namespace d4r::test
