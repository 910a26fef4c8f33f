// Scenarios for the ways in which processes and contexts begin and end.
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <thread>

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

// As a library does that borrows the primary context. Each release might be the last.
void releases_beside_launches() {
    start();
    std::atomic<bool> is_done = false;
    std::thread launcher([&] {
        print_buffer(queue_launches(100));
        is_done = true;
    });
    while (!is_done) {
        CUcontext context = nullptr;
        CHECK(cuDevicePrimaryCtxRetain(&context, 0));
        CHECK(cuDevicePrimaryCtxRelease(0));
        usleep(100);
    }
    launcher.join();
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

// As a daemon does: it closes what it did not open, and its own files then get those numbers. The driver's descriptors
// would go too, so this is for the software driver.
void closes_descriptors() {
    queue_launches(5);
    let_the_recorder_catch_up();
    constexpr int descriptor_count = 1000;
    std::FILE* const own = std::tmpfile();
    for (int descriptor = STDERR_FILENO + 1; descriptor < descriptor_count; ++descriptor) {
        dup2(fileno(own), descriptor);
    }
    print_buffer(queue_launches(2));
    let_the_recorder_catch_up();
    std::printf("%ld bytes in its own file\n", lseek(fileno(own), 0, SEEK_END));
}

void closes_its_output() {
    start();
    close(STDOUT_FILENO);
    close(STDERR_FILENO);
    queue_launches(5);
    let_the_recorder_catch_up();
    std::fputs("to nobody", stderr);
    print_buffer(queue_launches(1));
}

void replaces_itself() {
    queue_launches(1);
    execlp("no-such-program", "no-such-program", nullptr);
    queue_launches(20);
    execl("/bin/sh", "sh", "-c", R"(echo "$@" && exec "$0" no_synchronize)", path_of("scenarios").c_str(), "with",
          "many", "words", nullptr);
}

void detaches() {
    CHECK(cuInit(0));
    for (int round = 0; round < 2; ++round) {
        CUcontext context = nullptr;
        CUdeviceptr values = 0;
        constexpr std::size_t slow_to_store = 32 << 20;
        CHECK(cuCtxCreate_v2(&context, 0, 0));
        CHECK(cuMemAlloc(&values, slow_to_store));
        CHECK(cuMemsetD8(values, 1, slow_to_store));
        launch(load_kernel("advance"), every_word, nullptr, values);
        print_buffer(values);
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
        CHECK(cuCtxDetach(context));
#pragma GCC diagnostic pop
    }
}

// The request is pending during the launch, which must not be where the thread ends.
void cancels_a_thread() {
    const auto work = [](void* /*nothing*/) -> void* {
        const CUdeviceptr values = queue_launches(1);
        CUfunction advance = load_kernel("advance");
        pthread_cancel(pthread_self());
        for (int round = 0; round < 10; ++round) {
            launch(advance, every_word, nullptr, values);
        }
        pthread_testcancel();
        std::abort();
    };
    pthread_t thread{};
    pthread_create(&thread, nullptr, work, nullptr);
    pthread_join(thread, nullptr);
}

}  // namespace

Scenarios process_scenarios() {
    return {{"no_synchronize", [] { queue_launches(3); }},
            {"workers", workers},
            {"killed", killed},
            {"killed_later", killed_later},
            {"contexts", contexts},
            {"releases_beside_launches", releases_beside_launches},
            {"launch_at_exit", launch_at_exit},
            {"closes_descriptors", closes_descriptors},
            {"closes_its_output", closes_its_output},
            {"replaces_itself", replaces_itself},
            {"detaches", detaches},
            {"cancels_a_thread", cancels_a_thread},
            {"exit_status", exit_status},
            {"many_launches", [] { print_buffer(queue_launches(400)); }}};
}

}  // namespace program
