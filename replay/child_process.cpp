// Each message is its length and then its bytes, through a pipe.
#include "replay/child_process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <csignal>
#include <cstdio>
#include <cstdlib>

namespace d4r::replay {
namespace {

void send_or_exit(int pipe, ByteView message) {
    Bytes framed(sizeof(std::uint64_t));
    write_at<std::uint64_t>(framed, 0, message.size());
    framed.insert(framed.end(), message.begin(), message.end());
    // The parent may kill this process as soon as it has the message.
    std::fflush(stdout);
    for (ByteView rest = framed; !rest.empty();) {
        const ssize_t count = write(pipe, rest.data(), rest.size());
        if (count > 0) {
            rest = rest.subspan(count);
        } else if (errno != EINTR) {
            _exit(1);
        }
    }
}

bool read_fully(int pipe, MutableByteView bytes) {
    while (!bytes.empty()) {
        const ssize_t count = read(pipe, bytes.data(), bytes.size());
        if (count > 0) {
            bytes = bytes.subspan(count);
        } else if (count == 0 || errno != EINTR) {
            return false;
        }
    }
    return true;
}

int reap(pid_t child) {
    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
    }
    return status;
}

}  // namespace

ChildProcess::ChildProcess(const std::function<void(const Send&)>& body) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) {
        fail("cannot make a pipe: {}", std::strerror(errno));
    }
    std::fflush(nullptr);
    const pid_t parent = getpid();
    id_ = fork();
    const int cause = errno;
    if (id_ == 0) {
        close(ends[0]);
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(STDERR_FILENO, STDOUT_FILENO);
        try {
            if (getppid() == parent) {
                body([pipe = ends[1]](ByteView message) { send_or_exit(pipe, message); });
            }
        } catch (...) {
            _exit(1);
        }
        _exit(0);
    }
    close(ends[1]);
    pipe_ = ends[0];
    if (id_ < 0) {
        close(pipe_);
        fail("cannot start a process: {}", std::strerror(cause));
    }
}

ChildProcess::~ChildProcess() {
    if (id_ > 0) {
        kill(id_, SIGKILL);
        reap(id_);
    }
    close(pipe_);
}

bool ChildProcess::wait_for(std::chrono::milliseconds limit) const {
    using std::chrono::steady_clock;
    const auto deadline = steady_clock::now() + limit;
    for (auto left = limit; left.count() > 0;) {
        pollfd wanted{pipe_, POLLIN, 0};
        if (poll(&wanted, 1, static_cast<int>(std::min<std::int64_t>(left.count(), INT_MAX))) > 0) {
            return true;
        }
        left = std::chrono::ceil<std::chrono::milliseconds>(deadline - steady_clock::now());
    }
    return false;
}

std::optional<Bytes> ChildProcess::receive() const {
    Bytes message(sizeof(std::uint64_t));
    if (!read_fully(pipe_, message)) {
        return std::nullopt;
    }
    message.resize(read_at<std::uint64_t>(message, 0));
    return read_fully(pipe_, message) ? std::optional(std::move(message)) : std::nullopt;
}

std::string ChildProcess::cause_of_end() {
    const int status = reap(id_);
    id_ = -1;
    if (WIFSIGNALED(status)) {
        return text("was killed by signal {} ({})", WTERMSIG(status), strsignal(WTERMSIG(status)));
    }
    return text("ended with status {}", WEXITSTATUS(status));
}

std::function<void()> restarter(char** arguments) {
    constexpr const char* variable = "D4R_REPLAY_RESTARTS";
    constexpr long most_restarts = 3;
    const char* counter = std::getenv(variable);
    const long restarts = counter == nullptr ? 0 : std::strtol(counter, nullptr, 10);
    if (restarts >= most_restarts) {
        return {};
    }
    return [=] {
        setenv(variable, text("{}", restarts + 1).c_str(), 1);
        // The other layout moves every mapping even where addresses are not randomised. A sandbox may refuse it.
        constexpr unsigned long query = 0xffffffff;
        personality(personality(query) ^ ADDR_COMPAT_LAYOUT);
        execv("/proc/self/exe", arguments);
        fail("cannot start afresh to get the recorded addresses: {}", std::strerror(errno));
    };
}

}  // namespace d4r::replay
