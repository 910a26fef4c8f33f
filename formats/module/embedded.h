// Finds the PTX inside any file: an executable, a shared library, a Windows DLL, an object, a fatbin or a cubin.
#pragma once

#include <string>
#include <vector>

#include "formats/bytes.h"

namespace d4r {

struct EmbeddedPtx {
    std::uint64_t offset = 0;  // in the file, of the text or of the fatbin or cubin that holds it
    std::string text;
};

struct EmbeddedCode {
    std::vector<EmbeddedPtx> modules;  // in the file's order
    std::size_t without_ptx = 0;       // fatbins and cubins that hold only machine code
    std::vector<std::string> damage;   // fatbins that could not be read whole, each with its offset
};

// Goes by the contents and not by the container's tables, since programs keep modules in sections of any name and in
// resources. A file that is PTX text is its one module.
EmbeddedCode find_embedded_code(ByteView file);

// "sm_89", or empty if the text names no target.
std::string target_of_ptx(std::string_view ptx);

}  // namespace d4r
