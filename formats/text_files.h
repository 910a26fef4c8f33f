// Text as editors and shells save it: UTF-8, or UTF-16 behind a byte-order mark.
#pragma once

#include <filesystem>
#include <string>

#include "formats/bytes.h"

namespace d4r {

bool has_byte_order_mark(ByteView file);

// The file as UTF-8 with no mark. One that has no mark, and so may be binary, stays as it is.
Bytes without_byte_order_mark(Bytes file);

// The same, for a file that must be text. Throws Error with the path.
std::string read_text_file(const std::filesystem::path& path);

}  // namespace d4r
