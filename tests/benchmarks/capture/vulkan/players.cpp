// The example's Vulkan frame loop, and the baseline that waits after each launch and dumps what the launch names.
#include "tests/benchmarks/capture/vulkan/players.h"

#include <dlfcn.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <utility>

#include "examples/vulkan/game.h"
#include "formats/bytes.h"
#include "formats/error.h"

namespace d4r::benchmarks {
namespace {

using example::vulkan::Context;
using example::vulkan::Game;
using example::vulkan::NvxGpu;
using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) {
    return std::chrono::duration<double>(Clock::now() - start).count();
}

class DumpingGpu final : public NvxGpu {
public:
    DumpingGpu(Context& on, std::string folder) : NvxGpu(on, false), folder_(std::move(folder)) {
        buffer_usage |= VK_BUFFER_USAGE_TRANSFER_SRC_BIT;
    }

    example::Image create_image(example::Size size, example::Format format, example::Usage usage) override {
        return NvxGpu::create_image(size, format, usage | example::Usage::copied_from);
    }

    void announce(const example::Image& image, example::Usage usage) override {
        NvxGpu::announce(image, usage);
        named_images_.push_back(image);
    }

private:
    void launch_bytes(const example::Kernel& kernel, example::Extent grid, example::Extent block, void* arguments,
                      std::size_t size) override {
        NvxGpu::launch_bytes(kernel, grid, block, arguments, size);
        synchronise();
        for (const example::Image& image : std::exchange(named_images_, {})) {
            const std::size_t bytes = image.row_bytes * image.size.height;
            commands().copy(picture_of(image), staging(bytes));
            dump(bytes);
        }
        for (const auto& [address, buffer] : buffers) {
            if (points_into(ByteView(static_cast<const std::byte*>(arguments), size), buffer)) {
                const VkBufferCopy region = {.size = buffer.size};
                context().functions().vkCmdCopyBuffer(commands().next_step(), buffer.handle,
                                                      staging(buffer.size).handle, 1, &region);
                dump(buffer.size);
            }
        }
    }

    static bool points_into(ByteView arguments, const example::vulkan::Buffer& buffer) {
        for (std::size_t offset = 0; offset + 8 <= arguments.size(); offset += 8) {
            if (read_at<std::uint64_t>(arguments, offset) - buffer.address < buffer.size) {
                return true;
            }
        }
        return false;
    }

    void dump(std::size_t bytes) {
        synchronise();
        const std::string path = text("{}/{}.bin", folder_, ++files_);
        std::ofstream file(path, std::ios::binary);
        if (!file.write(static_cast<const char*>(staging(bytes).mapped), static_cast<std::streamsize>(bytes))) {
            fail("cannot write {}", path);
        }
    }

    std::string folder_;
    std::vector<example::Image> named_images_;
    std::uint64_t files_ = 0;
};

struct Player {
    Player(example::Size input, const std::string& dump_folder)
        : gpu(dump_folder.empty() ? std::make_unique<NvxGpu>(context, false)
                                  : std::make_unique<DumpingGpu>(context, dump_folder)),
          game(*gpu, example::Plan(input, example::Configuration::small), {2 * input.width, 2 * input.height}, false) {}

    // Returns the time that went into recording and submitting, apart from waits for a free command buffer.
    double play(unsigned frames) {
        double host_seconds = 0;
        for (unsigned done = 0; done < frames; ++done) {
            if (number > 1) {
                game.wait_for(number - 1);
            }
            const auto start = Clock::now();
            game.submit(++number);
            host_seconds += seconds_since(start);
        }
        game.wait_for(number);
        return host_seconds;
    }

    bool has_layer() const {
        Dl_info library{};
        dladdr(reinterpret_cast<void*>(context.functions().vkCmdCuLaunchKernelNVX), &library);
        return library.dli_fname != nullptr && std::string_view(library.dli_fname).ends_with("d4r-capture-vulkan.so");
    }

    Context context{{.kernels = true}};
    std::unique_ptr<NvxGpu> gpu;
    Game game;
    int number = 0;
};

Clock::time_point first_frame_time;

}  // namespace

void play_vulkan_frames(example::Size input, unsigned frames, const std::string& dump_folder) {
    // A capture registers its handler later, so that one runs before this.
    std::atexit([] { std::printf("%.6f\n", seconds_since(first_frame_time)); });
    // Making and ending a device take long and vary widely, with or without a capture, so both are left out.
    static auto* const player = new Player(input, dump_folder);
    first_frame_time = Clock::now();
    player->play(frames);
    std::exit(0);
}

void time_waiting_layer(example::Size input, unsigned frames) {
    Player with(input, "");
    setenv("D4R_CAPTURE_NO_VULKAN_LAYER", "1", 1);
    Player without(input, "");
    if (!with.has_layer() || without.has_layer()) {
        fail("the layer is not on exactly one of the two devices");
    }
    // The layer takes some frames to learn that the program records its command buffers anew.
    constexpr unsigned warming_frames = 30;
    constexpr unsigned frames_in_turn = 10;
    const std::array players{&without, &with};
    std::array<std::vector<double>, 4> times;
    for (Player* player : players) {
        player->play(warming_frames);
    }
    for (unsigned done = 0; done < frames; done += frames_in_turn) {
        for (std::size_t side = 0; side < players.size(); ++side) {
            const auto start = Clock::now();
            times[2 * side + 1].push_back(players[side]->play(frames_in_turn) / frames_in_turn);
            times[2 * side].push_back(seconds_since(start) / frames_in_turn);
        }
    }
    for (std::vector<double>& series : times) {
        std::sort(series.begin(), series.end());
        std::printf("%.9f ", series[series.size() / 2]);
    }
}

}  // namespace d4r::benchmarks
