// Scenarios for the ways in which processes and contexts begin and end.
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>

#include "tests/capture/programs/scenario.h"

namespace program {
namespace {

// Does not wait for its launches.
CUdeviceptr queue_launches(unsigned count) {
    start();
    CUfunction advance = load_kernel("advance");
    const CUdeviceptr values = buffer(count);
    for (unsigned index = 0; index < count; ++index) {
        launch(advance, every_word, nullptr, values);
    }
    return values;
}

void in_child(void (*work)()) {
    const pid_t child = fork();
    if (child == 0) {
        work();
        _exit(0);
    }
    int status = 0;
    check(waitpid(child, &status, 0) == child && status == 0 ? CUDA_SUCCESS : CUDA_ERROR_UNKNOWN, "a child");
}

// Workers that launch 1 and 2 times; then the parent launches 4 times, round children that launch nothing and a
// spawned one that launches 3 times.
void workers() {
    in_child([] { print_buffer(queue_launches(1)); });
    in_child([] { print_buffer(queue_launches(2)); });
    queue_launches(2);
    in_child([] {});
    in_child([] { std::exit(0); });
    in_child([] { execl("/proc/self/exe", "worker", "no_synchronize", nullptr); });
    print_buffer(queue_launches(2));
}

// Waits, up to a minute, until the archive holds more than its first records and has stopped growing.
void let_the_recorder_catch_up() {
    const char* archive = std::getenv("D4R_CAPTURE_OUTPUT");
    std::uintmax_t size = 0;
    for (int attempt = 0; archive != nullptr && attempt < 200; ++attempt) {
        usleep(300'000);
        const std::uintmax_t earlier = size;
        size = std::filesystem::exists(archive) ? std::filesystem::file_size(archive) : 0;
        if (size > 1500 && size == earlier) {
            return;
        }
    }
}

// The first launches have had time to be written, and the last have not.
void killed() {
    print_buffer(queue_launches(200));
    let_the_recorder_catch_up();
    queue_launches(200);
    raise(SIGKILL);
}

void killed_later() {
    print_buffer(queue_launches(5));
    let_the_recorder_catch_up();
    raise(SIGKILL);
}

// Everything is made again after each way of ending a context, often at the same addresses.
void contexts() {
    print_buffer(queue_launches(1));
    CHECK(cuDevicePrimaryCtxRelease(0));
    print_buffer(queue_launches(2));
    CHECK(cuDevicePrimaryCtxReset(0));
    print_buffer(queue_launches(3));
}

void launch_at_exit() {
    start();
    std::atexit([] { print_buffer(queue_launches(2)); });
    queue_launches(1);
}

void exit_status() {
    queue_launches(1);
    std::exit(7);
}

}  // namespace

Scenarios process_scenarios() {
    return {{"no_synchronize", [] { queue_launches(3); }},
            {"workers", workers},
            {"killed", killed},
            {"killed_later", killed_later},
            {"contexts", contexts},
            {"launch_at_exit", launch_at_exit},
            {"exit_status", exit_status},
            {"many_launches", [] { print_buffer(queue_launches(400)); }}};
}

}  // namespace program
