// Scenarios for launches that wait, and for streams and threads that share memory.
#include <atomic>
#include <cstdio>
#include <cstring>
#include <thread>

#include "tests/capture/programs/scenario.h"

extern "C" decltype(cuLaunchKernel) cuLaunchKernel_ptsz;
extern "C" decltype(cuMemcpyHtoD) cuMemcpyHtoD_v2_ptds;

namespace program {
namespace {

// Mapped host memory, which the host writes while the GPU is waiting.
struct Mapped {
    explicit Mapped(std::size_t size) {
        CHECK(cuMemHostAlloc(&host, size, CU_MEMHOSTALLOC_DEVICEMAP));
        CHECK(cuMemHostGetDevicePointer(&address, host, 0));
        std::memset(host, 0, size);
    }
    volatile std::uint32_t& word(int index) const { return static_cast<volatile std::uint32_t*>(host)[index]; }

    void* host = nullptr;
    CUdeviceptr address = 0;
};

// Holds a stream until it is opened.
class Gate {
public:
    void close(CUstream stream) const {
        CHECK(cuStreamWaitValue32(stream, flag_.address, 1, CU_STREAM_WAIT_VALUE_GEQ));
    }
    void open() const {
        std::atomic_thread_fence(std::memory_order_seq_cst);
        flag_.word(0) = 1;
    }

private:
    Mapped flag_{4};
};

// As a game does it: the launches are queued first, and their input and a pointer to follow are written later.
void held_launches() {
    start();
    CUfunction scale = load_kernel("scale");
    CUfunction chase = load_kernel("chase");
    CUstream stream = new_stream();
    const Mapped input(buffer_bytes);
    const Mapped table(8);
    const CUdeviceptr output = buffer(0);
    const CUdeviceptr weights = buffer(3);
    const std::array<CUdeviceptr, 2> inner{0, output};
    const CUdeviceptr inner_table = upload(inner.data(), sizeof inner);
    buffer(99);
    const Gate gate;
    gate.close(stream);
    launch(scale, every_word, stream, output, 1U, input.address, weights);
    launch(chase, every_word, stream, table.address);
    std::memcpy(input.host, words(42).data(), buffer_bytes);
    std::memcpy(table.host, &inner_table, sizeof inner_table);
    gate.open();
    print_buffer(output);
}

// The launch that is called first runs last, and the program would deadlock if it were made to run first.
void held_and_overtaken() {
    start();
    CUfunction advance = load_kernel("advance");
    CUstream held = new_stream();
    CUstream free_running = new_stream();
    const CUdeviceptr values = buffer(1);
    const Gate gate;
    gate.close(held);
    launch(advance, every_word, held, values);
    launch(advance, every_word, free_running, values);
    CHECK(cuStreamSynchronize(free_running));
    gate.open();
    print_buffer(values);
}

void never_released() {
    start();
    CUfunction advance = load_kernel("advance");
    const CUdeviceptr values = buffer(1);
    CUstream stream = new_stream();
    launch(advance, every_word, stream, values);
    Gate().close(stream);
    launch(advance, every_word, stream, values);
}

// Each stream works on its own third of one buffer, with nothing to order them.
void shared_buffer() {
    start();
    CUfunction advance = load_kernel("advance");
    const std::array streams{new_stream(), new_stream(), new_stream()};
    const CUdeviceptr values = upload(words(1, 3 * word_count).data(), 3 * buffer_bytes);
    for (unsigned round = 0; round < 10; ++round) {
        launch(advance, every_word, streams[0], values);
        CHECK(cuMemsetD32Async(values + 2 * buffer_bytes, round, word_count, streams[2]));
        launch(advance, every_word, streams[1], values + buffer_bytes);
    }
    print_buffer(values, 3 * buffer_bytes);
}

// The first launch cannot end until a clear on another stream has written its buffer. Both are held, so that the
// recorder cannot wait for either.
void racing() {
    start();
    CUfunction rendezvous = load_kernel("rendezvous");
    const std::array streams{new_stream(), new_stream()};
    const Mapped flags(8);
    const Gate first;
    const Gate second;
    first.close(streams[0]);
    second.close(streams[1]);
    launch(rendezvous, {1, 1}, streams[0], flags.address);
    CHECK(cuMemsetD32Async(flags.address + 4, 1, 1, streams[1]));
    first.open();
    while (flags.word(0) == 0) {
        std::this_thread::yield();
    }
    second.open();
    CHECK(cuCtxSynchronize());
    print_digest(flags.host, 8);
}

// Four threads, each on its own default stream and its own quarter of one buffer, while the legacy stream is idle.
void per_thread_streams() {
    CUcontext context = start();
    CUfunction advance = load_kernel("advance");
    const CUdeviceptr values = upload(words(1, 4 * word_count).data(), 4 * buffer_bytes);
    std::vector<std::thread> threads;
    threads.reserve(4);
    for (std::uint32_t quarter = 0; quarter < 4; ++quarter) {
        threads.emplace_back([=] {
            CHECK(cuCtxSetCurrent(context));
            CUdeviceptr own = values + quarter * buffer_bytes;
            void* pointer = &own;
            CHECK(cuMemcpyHtoD_v2_ptds(own, words(quarter + 20).data(), buffer_bytes));
            for (int round = 0; round < 5; ++round) {
                CHECK(cuLaunchKernel_ptsz(advance, 1, 1, 1, word_count, 1, 1, 0, nullptr, &pointer, nullptr));
            }
            CHECK(cuStreamSynchronize(CU_STREAM_PER_THREAD));
        });
    }
    for (std::thread& thread : threads) {
        thread.join();
    }
    print_buffer(values, 4 * buffer_bytes);
}

// The launch is held in the thread's own stream. Had its snapshots gone to any other, they would show old input.
void held_per_thread_stream() {
    start();
    CUfunction advance = load_kernel("advance");
    Mapped values(buffer_bytes);
    void* pointer = &values.address;
    const Gate gate;
    gate.close(CU_STREAM_PER_THREAD);
    CHECK(cuLaunchKernel_ptsz(advance, 1, 1, 1, word_count, 1, 1, 0, nullptr, &pointer, nullptr));
    std::memcpy(values.host, words(42).data(), buffer_bytes);
    gate.open();
    CHECK(cuCtxSynchronize());
    print_digest(values.host, buffer_bytes);
}

// Prints how many MiB of the device's memory went after the first launch.
void stream_for_each_launch() {
    start();
    CUfunction advance = load_kernel("advance");
    const Mapped values(buffer_bytes);
    std::vector<std::size_t> free_bytes(20);
    for (std::size_t& left : free_bytes) {
        CUstream stream = new_stream();
        launch(advance, every_word, stream, values.address);
        CHECK(cuStreamSynchronize(stream));
        CHECK(cuStreamDestroy(stream));
        std::size_t total = 0;
        CHECK(cuMemGetInfo(&left, &total));
    }
    std::printf("%zu\n", (free_bytes.front() - free_bytes.back()) >> 20);
}

}  // namespace

Scenarios stream_scenarios() {
    return {{"held_launches", held_launches},
            {"held_and_overtaken", held_and_overtaken},
            {"never_released", never_released},
            {"shared_buffer", shared_buffer},
            {"racing", racing},
            {"stream_for_each_launch", stream_for_each_launch},
            {"per_thread_streams", per_thread_streams},
            {"held_per_thread_stream", held_per_thread_stream}};
}

}  // namespace program
