// An archive without its checksums and its compression, so that a changed one still gets past both.
#pragma once

#include "tests/fuzz/target.h"

namespace d4r::fuzz {

// The loose form of a sound archive, with or without its index.
std::string loosened(const std::filesystem::path& archive, bool keeps_index);

// An archive of any input, whose checksums, digests and end record are right.
Bytes sealed(std::string_view loose);

// Changes a record or one of its tagged fields, and keeps the lengths around it right.
void mutate_loose_archive(std::string& loose, Random& random);

}  // namespace d4r::fuzz
