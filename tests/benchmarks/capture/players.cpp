// The example's frame loop without its drawing, and a loop of empty launches.
#include "tests/benchmarks/capture/players.h"

#include <dlfcn.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <fstream>

#include "examples/scene/render.h"
#include "examples/upscaler/upscaler.h"
#include "formats/driver/driver.h"

namespace d4r::benchmarks {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

template <typename Transfer>
void transfer_frame(example::Frame& frame, const Transfer& transfer) {
    transfer(&frame.jitter, sizeof frame.jitter);
    transfer(frame.colour.data(), std::span(frame.colour).size_bytes());
    transfer(frame.depth.data(), std::span(frame.depth).size_bytes());
    transfer(frame.motion.data(), std::span(frame.motion).size_bytes());
}

std::vector<example::Frame> read_scene(const std::filesystem::path& scene, example::Size& size) {
    std::ifstream file(scene, std::ios::binary);
    const auto read = [&](void* bytes, std::size_t count) {
        file.read(static_cast<char*>(bytes), static_cast<std::streamsize>(count));
    };
    read(&size, sizeof size);
    const std::size_t pixels = example::pixel_count(size);
    std::vector<example::Frame> frames;
    while (file.peek() != EOF) {
        frames.push_back({{},
                          std::vector<example::Half>(4 * pixels),
                          std::vector<float>(pixels),
                          std::vector<example::Half>(2 * pixels)});
        transfer_frame(frames.back(), read);
    }
    return frames;
}

// An archive stores a repeated chunk once, so a frame that is played again is changed in every fourth row.
void vary(example::Frame& frame, example::Size size, unsigned lap) {
    constexpr example::Half mantissa_step = 0x40;
    for (int row = 0; row < size.height; row += 4) {
        const std::size_t pixel = static_cast<std::size_t>(row) * size.width + lap % size.width;
        frame.colour[4 * pixel] ^= mantissa_step;
        frame.depth[pixel] *= 1.001F;
        frame.motion[2 * pixel] ^= mantissa_step;
    }
}

// /proc has no peak in some sandboxes, so this is sampled. Pinned memory is never given back, so none is missed.
std::uint64_t resident_bytes() {
    std::uint64_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages >> pages;
    return pages * 4096;
}

struct PlayState {
    Clock::time_point began;
    Seconds untimed{};
    std::uint64_t peak_bytes = 0;
    std::uint64_t dumped_bytes = 0;
} play_state;

// The baseline's files stay, as an archive does, unless the disk is about to fill. This is not timed.
void count_dumps(const char* folder, bool is_last) {
    constexpr std::uint64_t least_free_bytes = 8'000'000'000;
    const auto began = Clock::now();
    const bool is_nearly_full = std::filesystem::space(folder).available < least_free_bytes;
    for (const auto& entry : std::filesystem::directory_iterator(folder)) {
        play_state.dumped_bytes += is_nearly_full || is_last ? entry.file_size() : 0;
        if (is_nearly_full) {
            std::filesystem::remove(entry);
        }
    }
    play_state.untimed += Clock::now() - began;
}

}  // namespace

void draw_scene(const std::filesystem::path& scene, example::Size size, unsigned frames) {
    std::ofstream file(scene, std::ios::binary);
    const auto write = [&](const void* bytes, std::size_t count) {
        file.write(static_cast<const char*>(bytes), static_cast<std::streamsize>(count));
    };
    write(&size, sizeof size);
    for (unsigned number = 1; number <= frames; ++number) {
        example::Frame frame = example::render_frame(size, static_cast<int>(number));
        transfer_frame(frame, write);
    }
    if (!file.flush()) {
        fail("cannot write {}", scene.string());
    }
}

