// Programs of 40 frames, each of `mix`, `accumulate` and `idle`. Just before it submits frame 30, a program creates
// d4r-capture's trigger file, if there is one.
#include <cstdlib>
#include <thread>

#include "formats/files.h"
#include "tests/capture/vulkan/program/stage.h"

namespace d4r::test::vulkan {
namespace {

constexpr std::uint32_t last_frame = 40;
constexpr std::uint32_t frame_of_trigger = 30;

void fire_trigger() {
    if (const char* file = std::getenv("D4R_CAPTURE_TRIGGER_FILE"); file != nullptr && *file != '\0') {
        write_file(file, ByteView());
        std::this_thread::sleep_for(std::chrono::milliseconds(20));  // It is not looked for more often.
    }
}

// From the given frame on, the command buffer stays as it is.
template <std::uint32_t last_recorded_frame>
void play_frames(Stage& stage) {
    const Buffer values = stage.host_buffer(4 * word_count, 0);
    const Buffer sums = stage.host_buffer(4 * word_count, 0);
    std::memset(values.mapped, 1, values.size);
    std::memset(sums.mapped, 2, sums.size);
    VkCommandBuffer commands = nullptr;
    for (std::uint32_t frame = 1; frame <= last_frame; ++frame) {
        if (frame <= last_recorded_frame) {
            commands = stage.begin();
            stage.mix(commands, values, frame);
            stage.launch(commands, stage.kernel("accumulate"), every_word,
                         Arguments(sums.address, values.address, std::uint64_t{0}));
            stage.launch(commands, stage.kernel("idle"), every_word, Arguments());
            stage.barrier(commands);
            stage.end(commands);
        }
        if (frame == frame_of_trigger) {
            fire_trigger();
        }
        stage.submit({commands});
        stage.wait_idle();
        if (frame == frame_of_trigger + 1) {
            announce({sums.mapped, sums.size});
        }
    }
}

}  // namespace

Scenarios frame_scenarios() {
    return {{"frames_recorded_once", play_frames<1>},
            {"frames_recorded_anew", play_frames<last_frame>},
            {"frames_that_change_habit", play_frames<18>}};
}

}  // namespace d4r::test::vulkan
