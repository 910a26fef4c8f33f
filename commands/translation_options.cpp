// Declares the options of translation.
#include "commands/translation_options.h"

namespace d4r {

void declare_relaxations(Command command, replay::Relaxations& relaxed) {
    command.option(
        "--relax", "LIST", [&relaxed](const std::string& list) { relaxed = replay::relaxations_named(list); },
        "Let translated shaders differ from CUDA's bits, for speed: all, or some of arithmetic, approximations, "
        "float8, "
        "matrices, samplers and checks. all,-samplers leaves one out");
}

void declare_translation_choices(Command command, translate::Choices& choices) {
    declare_relaxations(command, choices.relaxed);
    command.option(
        "--features", "LIST", [&choices](const std::string& list) { choices.target = translate::target_named(list); },
        "What translated shaders may ask of the device: subgroups (of 32), reconvergence, shared-views, float8, "
        "matrices "
        "(16x16x16), mma-matrices (16x8x16, laid out as NVIDIA's). Default: none, or matrices if those are relaxed");
}

}  // namespace d4r
