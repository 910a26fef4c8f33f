// A resource's difference in words, for every report that people read.
#pragma once

#include "compare/report.h"

namespace d4r::compare {

std::vector<std::string> difference_lines(const Report& report, const Resource& resource, const Difference& difference);

// What the table says under a launch, a printable line each.
std::vector<std::string> launch_notes(const Report& report, const LaunchResult& launch);

// "launch 12 (encode, frame 1) is only in old.d4r"
std::string unpaired_text(const Report& report, const Unpaired& launch);

}  // namespace d4r::compare
