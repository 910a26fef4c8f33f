// Xvfb picks a free display, and names it through a pipe once it is ready.
#include "tests/capture/present/virtual_display.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "formats/error.h"

namespace d4r::test {

VirtualDisplay::VirtualDisplay() {
    int ends[2] = {};
    if (pipe(ends) != 0 || (server_ = fork()) < 0) {
        fail("cannot start Xvfb");
    }
    if (server_ == 0) {
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        dup2(ends[1], STDOUT_FILENO);
        execlp("Xvfb", "Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-noreset", "-extension", "GLX", nullptr);
        _exit(127);
    }
    close(ends[1]);
    for (char digit = 0; read(ends[0], &digit, 1) == 1 && digit != '\n';) {
        name_ += name_.empty() ? ":" : "";
        name_ += digit;
    }
    close(ends[0]);
}

VirtualDisplay::~VirtualDisplay() {
    kill(server_, SIGTERM);
    waitpid(server_, nullptr, 0);
}

}  // namespace d4r::test
