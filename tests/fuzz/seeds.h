// Makes seeds of the project's own files, so that no corpus has to be kept.
#pragma once

#include "tests/fuzz/target.h"

namespace d4r::fuzz {

std::string contents_of(const std::filesystem::path& path);

// The files of at most `most_bytes` under a folder of the checkout, whose names end so.
Inputs files_under(const std::string& folder, std::string_view ending, std::size_t most_bytes = 16384);

// The string literals of the tests under a folder, with a format string's braces as they are printed.
Inputs literals_under(const std::string& folder);

// A folder as one input: the line "=== NAME" stands before each file.
std::string packed_file(std::string_view name, std::string_view contents);
std::string packed_folder(const std::filesystem::path& folder);
// Into fresh_folder(), which it returns.
std::filesystem::path unpacked_folder(std::string_view input);

// Small archives that have every kind of record between them. They last until the next fresh_folder().
std::vector<std::filesystem::path> seed_archives();

}  // namespace d4r::fuzz
