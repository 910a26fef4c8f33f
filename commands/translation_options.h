// The options of the commands that translate PTX for Vulkan.
#pragma once

#include "commands/command_line.h"
#include "replay/translate/translate.h"

namespace d4r {

// --relax.
void declare_relaxations(Command command, replay::Relaxations& relaxed);

// Those, and --features, for shaders that are written to files.
void declare_translation_choices(Command command, translate::Choices& choices);

}  // namespace d4r
