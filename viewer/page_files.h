// The files of viewer/page, which embed_page.cmake compiles in.
#pragma once

#include <span>

namespace d4r::viewer {

struct PageFile {
    const char* name;
    const char* contents;
};

// In the order of their names.
std::span<const PageFile> page_files();

}  // namespace d4r::viewer
