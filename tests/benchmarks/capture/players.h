// The programs that the capture benchmark times, each in a process of its own.
#pragma once

#include <filesystem>
#include <string>

#include "examples/frame.h"

namespace d4r::benchmarks {

// Drawing takes the processor far longer than recording does, so it is done once, beforehand.
void draw_scene(const std::filesystem::path& scene, example::Size size, unsigned frames);

// Upscales the scene's frames, again and again if there are too few. At exit, after any capture has finished its
// archive, prints the seconds since the context was made, the peak of its memory, and the bytes that were dumped.
void play_scene(const std::filesystem::path& scene, const std::string& driver, unsigned frames);

// Prints the seconds that an empty launch takes straight through the driver, and through the symbols that a program
// gets.
void time_empty_launches();

}  // namespace d4r::benchmarks