void play_scene(const std::filesystem::path& scene, const std::string& driver, unsigned frames) {
    example::Size size{};
    std::vector<example::Frame> drawn = read_scene(scene, size);
    const example::Plan plan(size, example::Configuration::small);
    // Making and ending a context take long and vary widely, with or without a capture, so both are left out.
    static auto* const device = new example::Device(driver);
    // A capture registers its handler at the first launch, so that one runs before this.
    std::atexit([] {
        const Seconds time = Clock::now() - play_state.began - play_state.untimed;
        std::printf("%.6f %zu %zu\n", time.count(), std::max(play_state.peak_bytes, resident_bytes()),
                    play_state.dumped_bytes);
        std::fflush(stdout);
        std::_Exit(0);
    });

    play_state.began = Clock::now();
    example::Upscaler upscaler(*device, plan, {2 * size.width, 2 * size.height});
    for (unsigned number = 0; number < frames; ++number) {
        example::Frame& frame = drawn[number % drawn.size()];
        if (const auto lap = static_cast<unsigned>(number / drawn.size())) {
            vary(frame, size, lap);
        }
        upscaler.upscale(frame);
        if (const char* folder = std::getenv("D4R_BENCHMARK_DUMPS")) {
            count_dumps(folder, number + 1 == frames);
        }
        if (number % 10 == 9) {
            play_state.peak_bytes = std::max(play_state.peak_bytes, resident_bytes());
        }
    }
    std::exit(0);  // before the frames are freed
}

void time_empty_launches() {
    void* library = dlopen("libcuda.so.1", RTLD_NOW);
    if (library == nullptr) {
        fail("cannot open the CUDA driver: {}", dlerror());
    }
    // The C library's own dlsym, which a capture has not hooked.
    void* plain_dlsym = dlvsym(dlopen("libc.so.6", RTLD_NOW), "dlsym", "GLIBC_2.2.5");
    const Driver straight(library, reinterpret_cast<Driver::SymbolFinder>(plain_dlsym));
    const Driver hooked(library, dlsym);
    if (straight.address(EntryPoint::cuLaunchKernel) == hooked.address(EntryPoint::cuLaunchKernel)) {
        fail("the launches do not go through a capture");
    }
    CUcontext context = nullptr;
    CUmodule module = nullptr;
    // Frames as long as the example's, so that the capture finds them and looks for its trigger at each.
    std::array<CUfunction, 13> kernels{};
    std::string ptx = ".version 6.0\n.target sm_50\n.address_size 64\n";
    for (std::size_t index = 0; index < kernels.size(); ++index) {
        ptx += text(".visible .entry empty{}() {{ ret; }}\n", index);
    }
    CUstream stream = nullptr;
    D4R_CHECK(hooked, cuInit, 0);
    D4R_CHECK(hooked, cuCtxCreate_v2, &context, 0, 0);
    D4R_CHECK(hooked, cuModuleLoadData, &module, ptx.c_str());
    for (std::size_t index = 0; index < kernels.size(); ++index) {
        D4R_CHECK(hooked, cuModuleGetFunction, &kernels[index], module, text("empty{}", index).c_str());
    }
    D4R_CHECK(hooked, cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);

    // Short bursts, so that the queue never fills and the GPU's pace hides nothing; in turns, so that drift cancels.
    constexpr int bursts = 500;
    constexpr int launches_in_burst = 8 * kernels.size();
    for (CUstream chosen : {CUstream{}, stream}) {
        std::array<std::vector<double>, 2> times;
        for (int burst = 0; burst < 2 * bursts; ++burst) {
            const Driver& driver = burst % 2 == 0 ? straight : hooked;
            const auto began = Clock::now();
            for (int launch = 0; launch < launches_in_burst; ++launch) {
                D4R_CHECK(driver, cuLaunchKernel, kernels[launch % kernels.size()], 1, 1, 1, 1, 1, 1, 0, chosen,
                          nullptr, nullptr);
            }
            times[burst % 2].push_back(Seconds(Clock::now() - began).count() / launches_in_burst);
            D4R_CHECK(straight, cuStreamSynchronize, chosen);
        }
        for (std::vector<double>& series : times) {
            std::sort(series.begin(), series.end());
            std::printf("%.12f ", series[bursts / 2]);
        }
    }
}

}  // namespace d4r::benchmarks
