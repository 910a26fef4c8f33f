// Records one frame after another.
#include "examples/vulkan/game.h"

#include <cstring>

namespace example::vulkan {
namespace {

std::size_t frame_bytes(Size size) {
    return 4 * sizeof(Half) * pixel_count(size);
}

Usage output_usage(bool reads_back, bool presents) {
    return (reads_back ? Usage::copied_from : Usage{}) | (presents ? Usage::sampled : Usage{});
}

}  // namespace

Game::Game(NvxGpu& gpu, const Plan& plan, Size output, bool reads_back)
    : gpu_(gpu),
      upscaler_(gpu, plan, output, Usage::rendered, output_usage(reads_back, gpu.context().window() != nullptr)),
      renderer_(gpu.context()) {
    if (gpu.context().window() != nullptr) {
        presenter_.emplace(gpu.context(), gpu.commands(), NvxGpu::picture_of(upscaler_.output()));
    }
    if (reads_back) {
        for (Flight& flight : flights_) {
            flight.result = gpu.context().create_host_buffer(frame_bytes(output), VK_BUFFER_USAGE_TRANSFER_DST_BIT);
        }
    }
    gpu.synchronise();
}

bool Game::submit(int number) {
    Commands& commands = gpu_.commands();
    Flight& flight = flights_[number % frames_in_flight];
    upscaler_.evaluate(renderer_.draw(commands, number, NvxGpu::picture_of(upscaler_.colour()),
                                      NvxGpu::picture_of(upscaler_.depth()), NvxGpu::picture_of(upscaler_.motion())));
    if (flight.result.size != 0) {
        commands.copy(NvxGpu::picture_of(upscaler_.output()), flight.result);
    }
    flight.submission = presenter_ ? presenter_->present() : commands.submit();
    return !presenter_ || gpu_.context().window()->is_open();
}

std::span<const Half> Game::wait_for(int number) {
    const Flight& flight = flights_[number % frames_in_flight];
    gpu_.commands().wait(flight.submission);
    return {static_cast<const Half*>(flight.result.mapped), flight.result.size / sizeof(Half)};
}

Screen::Screen(Context& context, Size size)
    : context_(context),
      commands_(context),
      picture_(context.create_picture(size, Format::rgba16_float, Usage::copied_to | Usage::sampled)),
      presenter_(context, commands_, picture_) {
    for (Buffer& upload : uploads_) {
        upload = context.create_host_buffer(frame_bytes(size), VK_BUFFER_USAGE_TRANSFER_SRC_BIT);
    }
}

bool Screen::show(std::span<const Half> image) {
    const Buffer& upload = uploads_[commands_.turn()];
    std::memcpy(upload.mapped, image.data(), image.size_bytes());
    commands_.copy(upload, picture_);
    presenter_.present();
    return context_.window()->is_open();
}

}  // namespace example::vulkan
